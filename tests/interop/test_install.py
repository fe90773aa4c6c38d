"""What `cmake --install` gives, used as its readers would use it."""

import os
import re
import shlex
import shutil
import sys

import pytest

from support.programs import run
from support.sites import hive_on
from support.terminal import Terminal
from support.tools import ROOT, install_packages

STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Moved after installing, so that nothing can rely on where it was."""
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", ROOT / "build", "--prefix", folder / "first")
    return (folder / "first").rename(folder / "second")


@pytest.fixture(scope="module")
def pkg_config(prefix):
    [file] = prefix.rglob("icetow.pc")
    env = {**os.environ, "PKG_CONFIG_PATH": str(file.parent)}
    return lambda *options: shlex.split(run("pkg-config", *options, "icetow", env=env).stdout)


@pytest.fixture
def compile_c(pkg_config, icetow):
    def build(source, output, *options):
        flags = pkg_config("--cflags", "--libs")
        run("cc", "-std=c11", *STRICT, ROOT / source, "-o", icetow.home / output, *options, *flags)
        return icetow.home / output

    return build


def create_days(lake):
    lake.create("db.t", {"day": [1, 2, 3] * 100, "n": list(range(300))}, "day")


def needed_libraries(program):
    return re.findall(r"NEEDED +(\S+)", run("objdump", "-p", program).stdout)


def test_the_commands_run_and_agree_on_the_version(icetow, lake, prefix, pkg_config):
    create_days(lake)
    icetow.binary = prefix / "bin/icetow"
    assert icetow("--version").out.split() == ["icetow", *pkg_config("--modversion")]
    icetow.binary = prefix / "bin/icetow-sql"
    assert icetow("-e", "SELECT count(*) FROM db.t").out == "300\n"


def test_a_start_loads_neither_libcurl_nor_libpq(prefix):
    names = " ".join(needed_libraries(prefix / "bin/icetow"))
    assert "libzstd" in names and "libcurl" not in names and "libpq" not in names


def test_exactly_the_declared_functions_are_exported(prefix):
    headers = "".join(path.read_text() for path in prefix.glob("include/icetow/*.h"))
    declared = set(re.findall(r"^ICE_API\b[^(;]*?(\w+)\(", headers, re.MULTILINE))
    [shared], [static] = prefix.rglob("libicetow.so"), prefix.rglob("libicetow.a")

    def symbols(*options):
        return set(run("nm", "--defined-only", "--just-symbols", *options).stdout.split())

    assert "ice_version" in declared
    assert symbols("--dynamic", shared) == declared
    assert [name for name in symbols("--extern-only", static) if not name.startswith("ice_")] == []


@pytest.mark.parametrize("language", [["c", "-std=c99"], ["c++", "-std=c++11"]], ids=["c", "c++"])
def test_each_header_stands_alone_and_is_in_icetow_h(prefix, language):
    install_packages("g++")
    headers = list(prefix.glob("include/icetow/*.h"))
    options = ["cc", "-I", prefix / "include", "-x", *language]
    run(*options, *STRICT, "-fsyntax-only", *headers)
    included = run(*options, "-MM", prefix / "include/icetow/icetow.h").stdout
    assert [header.name for header in headers if str(header) not in included] == []


@pytest.mark.parametrize("linking", ["shared", "static"])
def test_a_c_program_built_with_pkg_config_migrates(icetow, lake, new_lake, pkg_config, linking):
    program = icetow.home / "migrate"
    if linking == "shared":
        libraries = pkg_config("--libs")
    else:
        flags = pkg_config("--static", "--libs")
        libraries = ["-l:libicetow.a" if flag == "-licetow" else flag for flag in flags]
    source = ROOT / "examples/migrate.c"
    run("cc", *STRICT, source, "-o", program, *pkg_config("--cflags"), *libraries)
    assert ("libicetow" in " ".join(needed_libraries(program))) == (linking == "shared")

    create_days(lake)
    other = new_lake()
    done = run(program, "db.t", other / "db.t", env=icetow.env)
    assert re.fullmatch(r"Files copied: [1-9]\d*\n", done.stdout)
    assert re.search(r": [1-9]\d* files, [1-9]", done.stderr)
    assert other.rows("db.t") == lake.rows("db.t")


def test_a_cxx_project_finds_both_libraries_with_cmake(prefix, pkg_config, tmp_path):
    install_packages("g++")
    [version] = pkg_config("--modversion")
    (tmp_path / "main.cc").write_text(
        "#include <icetow/icetow.h>\nint main() { return puts(ice_version()) < 0; }\n"
    )
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.21)
        project(user CXX)
        find_package(icetow {version} REQUIRED)
        foreach(kind icetow static)
          add_executable(with_${{kind}} main.cc)
          target_link_libraries(with_${{kind}} icetow::${{kind}})
        endforeach()
    """)
    run("cmake", "-G", "Ninja", "-B", "out", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=tmp_path)
    run("cmake", "--build", tmp_path / "out")
    for name in ("with_icetow", "with_static"):
        assert run(tmp_path / "out" / name).stdout == f"{version}\n"


