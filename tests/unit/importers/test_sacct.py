from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairsteer.errors import InputError
from fairsteer.importers.notes import MAX_WARNINGS, Notes
from fairsteer.model.jobs import Job, Size
from support.dumps import read_dump
from support.formats import merged

T = 1772434800  # 2026-03-02T07:00:00Z
ROW = {
    "JobID": "7",
    "JobIDRaw": "7",
    "Account": "Astro",
    "Submit": "2026-03-02T07:00:00",
    "Start": "2026-03-02T08:00:00",
    "End": "2026-03-02T10:00:00",
    "Elapsed": "02:00:00",
    "Timelimit": "1-00:00:00",
    "State": "COMPLETED",
    "AllocTRES": "cpu=8,gres/gpu=2,node=1",
}
JOB = Job(
    "", "7", T, "astro", eligible=T, start=T + 3600, end=T + 10800, elapsed=7200, timelimit=86400
)._replace(state="COMPLETED", size=Size(gpus=2, cpus=8, nodes=1))
WAITING = {"Start": "Unknown", "End": "Unknown", "Elapsed": "00:00:00", "State": "PENDING", "AllocTRES": ""}
HEADER, LINE = "|".join(ROW), "|".join(ROW.values())


def parse(text, zone="UTC", notes=None):
    return read_dump(text, notes, zone)


def table(*rows):
    return "\n".join(["|".join(rows[0]), *("|".join(row.values()) for row in rows)])


def one(zone="UTC", notes=None, **changes):
    """The usual row with some cells changed. None takes a column away."""
    (job,) = parse(table({k: v for k, v in (ROW | changes).items() if v is not None}) + "\n", zone, notes)
    return job


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"JobID": None},
        {"JobIDRaw": None},
        {"JobID": "3_4"},
        {"JobID": "6+1"},
        {"Elapsed": None},
        {"Elapsed": "INVALID"},
        {"Elapsed": None, "ElapsedRaw": "7200"},
        {"End": None},
        {"End": "Unknown"},
        {"Timelimit": None, "TimelimitRaw": "1440"},
        {"Submit": str(T), "Start": "2026-03-02T09:00:00+01:00", "End": "2026-03-02T10:00:00Z"},
        {"ReqTRES": "cpu=1,gres/gpu=1", "NCPUS": "1", "Reason": "Dependency"},
        {"AllocTRES": "gres/gpu=2", "AllocCPUS": "8", "NNodes": "1"},
        {"AllocTRES": "cpu=8,node=1", "AllocGRES": "gpu:2", "ReqGRES": "gpu:1"},
    ],
)
def test_columns_that_say_the_same(changes):
    assert one(**changes) == JOB


@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER}|\n{LINE}|",
        f"{HEADER}\n{LINE}|",
        f"{HEADER.upper()}\r\n{LINE}\r\n",
        f"{HEADER}\n{LINE}".replace("|", " | "),
        f"{HEADER}\n{LINE}".replace("|", "\t"),
        f"{HEADER}\n{LINE}".replace("|", ";"),
        "\n".join('"' + line.replace("|", '","') + '"' for line in (HEADER, LINE)),
        f"GPU jobs, 2026-03-02\n\n{HEADER}\n\n{LINE}\n\n",
        f"[me@login ~]$ sacct -P -o JobID,Account,Start,End\n{HEADER}\n{LINE}\n[me@login ~]$ ",
        f"$ sacct -P -o \\\n  JobID,Account,Start,End\nsacct: warning: old\n{HEADER}\n{LINE}",
        f"{HEADER}\n\ufeff{HEADER}\n{LINE}",
        f"JobID|Account|Start|End|AllocTRES\n{HEADER}\n{LINE}",
    ],
)
def test_ways_to_save_a_dump(text):
    assert parse(text) == [JOB]


def test_steps_are_counted_and_skipped():
    steps = [ROW | {"JobID": f"7{s}", "JobIDRaw": f"7{s}", "Start": "?"} for s in (".batch", ".0", ".1+0")]
    notes = Notes()
    assert parse(table(ROW, *steps), notes=notes) == [JOB]
    assert (notes.rows, notes.skipped["job step"], notes.local_stamps, notes.warnings) == (1, 3, True, [])
    with pytest.raises(InputError, match="every row is a job step"):
        parse(table(*steps))


