"""`--engine spark`, on a standalone master with two workers."""

import os
import signal
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from servers.seaweedfs import READER_KEY, READER_SECRET
from servers.spark_cluster import descendants
from support.copying import contents, make_files, read_status, wait_for, write_plan
from support.hadoop import QUICK_START, Hdfs
from support.kerberos import REALM, Realm

EXECUTOR = "org.apache.spark.executor.CoarseGrainedExecutorBackend"
COPIER = "--source-catalog=source"


@pytest.fixture
def job(tmp_path):
    source, target = tmp_path / "from", tmp_path / "to"
    files = make_files(source, [200_000] * 24)
    plan = write_plan(tmp_path / "plan", files, source, target)
    return SimpleNamespace(source=source, target=target, files=files, plan=plan)


@pytest.fixture
def on_spark(icetow, spark_cluster):
    icetow.env.update(spark_cluster.variables)
    return "--engine", "spark", "--master", spark_cluster.master


def files_holding(secret, *folders):
    found = []
    for path in (path for folder in folders for path in folder.rglob("*")):
        with suppress(OSError):
            # YARN's archive of settings is a zip file, but not a compressed one.
            if path.name != ".pyiceberg.yaml" and secret.encode() in path.read_bytes():
                found.append(path)
    return found


def leftovers(icetow):
    return list(icetow.home.glob("icetow-spark-*"))


def test_executors_copy_a_plan_and_no_secret_shows(
    icetow, spark_cluster, on_spark, job, s3_server, tmp_path
):
    odd = job.source / 'a,/$(touch b) "c\\'
    odd.parent.mkdir()
    odd.write_text("text")
    prefix, secret = s3_server.new_folder(), s3_server.secret_key
    write_plan(job.plan, job.files, job.source, prefix)
    with open(job.plan, "a") as plan:
        plan.write(f"{odd},file:{job.target}/{odd.name}\n{job.source}/lost,{prefix}/lost\n")
    (tmp_path / "keys").write_text(
        f"[default]\naws_access_key_id={s3_server.access_key}\naws_secret_access_key={secret}\n"
    )
    env = {"AWS_ENDPOINT_URL": s3_server.endpoint, "AWS_SHARED_CREDENTIALS_FILE": "../keys"}
    env["PYICEBERG_CATALOG__OTHER__S3__SECRET_ACCESS_KEY"] = secret
    options = "--tasks", 4, "--bwlimit", "4M", "--status", tmp_path / "status"
    options += ("--conf", f"spark.hadoop.fs.s3a.bucket.other.encryption.key={secret}")

    with icetow.start("copy", job.plan, *on_spark, *options, env=env) as process:
        copiers = wait_for(lambda: spark_cluster.running(COPIER) or process.poll() is not None)
        assert process.poll() is None, process.stderr.read()
        running = spark_cluster.running() | descendants(process.pid)
        del running[process.pid]
        assert secret not in str(running)
        assert not files_holding(secret, spark_cluster.folder, icetow.home)
        out, err = process.communicate()
    assert process.returncode == 1, err
    assert secret not in out + err
    assert not files_holding(secret, spark_cluster.folder, icetow.home)
    assert all(str(spark_cluster.folder) in " ".join(words) for words in copiers.values())
    assert len({executor for _, executor in spark_cluster.finished_tasks()}) == 2

    rows = read_status(tmp_path / "status")
    assert [row[2] for row in rows] == ["SUCCESS"] * 25 + ["FAILED"]
    assert "No such file" in rows[-1][5]
    for file in job.files:
        assert s3_server.read(f"{prefix}/{file.relative_to(job.source)}") == file.read_bytes()
    assert os.listdir(job.target) == [odd.name]
    assert not leftovers(icetow)


def start_slowly(icetow, on_spark, job):
    options = "--tasks", 4, "--bwlimit", "1M", "--jobs", 1
    process = icetow.start("copy", job.plan, *on_spark, *options)
    wait_for(lambda: len(contents(job.target)) >= 2 or process.poll() is not None)
    assert process.poll() is None, process.stderr.read()
    return process


@pytest.mark.full
def test_a_killed_executor_costs_only_time(icetow, spark_cluster, on_spark, job):
    with start_slowly(icetow, on_spark, job) as process:
        executors = spark_cluster.running(EXECUTOR)
        busy = next(pid for pid in executors if COPIER in str(descendants(pid)))
        os.kill(busy, signal.SIGKILL)
        _, err = process.communicate()
    assert process.returncode == 0, err
    assert contents(job.target) == contents(job.source)
    assert {reason for reason, _ in spark_cluster.finished_tasks()} > {"Success"}


@pytest.mark.full
def test_a_killed_driver_stops_the_executors_and_a_rerun_finishes(
    icetow, spark_cluster, on_spark, job
):
    def stop(victim, number):
        done = len(contents(job.target))
        options = "--tasks", 2, "--bwlimit", "400K", "--jobs", 1
        with icetow.start("copy", job.plan, *on_spark, *options) as process:
            wait_for(lambda: len(contents(job.target)) > done)
            started = descendants(process.pid) | spark_cluster.running(COPIER)
            os.kill(next(pid for pid, words in started.items() if victim in words), number)
            _, err = process.communicate()
        wait_for(lambda: not any(descendants(pid).get(pid, [""])[0] for pid in started))
        wait_for(lambda: not spark_cluster.state()["activeapps"])
        assert contents(job.target).items() < contents(job.source).items()
        assert all(path.suffix == ".log" for path in leftovers(icetow))
        return process.returncode, err

    code, err = stop("org.apache.spark.deploy.SparkSubmit", signal.SIGKILL)
    assert (code, "driver was killed" in err) == (1, True)
    assert stop("--engine", signal.SIGKILL)[0] == -signal.SIGKILL
    assert stop("--engine", signal.SIGINT)[0] == 130
    assert icetow.json("copy", job.plan, *on_spark)["files_already_there"] >= 3
    assert contents(job.target) == contents(job.source)