def test_duckdb_reads_a_scan_and_its_answer_is_loaded(icetow, lake, compile_c):
    compile_c("examples/arrow_streams.c", "arrow_streams.so", "-shared", "-fPIC")
    lake.create("db.t", {"day": [1, 2] * 100_000, "n": list(range(200_000))}, "day")
    query = "SELECT n, n * day AS product FROM source WHERE n % 5 = 0"
    example = [sys.executable, ROOT / "examples/query_with_duckdb.py"]
    run(*example, "db.t", "db.answer", query, env=icetow.env, cwd=icetow.home)
    expected = [(n, n * (1 + n % 2)) for n in range(0, 200_000, 5)]
    assert sorted(lake.rows("db.answer")) == expected


@pytest.mark.parametrize(
    "kind",
    [
        "sql",
        *(pytest.param(k, marks=pytest.mark.full) for k in ("postgres", "glue", "rest", "hive")),
    ],
)
def test_a_session_works_on_after_any_cancel(icetow, lake, new_site, compile_c, request, kind):
    create_days(lake)
    if kind == "hive":
        request.getfixturevalue("hadoop_conf")
        site = hive_on(new_site, request.getfixturevalue("hdfs"))
    else:
        site = new_site(kind)
    name = f"{site.db}.t"
    program = compile_c("tests/api/cancel_and_resume.c", "cancel")
    cancels = run(program, "db.t", site / name, "day = 2", env=icetow.env).stdout.split()
    assert len(cancels) == 3 and min(map(int, cancels)) > 2
    icetow("migrate", site / name, "db.back")
    assert lake.rows("db.back") == lake.rows("db.t")
    assert len(icetow.json("snapshots", site / name)) == 2


def test_calls_refuse_empty_options_and_keep_no_argument(icetow, compile_c):
    home = icetow.home
    (home / "rows.csv").write_text("day,name,extra\n1,café,x\n2,NA,x\n2,b,x\n", "latin1")
    (home / "plan.csv").write_text(f"{home}/rows.csv,{home}/copied.csv\n")
    done = run(compile_c("tests/api/arguments.c", "arguments"), env=icetow.env, cwd=home)
    assert sorted(done.stdout.split()) == ["1,café!"] * 2 + ["2,b!"] * 2 + ["day,name"]
    assert "``" not in done.stderr
    assert [path for path in home.rglob("*") if "`" in path.name] == []
    assert [path for path in home.rglob("*.json") if "``" in path.read_text()] == []
    assert (home / "status.csv").exists() and (home / "copied.csv").exists()


@pytest.mark.parametrize("page", ["icetow", "icetow-sql", "icetow-bundle"])
def test_man_pages_render_without_warnings(prefix, page):
    install_packages("groff-base")
    options = ["-s", "-man", "-ww", "-Tascii", "-P-cbu"]
    shown = run("groff", *options, f"man1/{page}.1", cwd=prefix / "share/man")
    assert shown.stderr == ""
    assert page in shown.stdout


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_the_tab_key_completes_a_command_and_a_table(icetow, lake, prefix, shell):
    install_packages("bash-completion", "zsh", "fish")
    lake.create("warehouse.shipments", {"id": list(range(4711))})
    icetow.env.update(PATH=f"{prefix}/bin:{os.defpath}", XDG_DATA_DIRS=f"{prefix}/share")
    icetow.env.update(TERM="xterm", PS1="ready> ")
    (icetow.home / ".bashrc").write_text(
        ". /usr/share/bash-completion/bash_completion; PS1='ready> '"
    )
    (icetow.home / ".zshrc").write_text(
        f"fpath+={prefix}/share/zsh/site-functions; autoload compinit; compinit -u; PS1='ready> '"
    )
    # Without this folder, fish starts by reading every man page.
    (icetow.home / ".local/share/fish/generated_completions").mkdir(parents=True)
    options = ["-C", "function fish_prompt; echo 'ready> '; end"] if shell == "fish" else []
    # Opening the terminal makes it the controlling one, which fish insists on.
    command = shlex.join([shell, *options])

    with Terminal(icetow, "-c", f"exec {command} <>$(tty)", program="bash") as terminal:
        terminal.wait_for("ready>")
        terminal.type("icetow coun\tware\tshi\t\n")
        terminal.wait_for("4711")


def test_a_bundle_runs_from_any_folder_on_its_own_libraries(icetow, lake, prefix, tmp_path):
    run(prefix / "bin/icetow-bundle", tmp_path / "made")
    folder = tmp_path / "odd: $ORIGIN 名"
    run(tmp_path / "made/bin/icetow-bundle", folder)
    shutil.rmtree(tmp_path / "made")
    create_days(lake)

    icetow.binary = tmp_path / "spark-sql"
    icetow.binary.symlink_to(folder / "bin/icetow")
    answer = icetow("-e", "SELECT count(*) FROM db.t", env={"LD_DEBUG": "files"})
    assert answer.out == "300\n"
    ours = answer.err[answer.err.index("programs/icetow") :]
    loaded = re.findall(r"calling init: (.*)", ours)
    assert len(loaded) > 10 and [path for path in loaded if str(folder) not in path] == []
