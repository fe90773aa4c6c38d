import java.io.File;
import java.lang.reflect.Constructor;
import java.lang.reflect.Executable;
import java.lang.reflect.Method;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.util.Arrays;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hive.metastore.IHMSHandler;
import org.apache.hadoop.hive.metastore.TSetIpAddressProcessor;
import org.apache.hadoop.hive.metastore.TUGIBasedProcessor;
import org.apache.hadoop.security.SaslPropertiesResolver;
import org.apache.thrift.TProcessor;
import org.apache.thrift.server.TThreadPoolServer;
import org.apache.thrift.transport.TServerSocket;
import org.apache.thrift.transport.TTransportFactory;

/**
 * Hive's metastore on 127.0.0.1, where its own main would bind every interface. Settings come from
 * hive-site.xml on the class path. Arguments: the port, the major version and, for version 4, a
 * script that makes the tables. Classes move between versions, hence the reflection.
 */
public class HiveServer {
    private static final String HIVE = "org.apache.hadoop.hive.";

    public static void main(String[] args) throws Exception {
        int version = Integer.parseInt(args[1]);
        Configuration conf =
            (Configuration)(version == 2
                                ? create("conf.HiveConf")
                                : call(type("metastore.conf.MetastoreConf"), "newMetastoreConf"));

        IHMSHandler handler;
        if (version == 4) {
            runScript(conf.get("javax.jdo.option.ConnectionURL"), Path.of(args[2]));
            Object plain = create("metastore.HMSHandler", "test", conf);
            handler = (IHMSHandler)call(type("metastore.HMSHandlerProxyFactory"), "getProxy", conf,
                                        plain, false);
        } else {
            // A database on disk has its lock tables from an earlier start.
            if (new File("prepared").createNewFile()) {
                call(type("metastore.txn.TxnDbUtil"), "prepDb", conf);
            }
            Object plain = create("metastore.HiveMetaStore$HMSHandler", "test", conf, false);
            handler = (IHMSHandler)call(type("metastore.RetryingHMSHandler"), "getProxy", conf,
                                        plain, false);
        }

        Object processor = new TUGIBasedProcessor<>(handler);
        Object transports = create((version == 2 ? "thrift" : "metastore.security") +
                                   ".TUGIContainingTransport$Factory");
        if (conf.getBoolean("hive.metastore.sasl.enabled", false)) {
            Object bridge = call(type("shims.ShimLoader"), "getHadoopThriftAuthBridge");
            String keytab = conf.get("hive.metastore.kerberos.keytab.file");
            Object server =
                call(bridge, "createServer", keytab, conf.get("hive.metastore.kerberos.principal"));
            Object protection = SaslPropertiesResolver.getInstance(conf).getDefaultProperties();
            transports = call(server, "createTransportFactory", protection);
            processor = call(server, "wrapProcessor", new TSetIpAddressProcessor<>(handler));
        }

        InetSocketAddress address = new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0]));
        TThreadPoolServer.Args options = new TThreadPoolServer.Args(new TServerSocket(address));
        options.processor((TProcessor)processor).transportFactory((TTransportFactory)transports);
        new TThreadPoolServer(options).serve();
    }

    private static void runScript(String url, Path script) throws Exception {
        try (Connection database = DriverManager.getConnection(url)) {
            for (String statement : Files.readString(script).replaceAll("--.*", "").split(";")) {
                if (!statement.isBlank()) {
                    database.createStatement().execute(statement);
                }
            }
        }
    }

    private static Class<?> type(String name) throws Exception {
        return Class.forName(HIVE + name);
    }

    private static boolean accepts(Executable candidate, Object[] args) {
        Class<?>[] types = candidate.getParameterTypes();
        boolean fits = types.length == args.length;
        for (int i = 0; fits && i < args.length; i++) {
            fits = types[i].isPrimitive() || types[i].isInstance(args[i]);
        }
        return fits;
    }

    private static Object create(String name, Object... args) throws Exception {
        Constructor<?>[] all = type(name).getConstructors();
        return Arrays.stream(all)
            .filter(each -> accepts(each, args))
            .findFirst()
            .get()
            .newInstance(args);
    }

    private static Object call(Object target, String name, Object... args) throws Exception {
        Method[] all = (target instanceof Class<?> type ? type : target.getClass()).getMethods();
        return Arrays.stream(all)
            .filter(each -> each.getName().equals(name) && accepts(each, args))
            .findFirst()
            .get()
            .invoke(target, args);
    }
}
