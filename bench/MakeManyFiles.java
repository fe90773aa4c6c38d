import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.UUID;
import java.util.stream.IntStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.DataFiles;
import org.apache.iceberg.ManifestFile;
import org.apache.iceberg.ManifestFiles;
import org.apache.iceberg.Metrics;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.hadoop.HadoopTables;
import org.apache.iceberg.types.Conversions;
import org.apache.iceberg.types.Types;

/**
 * MakeManyFiles NAMESPACE FILES... makes a table tFILES for each number. Planning opens no data
 * file, so none exists. The greatest `amount` of file N is N modulo 1,000.
 */
public class MakeManyFiles {
    static final int FILES_IN_A_MANIFEST = 10_000;
    static final int FILES_IN_A_PARTITION = 100;
    static final long ROWS = 1_000_000;
    static final Schema SCHEMA =
        new Schema(Types.NestedField.optional(1, "id", Types.LongType.get()),
                   Types.NestedField.optional(2, "shard", Types.IntegerType.get()),
                   Types.NestedField.optional(3, "amount", Types.LongType.get()),
                   Types.NestedField.optional(4, "ts", Types.TimestampType.withZone()),
                   Types.NestedField.optional(5, "host", Types.StringType.get()),
                   Types.NestedField.optional(6, "path", Types.StringType.get()),
                   Types.NestedField.optional(7, "status", Types.IntegerType.get()),
                   Types.NestedField.optional(8, "price", Types.DoubleType.get()));

    static DataFile file(Table table, int number, Random random) {
        int shard = number / FILES_IN_A_PARTITION;
        long time = 1_786_320_000_000_000L + number * 60_000_000L;
        Object[][] ranges = {{number * ROWS, number * ROWS + ROWS - 1},
                             {shard, shard},
                             {0L, (long)(number % 1000)},
                             {time, time + random.nextInt(60_000_000)},
                             {"web-" + random.nextInt(10), "web-9" + random.nextInt(10)},
                             {"/about", "/items/" + random.nextInt(20_000)},
                             {200, 500},
                             {0.01, random.nextInt(100_000) / 100.0}};
        Map<Integer, Long> sizes = new HashMap<>(), values = new HashMap<>();
        Map<Integer, Long> nulls = new HashMap<>();
        Map<Integer, ByteBuffer> lower = new HashMap<>(), upper = new HashMap<>();
        for (int id = 1; id <= ranges.length; id++) {
            sizes.put(id, 1_000_000L + random.nextInt(100_000));
            values.put(id, ROWS);
            nulls.put(id, 0L);
            lower.put(id, Conversions.toByteBuffer(SCHEMA.findType(id), ranges[id - 1][0]));
            upper.put(id, Conversions.toByteBuffer(SCHEMA.findType(id), ranges[id - 1][1]));
        }
        var name = new UUID(random.nextLong(), random.nextLong());
        return DataFiles.builder(table.spec())
            .withPath(table.location() + "/data/shard=" + shard + "/" + name + ".parquet")
            .withPartitionPath("shard=" + shard)
            .withFileSizeInBytes(8_000_000L + random.nextInt(800_000))
            .withMetrics(new Metrics(ROWS, sizes, values, nulls, Map.of(8, 0L), lower, upper))
            .withSplitOffsets(List.of(4L))
            .build();
    }

    static ManifestFile manifest(Table table, int index) {
        var output = table.io().newOutputFile(table.location() + "/metadata/m" + index + ".avro");
        var writer = ManifestFiles.write(2, table.spec(), output, null);
        var random = new Random(index);
        try (writer) {
            for (int i = 0; i < FILES_IN_A_MANIFEST; i++) {
                writer.add(file(table, index * FILES_IN_A_MANIFEST + i, random));
            }
        } catch (java.io.IOException error) {
            throw new java.io.UncheckedIOException(error);
        }
        return writer.toManifestFile();
    }

    public static void main(String[] args) {
        var spec = PartitionSpec.builderFor(SCHEMA).identity("shard").build();
        for (String files : List.of(args).subList(1, args.length)) {
            var table =
                new HadoopTables(new Configuration()).create(SCHEMA, spec, args[0] + "/t" + files);
            var append = table.newFastAppend();
            IntStream.range(0, Integer.parseInt(files) / FILES_IN_A_MANIFEST)
                .parallel()
                .mapToObj(index -> manifest(table, index))
                .toList()
                .forEach(append::appendManifest);
            append.commit();
        }
    }
}
