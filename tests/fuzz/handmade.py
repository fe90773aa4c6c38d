"""Bytes that no writer would produce, built field by field."""

import struct

import pyarrow as pa


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def zigzag(number):
    return varint(number << 1 ^ number >> 63)


def sized(data):
    return zigzag(len(data)) + data


def compact(fields):
    """A struct in Thrift's compact protocol, from a dict of numbers, bytes, dicts and lists."""
    out = b""
    for key, value in fields.items():
        if isinstance(value, int):
            out += b"\6" + zigzag(key) + zigzag(value)
        elif isinstance(value, bytes):
            out += b"\10" + zigzag(key) + varint(len(value)) + value
        elif isinstance(value, dict):
            out += b"\14" + zigzag(key) + compact(value)
        else:
            out += b"\11" + zigzag(key) + b"\xfc" + varint(len(value))
            out += b"".join(map(compact, value))
    return out + b"\0"


def with_footer(footer, pages=b""):
    return b"PAR1" + pages + footer + struct.pack("<I", len(footer)) + b"PAR1"


def page(body, values, encoding=0, expanded=None, dictionary=False):
    details = {7: {1: values, 2: 0}} if dictionary else {5: {1: values, 2: encoding, 3: 3, 4: 3}}
    return compact({1: 2 * dictionary, 2: expanded or len(body), 3: len(body), **details}) + body


INT32, BYTES, FIXED = 1, 6, 7


def parquet(pages, rows=1, values=None, physical=INT32, codec=0, leaf=None, depth=0):
    schema = [{4: b"root", 5: 1}, *[{3: 0, 4: b"s", 5: 1}] * depth]
    schema.append({1: physical, 3: 0, 4: b"a", **(leaf or {})})
    column = {1: physical, 4: codec, 5: values or rows, 6: len(pages), 7: len(pages), 9: 4}
    return with_footer(compact({2: schema, 3: rows, 4: [{1: [{3: column}], 3: rows}]}), pages)


def deltas(count, first, step=0):
    """Numbers in DELTA_BINARY_PACKED that rise by `step`, which takes no bits."""
    return varint(1 << 30) + b"\1" + varint(count) + zigzag(first) + zigzag(step) + b"\0"


def levels(*runs):
    body = b"".join(varint(count << 1) + bytes([level]) for count, level in runs)
    return struct.pack("<I", len(body)) + body
