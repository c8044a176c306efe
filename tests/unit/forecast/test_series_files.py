import gzip
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from fairsteer.errors import InputError
from fairsteer.importers.notes import Notes
from fairsteer.importers.series import read_series
from fairsteer.model.times import DAY, HOUR

CLEAN = "time,a,b\n2026-01-05T00:00,1.5,1200\n2026-01-05T01:00,2,\n2026-01-05T03:00,4,7\n"
T0 = int(datetime(2026, 1, 5, tzinfo=UTC).timestamp())


@pytest.fixture
def read(tmp_path):
    def read(content, notes=None, step=None):
        path = tmp_path / "series.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_series(path, ZoneInfo("UTC"), notes or Notes(), step)

    return read


def table(times):
    return "time,a\n" + "".join(f"{time},{n}\n" for n, time in enumerate(times))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        pytest.param(gzip.compress(CLEAN.encode("utf-8-sig")), id="gzip"),
        "Demand by group\n\n" + CLEAN.replace("time", "Time"),
        CLEAN.replace(",", ";").replace("1.5", "1,5").replace("1200", "1.200"),
        CLEAN.replace("1200", '"1,200"').replace("2,\n", "2,NA\n"),
        f",a,time,b\n0,4,{T0 + 3 * HOUR}000,7\n1,1.5,{T0}000,1200\n2,2,{T0 + HOUR}000,NaN\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, content):
    series = read(content)
    assert (series.names, series.start, series.step) == (("a", "b"), T0, HOUR)
    np.testing.assert_array_equal(series.values, [[1.5, 2, np.nan, 4], [1200, np.nan, np.nan, 7]])


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("", "the file is empty"),
        ("when,a\n2026-01-05,1\n", "no header names a `time` column"),
        ("time,a\n", "only a header"),
        ("time,a\n2026-01-05,\n", "no stream has any value"),
        ("time,a,a\n2026-01-05,1,2\n", "line 1, column 3: 'a' names two columns"),
        ("time,a\n2026-01-05,1\nsoon,2\n", "line 3, column 1: 'soon' is not a time"),
        ("time,a\n2026-01-05,1\n,2\n", "line 3, column 1: the time is missing"),
        ("time,a\n01/02/2026,1\n", "could have the day or the month first"),
        ("time,a\n2026-01-05,many\n", "line 2, column 2: 'many' is not a number"),
        ("time,a\n2026-01-05,inf\n", "'inf' is too large"),
        ("time,a\n2026-01-05,1,5\n", "line 2, column 3: '5' is in a column with no name"),
        ('time,a\n2026-01-05,"1,200"\n', "could be 1.2 or 1200"),
    ],
)
def test_a_fault_is_named_with_its_place(read, content, said):
    with pytest.raises(InputError, match=r"series\.csv") as error:
        read(content)
    assert said in str(error.value)


@pytest.mark.parametrize("seed", range(5))
def test_rows_that_come_early_late_or_not_at_all_find_their_steps(read, seed):
    rng = np.random.default_rng(seed)
    kept = np.flatnonzero((rng.random(200) < 0.75) | (np.arange(200) % 199 == 0))
    series = read(table(T0 + 300 * kept + rng.integers(-20, 20, len(kept))))
    assert series.step == 300
    assert np.flatnonzero(~np.isnan(series.values[0])).tolist() == kept.tolist()


def test_months_and_counted_steps_leave_no_gaps(read):
    months = read(table(f"{2020 + n // 12}-{n % 12 + 1:02}-01" for n in range(72)))
    counts = read(table(range(10)))
    assert (months.values.tolist(), months.dated) == ([list(range(72))], True)
    assert (counts.values.tolist(), counts.dated) == ([list(range(10))], False)
    assert read(table([20260130, 20260131, 20260201])).span.seconds == 3 * DAY


def test_a_longer_step_takes_means_and_says_so(read):
    notes = Notes()
    series = read(table(datetime(2026, 1, 5, tzinfo=UTC) + timedelta(hours=n) for n in range(48)), notes, DAY)
    assert (series.start, series.values.tolist()) == (T0, [[11.5, 35.5]])
    assert "their mean was taken" in notes.warnings[0]


def test_a_stray_ancient_row_does_not_make_a_vast_grid(read):
    notes = Notes()
    assert read(table([400_000_000, *range(T0, T0 + 9)]), notes).length == 9
    assert "too far before the last" in notes.warnings[0]