def test_epochs_ignore_the_zone():
    notes = Notes()
    assert one("Asia/Tokyo", notes, Submit=str(T), Start=str(T + 3600), End=str(T + 10800)) == JOB
    assert not notes.local_stamps
    assert one("Asia/Tokyo").submit == T - 9 * 3600


def test_waiting_array_row():
    asked = {"JobID": "7_[4-99%2]", "ReqTRES": "gres/gpu=4", "Reason": "JobHeldUser", "Eligible": "Unknown"}
    job = one(**WAITING | asked | {"Start": "2026-03-03T00:00:00", "End": "2026-03-04T00:00:00"})
    assert (job.job_id, job.eligible, job.start, job.end) == ("7", None, None, None)
    assert (job.tasks, job.blocked, job.size.gpus) == (2, True, 4)


def test_shrinking_range_keeps_its_key_without_the_raw_id():
    assert (
        one(**WAITING, JobIDRaw=None, JobID="7_[4-9]").key
        == one(**WAITING, JobIDRaw=None, JobID="7_[8-9]").key
    )


def test_a_range_that_ran_is_a_job_for_each_task():
    notes = Notes()
    jobs = parse(table(*(ROW | {"JobID": label} for label in ("7_9", "7_[1-2]", "7_[4,8%1]"))), notes=notes)
    assert jobs == [JOB._replace(job_id=job_id) for job_id in ("7", "7_1", "7_2", "7_4", "7_8")]
    assert "once for each task" in notes.warnings[0]
    for label in ("7_[1-3,...]", "7_[1-3", "7_[1-999999999]"):
        with pytest.raises(InputError, match=r"not a whole list|past 100,000 tasks"):
            one(JobID=label)


@pytest.mark.parametrize(
    ("changes", "started"),
    [
        ({"Start": "None", "AllocTRES": ""}, False),
        ({"AllocTRES": ""}, False),
        ({"NodeList": "None assigned"}, False),
        ({"AllocTRES": None, "AllocCPUS": "0"}, False),
        ({"NodeList": "g01"}, True),
        ({}, True),
    ],
)
def test_cancelled_within_a_second_or_in_the_queue(changes, started):
    cancelled = {
        "Start": ROW["End"],
        "Elapsed": "00:00:00",
        "State": "CANCELLED by 5",
        "ReqTRES": "gres/gpu=1",
    }
    job = one(**cancelled | changes)
    assert (job.start, job.size.gpus) == ((JOB.end, 2) if started else (None, 1))
    assert (job.end, job.state) == (JOB.end, "CANCELLED")


def test_an_id_that_is_used_again_is_another_job():
    assert one().key != one(Submit="2026-01-02T07:00:00").key


def test_a_start_that_moves_while_nodes_boot_stays_one_record():
    booting = one(State="RUNNING", Start=ROW["Submit"], End="Unknown", Elapsed="00:09:00")
    assert merged([JOB, booting]) == merged([booting, JOB]) == [JOB]


def test_memory_in_any_unit_and_measures_of_gpus_count_nothing():
    tres = "cpu=8,gres/gpu=2,gres/gpumem=80G,gres/gpuutil=97,mem=1.50T,node=1"
    assert one(AllocTRES=tres, ReqMem="4000Mc") == one(ReqMem="4Gn") == JOB


def test_a_segment_that_repeats_the_start_of_a_resized_job_begins_at_the_resize():
    resize = "2026-03-02T08:30:00"
    first = ROW | {"End": resize, "Elapsed": "00:30:00", "State": "RESIZING"}
    jobs = parse(table(first, ROW | {"Submit": resize}, ROW | {"Submit": resize, "JobIDRaw": "8"}))
    assert [(job.start - JOB.start, job.elapsed) for job in jobs] == [(0, 1800), (1800, 5400), (0, 7200)]


def test_open_jobs():
    assert one(State="RUNNING", End="Unknown") == JOB._replace(state="RUNNING", end=None)
    assert one(State="RUNNING", End=None).end is None
    assert one(End="Unknown", Elapsed="90-00:00:00").end is None


