import enum
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pytest

import samebits
from tests import stream_port
from tests.streams import get_stream_bytes

UUID_TEXT = "0123abcd-00ef-4567-89ab-cdef01234500"


@pytest.mark.parametrize(
    ("label", "canonical_labels"),
    [
        ((1, "a"), [1, "a"]),
        (((-1, ("a",)), b"a"), [-1, "a", b"a"]),
        (UUID(UUID_TEXT.upper()), [UUID_TEXT]),
        (date(1, 2, 3), ["0001-02-03"]),
        (datetime(2024, 2, 29), ["2024-02-29"]),
        (pd.Timestamp("1969-12-31"), ["1969-12-31"]),
        (np.datetime64("9999-12-31"), ["9999-12-31"]),
        (np.datetime64("1969-12-31", "ns"), ["1969-12-31"]),
        (b"", [b""]),
        (bytearray(b"a\0"), [b"a\0"]),
        (memoryview(b"\xff"), [b"\xff"]),
        (np.True_, [1]),
        (Decimal("18446744073709551615.00"), [2**64 - 1]),
        (enum.StrEnum("Split", ["train"]).train, ["train"]),
    ],
)
def test_label_selects_child_of_its_canonical_labels(label, canonical_labels):
    rng = samebits.default_rng(1)
    expected = stream_port.derive_child(get_stream_bytes(rng), *canonical_labels)
    assert get_stream_bytes(rng.child(label)) == expected
    assert get_stream_bytes(rng.child(label, 5)) == stream_port.derive_child(expected, 5)


def test_bytes_and_text_select_different_children(rng):
    assert rng.child(b"a").state != rng.child("a").state


@pytest.mark.parametrize(
    ("label", "message"),
    [
        ((), "at least one label"),
        ((1, ()), "at least one label"),
        ((1, None), "NoneType"),
        (datetime(2020, 1, 1, 0, 0, 1), "time of day"),
        (datetime(2020, 1, 1, tzinfo=UTC), "time zone"),
        (pd.Timestamp("2020-01-01 00:00:00.000000001"), "time of day"),
        (pd.NaT, "NaT"),
        (np.datetime64("NaT", "D"), "NaT"),
        (np.datetime64("2020-01-01T01"), "time of day"),
        (np.datetime64("2020-01"), "expected a date"),
        (np.datetime64("10000-01-01"), "years 1 to 9999"),
        (np.timedelta64(1, "ns"), "timedelta64"),
        (timedelta(1), "timedelta"),
        (time(), "time"),
        (Decimal("1.5"), "Decimal"),
        (Decimal("1e999999999"), "Decimal"),
    ],
    ids=repr,
)
def test_ambiguous_label_raises_with_the_cause(label, message, rng, assert_raises_without_advancing):
    assert_raises_without_advancing(lambda: rng.child(label), message)
