import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.DataFiles;
import org.apache.iceberg.FileFormat;
import org.apache.iceberg.FileMetadata;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.deletes.BaseDVFileWriter;
import org.apache.iceberg.hadoop.HadoopTables;
import org.apache.iceberg.io.OutputFileFactory;
import org.apache.iceberg.types.Types;

/**
 * MakeDeletes NAMESPACE FOLDER PARTS ROWS_EACH makes the tables positions, vectors and keys of the
 * same data files. FOLDER has data/N.parquet, positions/N.{parquet,txt} and keys/N.parquet.
 */
public class MakeDeletes {
    static final PartitionSpec SPEC = PartitionSpec.unpartitioned();
    static final Schema SCHEMA =
        new Schema(Types.NestedField.optional(1, "id", Types.LongType.get()),
                   Types.NestedField.optional(2, "dt", Types.DateType.get()),
                   Types.NestedField.optional(3, "ts", Types.TimestampType.withoutZone()),
                   Types.NestedField.optional(4, "host", Types.StringType.get()),
                   Types.NestedField.optional(5, "path", Types.StringType.get()),
                   Types.NestedField.optional(6, "status", Types.IntegerType.get()),
                   Types.NestedField.optional(7, "bytes", Types.LongType.get()));

    public static void main(String[] args) throws Exception {
        for (String kind : new String[] {"positions", "vectors", "keys"}) {
            var properties = Map.of("format-version", kind.equals("vectors") ? "3" : "2");
            var table = new HadoopTables(new Configuration())
                            .create(SCHEMA, SPEC, properties, args[0] + "/" + kind);
            var append = table.newAppend();
            var delta = table.newRowDelta();
            var names = OutputFileFactory.builderFor(table, 1, 1).format(FileFormat.PUFFIN).build();
            var vectors = new BaseDVFileWriter(names, path -> null);

            for (int part = 0; part < Integer.parseInt(args[2]); part++) {
                Path data = Path.of(args[1], "data", part + ".parquet");
                Path deletes = Path.of(args[1], kind, part + ".parquet");
                var positions = Files.readAllLines(Path.of(args[1], "positions", part + ".txt"));
                append.appendFile(DataFiles.builder(SPEC)
                                      .withPath("file://" + data)
                                      .withFileSizeInBytes(Files.size(data))
                                      .withRecordCount(Long.parseLong(args[3]))
                                      .build());
                if (kind.equals("vectors")) {
                    for (String position : positions) {
                        vectors.delete("file://" + data, Long.parseLong(position), SPEC, null);
                    }
                    continue;
                }
                var file = FileMetadata.deleteFileBuilder(SPEC)
                               .withPath("file://" + deletes)
                               .withFileSizeInBytes(Files.size(deletes))
                               .withRecordCount(positions.size());
                delta.addDeletes(
                    (kind.equals("keys") ? file.ofEqualityDeletes(1) : file.ofPositionDeletes())
                        .build());
            }
            vectors.close();
            vectors.result().deleteFiles().forEach(delta::addDeletes);
            append.commit();
            delta.commit();
        }
    }
}
