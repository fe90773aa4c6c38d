import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Map;
import java.util.UUID;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.DataFiles;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.hadoop.HadoopTables;
import org.apache.iceberg.types.Types;

/**
 * MakeHistory LOCATION COMMITS FILES_EACH [PARQUET] writes a table as a stream would: appends, with
 * every tenth commit also replacing the oldest files. Each data file has the bytes of PARQUET,
 * which holds one row, or else is one byte, for work that opens none.
 */
public class MakeHistory {
    public static void main(String[] args) throws Exception {
        int commits = Integer.parseInt(args[1]);
        int filesEach = Integer.parseInt(args[2]);
        byte[] content = args.length > 3 ? Files.readAllBytes(Path.of(args[3])) : new byte[1];
        var schema = new Schema(Types.NestedField.optional(1, "id", Types.LongType.get()),
                                Types.NestedField.optional(2, "day", Types.IntegerType.get()));
        var spec = PartitionSpec.builderFor(schema).identity("day").build();
        var properties = Map.of("write.metadata.delete-after-commit.enabled", "true");
        var table = new HadoopTables(new Configuration()).create(schema, spec, properties, args[0]);
        var live = new ArrayDeque<DataFile>();

        for (int commit = 0; commit < commits; commit++) {
            var added = new ArrayDeque<DataFile>();
            Path first = null;
            for (int i = 0; i < filesEach; i++) {
                String partition = "day=" + (commit * 100 / commits);
                String uri = args[0] + "/data/" + partition + "/" + UUID.randomUUID() + ".parquet";
                Path path = Path.of(uri.substring("file:".length()));
                if (first == null) {
                    Files.createDirectories(path.getParent());
                    first = Files.write(path, content);
                } else {
                    Files.createLink(path, first);
                }
                added.add(DataFiles.builder(spec)
                              .withPath(uri)
                              .withPartitionPath(partition)
                              .withFileSizeInBytes(content.length)
                              .withRecordCount(1)
                              .build());
            }
            if (commit % 10 == 9) {
                var overwrite = table.newOverwrite();
                added.forEach(overwrite::addFile);
                for (int i = 0; i < 10; i++) {
                    overwrite.deleteFile(live.remove());
                }
                overwrite.commit();
            } else {
                var append = table.newFastAppend();
                added.forEach(append::appendFile);
                append.commit();
            }
            live.addAll(added);
        }
    }
}
