import pytest

from fairsteer.errors import InputError
from fairsteer.importers import swf
from fairsteer.importers.notes import Reading
from fairsteer.model.jobs import Job, Size
from support.formats import HOUR, T0, merged, read
from support.formats import swf_line as line

HEADER = f"; Version: 2.2\n; UnixStartTime: {T0}\n; TimeZoneString: Asia/Tokyo\n;\n"


def test_a_job():
    reading = Reading()
    times = {"eligible": T0 + 5, "start": T0 + 65, "end": T0 + 3665, "elapsed": HOUR, "timelimit": 7200}
    expected = Job("", "1", T0 + 5, "3", "5", "1", "2", state="COMPLETED", group="3", **times)
    assert read(swf, HEADER + line(submit=5), reading) == [expected._replace(size=Size(cpus=8))]
    assert (reading.notes.rows, ["--resource cpu" in text for text in reading.notes.warnings]) == (1, [True])


@pytest.mark.parametrize(
    ("header", "submit", "expected", "undated"),
    [
        ("; StartTime: Mon Mar  2 16:00:00 JST 2026\n; TimeZoneString: Asia/Tokyo\n", 5, T0 + 5, False),
        ("; UnixStartTime: 0\n", T0, T0, False),
        ("; UnixStartTime: UNKNOWN\n; TimeZoneString: ../nowhere\n", 5, 946684805, True),
        ("", 5, 946684805, True),
    ],
)
def test_a_trace_without_its_unix_start_time(header, submit, expected, undated):
    reading = Reading()
    assert read(swf, header + line(submit=submit), reading)[0].submit == expected
    assert any("2000-01-01" in text for text in reading.notes.warnings) == undated


def test_a_start_time_that_cannot_be_read_is_refused():
    with pytest.raises(InputError, match="line 1: UnixStartTime 'soon'"):
        read(swf, "; UnixStartTime: soon\n" + line())


def test_unknown_values():
    (job,) = read(swf, HEADER + "1 0 -1 1.5" + " -1" * 14)
    assert job == Job("", "1", T0, "", eligible=T0, start=T0, end=T0 + 2, elapsed=1.5, state="COMPLETED")
    assert read(swf, HEADER + line(processors=-1))[0].size.cpus == 16


@pytest.mark.parametrize(("run", "start", "cpus"), [(-1, None, 16), (0, None, 16), (9, T0 + 60, 8)])
def test_a_job_is_cancelled_waiting_or_running(run, start, cpus):
    (job,) = read(swf, HEADER + line(run=run, status=5))
    assert (job.state, job.start, job.end, job.size.cpus) == ("CANCELLED", start, T0 + 60 + max(run, 0), cpus)


@pytest.mark.parametrize("summary_at", [None, 0, 3])
@pytest.mark.parametrize("later_submit", [-1, 0])
def test_partial_runs_count_once(summary_at, later_submit):
    lines = [line(run=100, status=2), *(line(1, later_submit, 10, 200, status=code) for code in (2, 3))]
    if summary_at is not None:
        lines.insert(summary_at, line(run=500))
    reading = Reading()
    jobs = merged(read(swf, HEADER + "".join(lines) + line(2), reading))
    assert [(job.start - T0, job.elapsed) for job in jobs] == [(60, 100), (170, 200), (380, 200), (60, HOUR)]
    assert (reading.notes.rows, reading.notes.skipped.total()) == (4, summary_at is not None)


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (line(2, run="nan"), "column run: 'nan'"),
        (line(2, submit=-1), "needs its submit time"),
        (line(2, wait=10**11), "after 2099"),
        (line(2.5), "column job"),
        ("2 0 60\n", "3 fields"),
    ],
)
def test_a_bad_line_is_set_aside(bad, words):
    reading = Reading()
    assert [job.job_id for job in read(swf, HEADER + line(1) + bad + line(3), reading)] == ["1", "3"]
    (row,) = reading.notes.rejected
    assert (row.line, row.text) == (6, bad.strip())
    assert words in row.problem
