// plan METADATA_JSON COLUMN LEAST prints the number of files that iceberg-go plans for the rows
// whose COLUMN is at least LEAST.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strconv"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	ctx := context.Background()
	location, column := os.Args[1], os.Args[2]
	least := must(strconv.ParseInt(os.Args[3], 10, 64))
	opened := must(table.NewFromLocation(ctx, []string{"t"}, location, io.LoadFSFunc(nil, location), nil))
	filter := iceberg.GreaterThanEqual(iceberg.Reference(column), least)
	fmt.Println(len(must(opened.Scan(table.WithRowFilter(filter)).PlanFiles(ctx))))
}
