import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.PrintStream;
import java.lang.reflect.Field;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.crypto.key.KeyProvider;
import org.apache.hadoop.fs.FsShell;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.hdfs.MiniDFSNNTopology;
import org.apache.hadoop.hdfs.server.datanode.DataNode;
import org.apache.hadoop.hdfs.server.datanode.DataNodeFaultInjector;
import org.apache.hadoop.hdfs.server.datanode.metrics.DataNodeMetrics;
import org.apache.hadoop.metrics2.lib.MutableCounterLong;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;

/**
 * Hadoop's NameNodes and DataNodes in one process, on 127.0.0.1. Settings come from hdfs-site.xml
 * on the class path. Arguments: control port, number of DataNodes, and each NameNode's RPC and
 * HTTP ports. A POST to the control port runs a command, given as one word a line.
 */
public class HdfsServer {
    private static final Configuration conf = new HdfsConfiguration();
    private static final List<MiniDFSCluster.DataNodeProperties> stopped = new ArrayList<>();
    private static MiniDFSCluster cluster;
    private static int active;

    public static void main(String[] args) throws Exception {
        int[] numbers = Arrays.stream(args).mapToInt(Integer::parseInt).toArray();
        MiniDFSNNTopology.NSConf service =
            new MiniDFSNNTopology.NSConf(conf.get("dfs.nameservices"));
        boolean highlyAvailable = numbers.length > 4;
        for (int i = 2; i < numbers.length; i += 2) {
            MiniDFSNNTopology.NNConf node =
                new MiniDFSNNTopology.NNConf(highlyAvailable ? "nn" + i / 2 : null);
            service.addNN(node.setIpcPort(numbers[i]).setHttpPort(numbers[i + 1]));
        }
        cluster =
            new MiniDFSCluster.Builder(new Configuration(conf), new File("data").getAbsoluteFile())
                .nnTopology(new MiniDFSNNTopology().addNameservice(service))
                .numDataNodes(numbers[1])
                .storagesPerDatanode(1)
                .build();
        if (highlyAvailable) {
            cluster.transitionToActive(0);
        }
        cluster.waitActive();

        HttpServer control = HttpServer.create(new InetSocketAddress("127.0.0.1", numbers[0]), 0);
        control.createContext("/", HdfsServer::answer);
        control.start();
    }

    private static void answer(HttpExchange exchange) throws IOException {
        String request =
            new String(exchange.getRequestBody().readAllBytes(), StandardCharsets.UTF_8);
        ByteArrayOutputStream output = new ByteArrayOutputStream();
        PrintStream printer = new PrintStream(output, true, StandardCharsets.UTF_8);
        PrintStream out = System.out;
        PrintStream err = System.err;
        int status = 200;
        System.setOut(printer);
        System.setErr(printer);
        try {
            run(request.split("\n"));
        } catch (Exception failure) {
            failure.printStackTrace(printer);
            status = 500;
        } finally {
            System.setOut(out);
            System.setErr(err);
        }
        exchange.sendResponseHeaders(status, 0);
        output.writeTo(exchange.getResponseBody());
        exchange.close();
    }

    private static void runShell(Configuration settings, String[] args) throws Exception {
        if (new FsShell(settings).run(args) != 0) {
            throw new IOException("the command failed");
        }
    }

    private static void run(String[] words) throws Exception {
        DistributedFileSystem fs = (DistributedFileSystem) new Path("/").getFileSystem(conf);
        switch (words[0]) {
        case "dfs":
            runShell(conf, Arrays.copyOfRange(words, 1, words.length));
            break;
        case "dfs-with": {
            Configuration changed = new Configuration(conf);
            changed.setBoolean("fs.hdfs.impl.disable.cache", true);
            for (String setting : words[1].split(",")) {
                changed.set(setting.split("=")[0], setting.split("=")[1]);
            }
            runShell(changed, Arrays.copyOfRange(words, 2, words.length));
            break;
        }
        case "fail-over": {
            int former = active;
            active = 1 - former;
            cluster.shutdownNameNode(former);
            cluster.transitionToActive(active);
            cluster.restartNameNode(former, false);
            break;
        }
        case "datanode-port":
            System.out.print(cluster.getDataNodes().get(0).getXferPort());
            break;
        case "stop-datanode":
            stopped.add(cluster.stopDataNode(Integer.parseInt(words[1])));
            break;
        case "stop-datanode-of": {
            for (DataNode node : cluster.getDataNodes()) {
                String folder =
                    new Path(node.getConf().get("dfs.datanode.data.dir").replace("[DISK]", ""))
                        .toUri()
                        .getPath();
                if (words[1].startsWith(folder + "/")) {
                    stopped.add(cluster.stopDataNode(cluster.getDataNodes().indexOf(node)));
                }
            }
            break;
        }
        case "start-datanodes": {
            while (!stopped.isEmpty()) {
                cluster.restartDataNode(stopped.remove(0), true);
            }
            cluster.waitActive();
            cluster.triggerBlockReports();
            break;
        }
        case "lose-ack": {
            AtomicInteger left = new AtomicInteger(Integer.parseInt(words[1]));
            DataNodeFaultInjector.set(new DataNodeFaultInjector() {
                @Override
                public void delaySendingAckToUpstream(String address) throws IOException {
                    if (left.decrementAndGet() == 0) {
                        throw new IOException("lost");
                    }
                }
            });
            break;
        }
        case "count-syncs": {
            long count = 0;
            Field syncs = DataNodeMetrics.class.getDeclaredField("fsyncCount");
            syncs.setAccessible(true);
            for (DataNode node : cluster.getDataNodes()) {
                count += ((MutableCounterLong)syncs.get(node.getMetrics())).value();
            }
            System.out.print(count);
            break;
        }
        case "expire-leases-after": {
            long millis = Long.parseLong(words[1]);
            cluster.setLeasePeriod(millis, millis, active);
            break;
        }
        case "erasure-code": {
            fs.enableErasureCodingPolicy("XOR-2-1-1024k");
            fs.setErasureCodingPolicy(new Path(words[1]), "XOR-2-1-1024k");
            break;
        }
        case "encrypt": {
            KeyProvider keys = cluster.getNamesystem(active).getProvider();
            String key = "key" + System.nanoTime();
            keys.createKey(key, KeyProvider.options(conf));
            keys.flush();
            fs.createEncryptionZone(new Path(words[1]), key);
            break;
        }
        case "write-token": {
            Credentials tokens = new Credentials();
            fs.addDelegationTokens(UserGroupInformation.getLoginUser().getShortUserName(), tokens);
            Credentials.SerializedFormat format = Credentials.SerializedFormat.valueOf(words[2]);
            tokens.writeTokenStorageFile(new Path("file://" + words[1]), conf, format);
            break;
        }
        default:
            throw new IllegalArgumentException(words[0]);
        }
    }
}
