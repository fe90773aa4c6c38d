"""Hands a table to DuckDB as `source`, and loads a query's answer into another table.

Build arrow_streams.so in the working folder, as arrow_streams.c says, and then:

    python query_with_duckdb.py shop.orders shop.totals \
        'SELECT city, sum(amount) AS total FROM source GROUP BY city'
"""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb
import pyarrow as pa

library = ctypes.CDLL("./arrow_streams.so")  # icetow's own functions are found through it too
ArrowArrayStream = ctypes.c_void_p * 5


class Error(ctypes.Structure):
    _fields_ = [("status", ctypes.c_int), ("message", ctypes.c_char * 2048)]


def call(name: str, *args: object) -> None:
    error = Error()
    if library[name](*args, ctypes.byref(error)) != 0:
        sys.exit(error.message.decode(errors="replace"))


@contextmanager
def open_session() -> Iterator[ctypes.c_void_p]:
    session = ctypes.c_void_p()
    call("ice_session_open", ctypes.byref(session), None)
    try:
        yield session
    finally:
        library.ice_session_free(session)


def main(source: str, target: str, query: str) -> None:
    # DuckDB's threads read while the load writes, so each side has a session of its own.
    with open_session() as reading, open_session() as writing:
        scan, answer = ArrowArrayStream(), ArrowArrayStream()
        call("scan_to_stream", scan, reading, source.encode())
        rows = pa.RecordBatchReader._import_from_c(ctypes.addressof(scan))
        with rows, duckdb.connect() as engine:
            engine.register("source", rows)
            engine.sql(query).to_arrow_reader()._export_to_c(ctypes.addressof(answer))
            call("load_from_stream", writing, target.encode(), answer)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