def test_suspension_is_left_out_when_there_is_no_elapsed():
    job = one(Elapsed=None, Suspended="00:30:00")
    assert (job.elapsed, job.suspended) == (5400, 1800)


def test_far_begin_time_and_limits_that_are_none():
    job = one(**WAITING, Eligible="4294967294", Timelimit=None, TimelimitRaw="Partition_Limit")
    assert (job.eligible, job.timelimit) == (None, None)


@pytest.mark.parametrize(
    ("changes", "field", "value", "warning"),
    [
        ({"Submit": None}, "submit", JOB.start, "no Submit column"),
        ({"AllocTRES": None, "NCPUS": "4"}, "size", Size(cpus=4), "no GPUs are seen"),
        ({"AllocTRES": None, "ReqTRES": "gres/gpu=1"}, "size", Size(gpus=1), "ReqTRES"),
        ({"AllocTRES": "node=3", "ReqGRES": "gpu:2"}, "size", Size(gpus=6, nodes=3), "ReqGRES"),
        ({"Start": "None"}, "elapsed", 0, "counts no hours"),
        ({"State": "RUNNING"}, "end", JOB.end, "--truncate"),
        ({"Elapsed": "01:00:00"}, "elapsed", 3600, "--timezone"),
    ],
)
def test_what_is_assumed_is_said(changes, field, value, warning):
    notes = Notes()
    assert getattr(one(notes=notes, **changes), field) == value
    assert [warning in text for text in notes.warnings] == [True]


def test_warnings_are_bounded():
    notes = Notes()
    for index in range(500):
        notes.warn(f"file{index // 2}", "Odd.", index + 1)
    assert len(notes.warnings) == MAX_WARNINGS + 1
    assert notes.warnings[1] == "file1: Odd. First seen on line 3."


@given(st.integers(-7200, 7200), st.integers(1, 3 * 3600))
def test_runs_across_the_repeated_hour_keep_their_length(offset, seconds):
    zone, change = ZoneInfo("Europe/Berlin"), 1792890000  # the clocks go back from 03:00 to 02:00

    def local(moment):
        return datetime.fromtimestamp(moment, zone).strftime("%Y-%m-%dT%H:%M:%S")

    start = change + offset
    times = {"Submit": local(change - 7200), "Start": local(start), "End": local(start + seconds)}
    job = one("Europe/Berlin", Elapsed=None, ElapsedRaw=str(seconds), **times)
    undecidable = change <= start and start + seconds < change + 3600
    assert (job.start, job.end - job.start) == (start - 3600 * undecidable, seconds)
    assert job.submit == change - 7200


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("JobIDRaw", "1.01E+02"),
        ("JobID", "7_[-]"),
        ("Submit", "Unknown"),
        ("Submit", "03/02/2026 07:00"),
        ("Start", "46083"),
        ("Start", "1970-01-01T00:00:00"),
        ("End", "2026-02-30T00:00:00"),
        ("Elapsed", "7200"),
        ("Elapsed", "99999-00:00:00"),
        ("ElapsedRaw", "-5"),
        ("AllocTRES", "gres/gpu=two"),
        ("NCPUS", "nan"),
        ("Account", "a\x1b[0m"),
    ],
)
def test_bad_cell_is_named(column, value):
    waiting = WAITING if column == "JobID" else {}
    with pytest.raises(InputError) as caught:
        one(**waiting | {column: value})
    assert f"jobs.sacct, line 2, column {column}: {value!r} " in str(caught.value)


@pytest.mark.parametrize("column", ["Account", "Start", "AllocTRES"])
def test_missing_column_gives_the_command(column):
    with pytest.raises(InputError, match=f"(?s)lacks {column}.*sacct -a -X -D -P"):
        one(**{column: None})


def named(position, name, job_id="7"):
    cells = list((ROW | {"JobID": job_id, "JobIDRaw": job_id}).items())
    cells.insert(position, ("JobName", name))
    return dict(cells)


@given(st.integers(0, len(ROW)), st.text("ab7| \"'", max_size=30))
def test_pipes_in_a_name_anywhere(position, name):
    assert parse(table(named(position, name), named(position, "fit"))) == [JOB, JOB]


