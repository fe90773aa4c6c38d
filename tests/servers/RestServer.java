import java.net.InetSocketAddress;
import java.util.HashMap;
import java.util.Map;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.rest.RESTCatalogAdapter;
import org.apache.iceberg.rest.RESTCatalogServlet;
import org.eclipse.jetty.ee10.servlet.ServletContextHandler;
import org.eclipse.jetty.http.UriCompliance;
import org.eclipse.jetty.server.HttpConnectionFactory;
import org.eclipse.jetty.server.Server;

/** Serves Iceberg's reference REST catalog on loopback. Arguments: PORT KEY=VALUE... */
public class RestServer {
    public static void main(String[] arguments) throws Exception {
        Map<String, String> properties = new HashMap<>();
        for (int i = 1; i < arguments.length; i++) {
            String[] pair = arguments[i].split("=", 2);
            properties.put(pair[0], pair[1]);
        }
        JdbcCatalog catalog = new JdbcCatalog();
        catalog.initialize("rest", properties);

        ServletContextHandler handler = new ServletContextHandler();
        handler.addServlet(new RESTCatalogServlet(new RESTCatalogAdapter(catalog)), "/*");
        handler.getServletHandler().setDecodeAmbiguousURIs(true);
        Server server =
            new Server(new InetSocketAddress("127.0.0.1", Integer.parseInt(arguments[0])));
        // Nested namespaces travel as %1F, which Jetty refuses by default.
        server.getConnectors()[0]
            .getConnectionFactory(HttpConnectionFactory.class)
            .getHttpConfiguration()
            .setUriCompliance(UriCompliance.UNSAFE);
        server.setHandler(handler);
        server.start();
        server.join();
    }
}
