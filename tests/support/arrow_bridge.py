"""Loading a PyArrow table through the C API, by way of examples/arrow_streams.c."""

import subprocess
from pathlib import Path

from support.command import BINARY
from support.tools import ROOT

# For a Python process of its own, which has `rows`. The first piece gets ready, the second loads.
BEFORE_LOADING = """
import ctypes
library = ctypes.CDLL("{library}")
session, stream, error = ctypes.c_void_p(), (ctypes.c_void_p * 5)(), (ctypes.c_char * 4096)()
rows.to_reader()._export_to_c(ctypes.addressof(stream))"""
LOADING = """
assert library.ice_session_open(ctypes.byref(session), None, error) == 0, error[4:].rstrip(b"\\0")
assert library.load_from_stream(session, b"db.t", stream, error) == 0, error[4:].rstrip(b"\\0")
library.ice_session_free(session)"""


def build_bridge(folder: Path) -> Path:
    library = folder / "arrow_streams.so"
    source = ROOT / "examples/arrow_streams.c"
    link = [f"-L{BINARY.parent}", f"-Wl,-rpath,{BINARY.parent}", "-licetow"]
    subprocess.run(
        ["cc", "-shared", "-fPIC", f"-I{ROOT}/include", source, "-o", library, *link], check=True
    )
    return library