@given(st.integers(0, len(ROW)), st.text("ab7 \n", max_size=12))
def test_newlines_in_a_name_anywhere(position, name):
    rows = [named(position, "fit", "6"), named(position, name), named(position, "fit", "8")]
    assert parse(table(*rows)) == [JOB._replace(job_id=job_id) for job_id in "678"]


@given(st.integers(0, len(ROW)), st.text("a7|\n", max_size=30))
def test_pipes_and_newlines_give_the_right_jobs_or_a_refusal(position, name):
    try:
        jobs = parse(table(named(position, "fit", "6"), named(position, name), named(position, "fit", "8")))
    except InputError as error:
        assert "\n" in name
        assert "jobs.sacct, line" in str(error)
    else:
        assert jobs == [JOB._replace(job_id=job_id) for job_id in "678"]


@pytest.mark.parametrize("position", [0, 2, len(ROW)])
@pytest.mark.parametrize("kept", range(2, len(ROW)))
def test_row_cut_short_is_refused_not_joined_to_the_next(position, kept):
    header, line = table(named(position, "fit")).split("\n")
    cut = "|".join(line.split("|")[:kept])
    with pytest.raises(InputError, match="line 3"):
        parse("\n".join([header, line, cut, line]))
    notes = Notes()
    assert parse("\n".join([header, line, cut, line]), notes=notes) == [JOB, JOB]
    assert [(row.line, row.text) for row in notes.rejected] == [(3, cut)]


def test_end_of_a_row_is_not_taken_for_a_comment():
    with pytest.raises(InputError, match="line 3"):
        parse(table(named(len(ROW) - 1, "a|\n#")))


def test_two_free_text_columns():
    assert parse(table(named(2, "a|b") | {"SubmitLine": "x | y | z"})) == [JOB]
    with pytest.raises(InputError, match=r"line 2: there is a '\|' inside JobName or WorkDir"):
        parse(f"JobID|JobName|Account|WorkDir|Start|End|AllocTRES\n7|a|b|astro|/w|{T}|{T + 1}|cpu=1")


def test_surplus_cells_with_no_free_text():
    with pytest.raises(InputError, match="line 2: 11 columns where 10"):
        parse(f"{HEADER}\n{LINE}|x")


@pytest.mark.parametrize(
    ("tail", "warning"),
    [
        ("\nmore", "more of the JobName"),
        (LINE + "|x", "two rows"),
        ("\nsacct: error: lost", "may be missing"),
    ],
)
def test_lines_that_may_hide_a_job_are_reported(tail, warning):
    notes = Notes()
    assert parse(table(named(len(ROW), "fit")) + tail, notes=notes) == [JOB]
    assert warning in notes.warnings[0]


NAMES = st.text("abcxyz019_-é", min_size=1, max_size=6)


@given(
    st.data(), st.lists(st.tuples(NAMES, NAMES, *[st.integers(1, 10**6)] * 3, st.integers(0, 64)), min_size=1)
)
def test_round_trip_in_any_column_order(data, drawn):
    jobs, rows = [], []
    for index, (account, user, at, wait, ran, gpus) in enumerate(drawn):
        submit, start, end = T + at, T + at + wait, T + at + wait + ran
        job = Job(
            "c", str(index), submit, account, user, "p", "q", submit + 1, start, end, ran, 0, 60, "FAILED"
        )
        jobs.append(job._replace(size=Size(gpus=gpus, cpus=1), reservation="r"))
        rows.append(
            {
                "Cluster": "c",
                "JobIDRaw": index,
                "Account": account,
                "User": user,
                "Partition": "p",
                "QOS": "q",
            }
            | {"Submit": submit, "Eligible": submit + 1, "Start": start, "End": end, "ElapsedRaw": ran}
            | {
                "TimelimitRaw": 1,
                "State": "FAILED",
                "AllocTRES": f"cpu=1,gres/gpu={gpus}",
                "Reservation": "r",
            }
        )
    order = data.draw(st.permutations(list(rows[0])))
    assert parse(table(*({name: str(row[name]) for name in order} for row in rows))) == jobs
