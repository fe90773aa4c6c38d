"""Input that once went wrong, cut down."""

import struct

from fuzz.handmade import levels, page, parquet


def test_a_list_goes_on_in_the_next_page(icetow):
    pages = b"".join(
        page(levels((1, repetition)) + levels((1, 1)) + struct.pack("<i", value), 1)
        for repetition, value in [(0, 5), (1, 6), (1, 7)]
    )
    (icetow.home / "a.parquet").write_bytes(parquet(pages, values=3, leaf={3: 2}))
    assert icetow.json("scan", "./a.parquet") == [{"a": [5, 6, 7]}]