@pytest.mark.full
def test_executors_get_a_token_that_ends_with_the_job(icetow, on_spark, job, tmp_path):
    (tmp_path / "hdfs").mkdir()
    with Realm(tmp_path / "realm").running() as realm:
        setup = realm.server_settings("privacy"), [*QUICK_START, *realm.java_options]
        with Hdfs().running(tmp_path / "hdfs", *setup) as hdfs:
            folder = hdfs.new_folder()
            write_plan(job.plan, job.files[:6], job.source, hdfs.uri + folder)
            realm.kinit("etl", tmp_path / "tickets")
            # A catalog's settings, so that only icetow has them.
            settings = realm.client_settings("privacy").items()
            icetow.add_catalog("vault", {f"hadoop.{key}": value for key, value in settings})
            env = {**realm.variables, "KRB5CCNAME": str(tmp_path / "tickets")}
            options = "--target-catalog", "vault", "--tasks", 2
            assert icetow.json("copy", job.plan, *on_spark, *options, env=env)["files_copied"] == 6
            assert {hdfs.dfs("-stat", "%u", path).strip() for path in hdfs.files(folder)} == {"etl"}
            # The NameNode's journal names the owner at issue, and again at cancellation.
            journal = next((tmp_path / "hdfs").rglob("edits_inprogress_*"))
            assert journal.read_bytes().count(f"etl@{REALM}".encode()) == 2


@pytest.mark.full
def test_a_table_migrates_from_hdfs_to_s3_on_yarn(
    icetow, lake, new_site, hdfs, hadoop_conf, s3_server, yarn
):
    lake.create("db.t", {"id": list(range(9)), "dt": ["a,b", "c d", "é"] * 3}, "dt")
    icetow("migrate", "db.t", "db.on_hdfs", "--location", hdfs.uri + hdfs.new_folder())
    # Only this catalog knows the nameservice, and YARN does not.
    settings = {f"hadoop.{key}": value for key, value in hdfs.settings.items()}
    icetow.add_catalog(lake.name, lake.properties | settings)
    site = new_site("sql", on_s3=True)

    options = "--engine", "spark", "--master", "yarn", "--tasks", 2, "--json"
    result = icetow("migrate", "db.on_hdfs", site / "db.t", *options, env=yarn.variables)
    assert (result.json["files_copied"], result.err) == (3, "")
    assert site.rows("db.t") == lake.rows("db.t")
    assert len(files_holding("Finished task", yarn.folder / "logs")) == 1
    assert not files_holding(s3_server.secret_key, yarn.folder, icetow.home)


@pytest.mark.full
def test_a_copy_that_outlasts_its_credentials_goes_on_with_new_ones(
    icetow, on_spark, job, s3_server, tmp_path
):
    prefix = s3_server.new_folder()
    job.plan.write_text(f"{job.files[0]},{job.target}/first\n{job.files[1]},{prefix}/second\n")
    # The server knows no expiry, so a key that may not write stands for one that has run out.
    (tmp_path / "keys").write_text(
        f"key={READER_KEY} secret={READER_SECRET}\n"
        f"[ -e {job.target}/first ] && key={s3_server.access_key} secret={s3_server.secret_key}\n"
        'printf \'{"Version":1,"AccessKeyId":"%s","SecretAccessKey":"%s","Expiration":"%s"}\' '
        "$key $secret $(date -u -d '2 seconds' +%FT%TZ)\n"
    )
    (tmp_path / "config").write_text(f"[default]\ncredential_process = sh {tmp_path}/keys\n")
    env = {"AWS_ENDPOINT_URL": s3_server.endpoint, "AWS_CONFIG_FILE": str(tmp_path / "config")}
    assert icetow.json("copy", job.plan, *on_spark[:3], "local[1]", env=env)["files_copied"] == 2
    assert s3_server.read(f"{prefix}/second") == job.files[1].read_bytes()


@pytest.mark.full
def test_executors_do_not_write_to_a_folder_that_is_not_shared(icetow, on_spark, job):
    with icetow.start("copy", job.plan, *on_spark[:3], "local[1]") as process:
        # All are on one host, so hide the sign by which executors know the folder.
        wait_for(lambda: len(descendants(process.pid)) > 1)
        [marker] = job.target.rglob(".icetow-*")
        marker.unlink()
        _, err = process.communicate()
    assert process.returncode == 1
    assert f"does not share the folder {marker.parent}; its log is" in err
    assert not contents(job.target)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--engine flink", "local or spark"),
        ("--master yarn", "need --engine spark"),
        ("--engine spark", "SPARK_HOME"),
        ("--engine spark --spark-submit /bin/true --tasks 999999", "tasks"),
    ],
)
def test_wrong_options_are_refused_when_planning(icetow, job, options, message):
    assert message in icetow("copy", job.plan, *options.split(), "--dry-run", code=2).err


def test_a_job_that_does_not_run_is_a_failure_with_its_log(icetow, job, tmp_path):
    engine = "--engine", "spark", "--spark-submit"
    assert "without running" in icetow("copy", job.plan, *engine, "/bin/true", code=1).err
    refusing = tmp_path / "spark-submit"
    refusing.write_text("#!/bin/sh\necho 'Error: no such queue'\necho goodbye\nexit 1\n")
    refusing.chmod(0o755)
    error = icetow("copy", job.plan, *engine, refusing, code=1).err
    [log] = leftovers(icetow)
    assert f"Error: no such queue; its log is {log}" in error
    assert not [path for path in Path(job.target).rglob("*") if path.is_file()]
