"""Where settings come from, as `doctor` shows them."""

import pytest

CATALOG = "spark.sql.catalog"


def settings(icetow, *arguments, **run):
    rows = icetow.json("doctor", *arguments, code=None, **run)["settings"]
    return {(row["catalog"], row["key"]): (row["value"], row["source"]) for row in rows}


def default_catalog(icetow, *arguments, **run):
    rows = icetow.json("doctor", *arguments, code=None, **run)["catalogs"]
    return [(row["name"], row["type"]) for row in rows if row["default"]]


def site_file(path, properties):
    body = "".join(
        f"<property><name>{name}</name><value>{value}</value></property>"
        for name, value in properties.items()
    )
    path.write_text(f"<configuration>{body}</configuration>")


def test_each_source_beats_those_below_it(icetow, tmp_path):
    spark_file = tmp_path / "spark-defaults.conf"
    spark_file.write_text("".join(f"{CATALOG}.my_lake.{key}  spark\n" for key in "abcd"))
    icetow.add_catalog("my_lake", dict.fromkeys("abc", "yaml"))
    variables = {f"PYICEBERG_CATALOG__MY_LAKE__{key}": "variable" for key in "AB"}
    variables["SPARK_CONF_DIR"] = str(tmp_path)

    found = settings(icetow, "--conf", f"{CATALOG}.my_lake.a=flag", env=variables)
    assert [found["my_lake", key] for key in "abcd"] == [
        ("flag", "--conf"),
        ("variable", "PYICEBERG_CATALOG__MY_LAKE__B"),
        ("yaml", str(icetow.home / ".pyiceberg.yaml")),
        ("spark", str(spark_file)),
    ]


def test_variables_alone_set_up_a_catalog(icetow, tmp_path):
    variables = {
        "PYICEBERG_DEFAULT_CATALOG": "my_lake",
        "PYICEBERG_CATALOG__MY_LAKE__URI": f"sqlite:///{tmp_path}/new/c.db",
        "PYICEBERG_CATALOG__MY_LAKE__WAREHOUSE": str(tmp_path),
        "PYICEBERG_CATALOG__MY_LAKE__S3__PATH_STYLE_ACCESS": "true",
    }
    icetow("create", "db.t", "--schema", "id int", env=variables)
    assert icetow("count", "my_lake.db.t", env=variables).out == "0\n"
    assert ("my-lake", "s3.path-style-access") in settings(icetow, env=variables)


def test_with_nothing_set_tables_live_under_the_data_home(icetow, tmp_path):
    icetow("doctor")
    icetow("ls", "local")
    assert list(icetow.home.iterdir()) == []

    for variables, folder in [
        ({}, icetow.home / ".local/share/icetow"),
        ({"XDG_DATA_HOME": str(tmp_path / "x")}, tmp_path / "x/icetow"),
        ({"XDG_DATA_HOME": str(tmp_path / "x"), "ICETOW_HOME": "here"}, icetow.home / "here"),
    ]:
        icetow("create", "db.t", "--schema", "id int", env=variables)
        assert (folder / "catalog.db").exists() and (folder / "warehouse/db/t/metadata").exists()


def test_files_in_the_working_directory_are_read_only_when_named(icetow, tmp_path):
    (tmp_path / ".pyiceberg.yaml").write_text("catalog: {near: {type: hadoop}}")
    (tmp_path / "spark-defaults.conf").write_text(f"{CATALOG}.near.type=hadoop")
    assert ("near", "type") not in settings(icetow, cwd=tmp_path, env={"SPARK_CONF_DIR": ""})
    assert ("near", "type") in settings(
        icetow, "--properties-file", "spark-defaults.conf", cwd=tmp_path
    )


def test_a_metastore_in_the_site_files_makes_spark_catalog_the_default(
    icetow, tmp_path, new_gateway
):
    stand_in = new_gateway()
    stand_in.stop()
    site_file(tmp_path / "core-site.xml", {"where": f"127.0.0.1:{stand_in.port}"})
    site_file(tmp_path / "hive-site.xml", {"hive.metastore.uris": "\n thrift://${where} "})
    variables = {"HADOOP_CONF_DIR": str(tmp_path)}

    assert default_catalog(icetow) == [("local", "sql")]
    assert default_catalog(icetow, env=variables) == [("spark_catalog", "hive")]
    assert default_catalog(icetow, "--catalog", "local", env=variables) == [("local", "sql")]
    assert settings(icetow, "local", env=variables)["*", "hive.metastore.uris"] == (
        f"thrift://127.0.0.1:{stand_in.port}",
        str(tmp_path / "hive-site.xml"),
    )


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        (".pyiceberg.yaml", "catalog:\n  a: [", "line"),
        (".pyiceberg.yaml", "{a: " * 5000, "nested too deeply"),
        ("core-site.xml", "<configuration><property>", "line 1"),
        ("core-site.xml", '<c><xi:include href="core-site.xml"/></c>', "include itself"),
        ("spark-defaults.conf", "a.b=\\u12", "a.b"),
    ],
)
def test_a_malformed_file_is_named(icetow, name, text, complaint):
    (icetow.home / name).write_text(text)
    error = icetow("ls", code=2, env={"SPARK_CONF_DIR": str(icetow.home)}).err
    assert name in error and complaint in error


def test_an_unknown_kind_of_catalog_is_refused_by_name(icetow):
    impl = f"{CATALOG}.n.catalog-impl=org.apache.iceberg.nessie.NessieCatalog"
    assert "NessieCatalog" in icetow("ls", "n", "--conf", impl, code=1).err
    assert f"{CATALOG}.n.type" in icetow("ls", "n", "--conf", f"{CATALOG}.n.x=y", code=2).err


def test_doctor_shows_no_secret(icetow):
    keys = ["s3.secret-access-key", "s3.session-token", "jdbc.password", "credential", "token"]
    keys += ["header.Authorization", "s3.sse.key", "hadoop.fs.s3a.secret.key"]
    properties = dict.fromkeys(keys, "hunter2")
    properties["s3.proxy-uri"] = "http://me:hunter2@127.0.0.1:1"
    properties["uri"] = "jdbc:other://127.0.0.1:1/db?password=hunter2"
    icetow.add_catalog("prod", properties)
    conf = "spark.hadoop.fs.s3a.secret.key=hunter2"
    result = icetow("doctor", "--conf", conf, env={"AWS_SECRET_ACCESS_KEY": "hunter2"}, code=1)
    assert "hunter2" not in result.out + result.err
    assert "http://****@127.0.0.1:1" in result.out
    assert "hunter2" not in icetow("ls", "--conf", "hunter2", code=2).err


def test_doctor_tells_a_failing_store_from_a_failing_catalog(icetow, new_site):
    good, bad = new_site("glue"), new_site("glue")
    bad.configure({"s3.secret-access-key": "wrong"})
    report = icetow.json("doctor", code=1)
    states = {row["name"]: (row["catalog"], row["storage"]) for row in report["catalogs"]}
    assert states[good.name] == ("answers", "answers")
    assert states[bad.name] == ("answers", "fails")
    assert "SignatureDoesNotMatch" in icetow("doctor", bad.name, code=1).out
    icetow("doctor", good.name)
    icetow("doctor", "absent", code=4)
