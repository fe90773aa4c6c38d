"""A catalog of any kind on the test servers, which icetow, PyIceberg and Spark all reach."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from support.command import Icetow
from support.hadoop import Hdfs, Metastore
from support.lake import Lake
from support.spark import unique_name

S3_FILE_IO = {"io-impl": "org.apache.iceberg.aws.s3.S3FileIO"}


class Site(Lake):
    """`kind` is sql, hadoop, postgres, glue, rest or hive. Glue and REST keep their files on S3,
    as does any with `on_s3`. Servers are shared, so use the namespace `db`, which is new."""

    def __init__(
        self,
        folder: Path,
        icetow: Icetow,
        kind: str,
        fixtures: Callable[[str], Any],
        on_s3: bool = False,
    ) -> None:
        super().__init__(folder, icetow, kind, engines=fixtures)
        self.db = unique_name("db")
        self._icetow = icetow
        if on_s3 or kind in ("glue", "rest"):
            s3 = fixtures("s3_server")
            self._update({**s3.properties, "warehouse": s3.new_folder()})
            self.spark_properties.update(S3_FILE_IO)

        if kind == "postgres":
            server = fixtures("postgres")
            database = server.new_database()
            uri = server.uri(database).replace("postgresql:", "postgresql+psycopg2:")
            self.properties.update(type="sql", uri=uri)
            self.spark_properties.update(
                {
                    "type": "jdbc",
                    "uri": f"jdbc:postgresql://127.0.0.1:{server.port}/{database}",
                    "jdbc.user": server.user,
                    "jdbc.password": server.password,
                }
            )
        elif kind == "glue":
            self._update(fixtures("glue_server").properties)
        elif kind == "rest":
            server = fixtures("rest_server")
            self._update({"uri": server.uri, "warehouse": server.warehouse})
        elif kind == "hive":
            self._update({"uri": fixtures("hive_metastore").uri, "hive.hive2-compatible": "true"})
        self.configure({})

    def _update(self, properties: Mapping[str, str]) -> None:
        self.properties.update(properties)
        self.spark_properties.update(properties)

    def configure(self, changes: Mapping[str, str | None]) -> None:
        """Gives icetow alone these settings in place of the site's own. None removes one."""
        merged = {**self.properties, **changes}
        self._icetow.add_catalog(self.name, {k: v for k, v in merged.items() if v is not None})

    def _run(self, engine: str, statements: tuple[str, ...]) -> list[Any]:
        if self.kind == "glue":  # Iceberg's Glue client takes no keys from a catalog's settings.
            assert self._engines
            system = self._engines(engine).session._jvm.System
            system.setProperty("aws.accessKeyId", self.properties["glue.access-key-id"])
            system.setProperty("aws.secretAccessKey", self.properties["glue.secret-access-key"])
        return super()._run(engine, statements)

    @property
    def catalog(self) -> Any:
        from pyiceberg.catalog import load_catalog

        if "_catalog" not in vars(self):
            self._catalog = load_catalog(self.name, **self.properties)
        return self._catalog

    def table(self, name: str) -> Any:
        if self.kind != "hadoop":
            return self.catalog.load_table(name)
        from pyiceberg.table import StaticTable

        folder = "/".join([self.properties["warehouse"], *name.split(".")])
        return StaticTable.from_metadata(folder, self.properties)

    def load(self, name: str, ids: list[int], *options: object, **run: Any) -> Any:
        """Appends to a table of one column, `id`, with icetow."""
        path = self._icetow.home / f"{unique_name('rows')}.csv"
        path.write_text("id\n" + "".join(f"{each}\n" for each in ids))
        return self._icetow("load", self / name, path, *options, **run)

    def new_table(self, ids: list[int], *options: object) -> str:
        """Creates and fills such a table with icetow, and returns its name."""
        name = f"{self.db}.{unique_name('t')}"
        self._icetow("create", self / name, "--schema", "id bigint", *options)
        if ids:
            self.load(name, ids)
        return name

    def ids(self, name: str) -> list[int]:
        return [row[0] for row in self.rows(name)]


def hive_on(
    new_site: Callable[[str], Site], cluster: Hdfs, metastore: Metastore | None = None
) -> Site:
    """A Hive catalog whose tables lie in a new folder of `cluster`."""
    site = new_site("hive")
    own = {"warehouse": cluster.uri + cluster.new_folder()}
    if metastore:
        own["uri"] = metastore.uri
    site.properties.update(own)
    site.spark_properties.update(own, **{f"hadoop.{k}": v for k, v in cluster.settings.items()})
    site.configure({})
    return site
