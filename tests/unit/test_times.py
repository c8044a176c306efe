from datetime import UTC

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairsteer.model.text import counted, listed, printable, show_hours
from fairsteer.model.times import parse_date, parse_duration, parse_zone, show_duration, show_moment, to_epoch


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("30s", 30), ("1h30m", 5400), ("14 Days", 1209600), ("1.5h", 5400), (" 2 weeks ", 1209600), ("0s", 0)],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "14", "3 months", "5ms", "-1d", "1,5h", "1e3s", "4000d", "01:30"])
def test_what_is_not_a_duration(text):
    with pytest.raises(ValueError, match="write a length of time"):
        parse_duration(text)


@given(st.integers(0, 3 * 10**8))
def test_a_shown_duration_reads_back_to_its_second_unit(seconds):
    unit = 3600 if seconds >= 86400 else 60 if seconds >= 3600 else 1
    assert parse_duration(show_duration(seconds)) == seconds // unit * unit


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("1970-01-02", 86400 - 3600),
        ("1970-01-02 08:00", 86400 + 7 * 3600),
        ("1970-01-02t08:00z", 86400 + 8 * 3600),
        ("1970-01-02T08:00:00-05:00", 86400 + 13 * 3600),
    ],
)
def test_the_zone_applies_only_without_an_offset(text, moment):
    assert to_epoch(parse_date(text), parse_zone("europe/berlin")) == moment


@pytest.mark.parametrize(
    "text", ["", "01/02/2026", "2026-02-30", "2026-01-05+01:00", "2026-01", "9999-12-31"]
)
def test_what_is_not_a_date(text):
    with pytest.raises(ValueError, match="write a date"):
        parse_date(text)


@pytest.mark.parametrize("name", ["", "Berlin", "../etc/passwd", "UTC+1"])
def test_what_is_not_a_zone(name):
    with pytest.raises(ValueError, match="Europe/Berlin"):
        parse_zone(name)


def test_wording():
    assert [show_moment(t, UTC) for t in (86400, 86460)] == ["1970-01-02", "1970-01-02 00:01:00"]
    assert [show_hours(h) for h in (0, 1e-5, 0.01234, 1234.56)] == ["0.0", "<0.001", "0.0123", "1,234.6"]
    assert [counted(n, "job") for n in (1, 1200)] == ["1 job", "1,200 jobs"]
    assert listed("abcdefg") == "a, b, c, d, e and 2 more"
    assert printable("材料\x1b[2J\n") == r"材料\x1b[2J\n"
