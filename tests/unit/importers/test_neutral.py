import csv
import io
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairsteer.errors import InputError
from fairsteer.importers.notes import Notes
from fairsteer.model.jobs import Job, Size
from support.dumps import read_dump

T = 1772434800
ROW = {"job_id": "7", "user": "ann", "account": "Astro", "submit": "2026-03-02T07:00:00Z"}
ROW |= {"runtime": "7200", "timelimit": "86400", "gpus": "2"}
JOB = Job("", "7", T, "astro", "ann", "", "", T, T, T + 7200, 7200, timelimit=86400, size=Size(gpus=2))
HEADER, LINE = ",".join(ROW), ",".join(ROW.values())


def read(text, notes=None):
    return read_dump(text, notes, name="trace.csv")


def table(*rows, delimiter=","):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter).writerows([rows[0], *(row.values() for row in rows)])
    return out.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER}\n{LINE}",
        f"\ufeff{HEADER}\r\n{LINE}\r\n",
        f"sep=;\n{HEADER}\n{LINE}".replace(",", ";"),
        f"{HEADER}\n{LINE}".replace(",", "\t"),
        f"{HEADER}\n{LINE}".replace(",", "|"),
        f"{HEADER}\n{LINE}".replace(",", " , "),
        f"job_id,user,vc,submit_time,duration,timelimit,gpu_num\n{LINE}",
        f"{HEADER},start_time,duration\n{LINE},never,5",
        f"Job ID,User,Account,Submit,Run time,Time limit,GPUs\n{LINE}",
        f"Jobs,,,,,,\nExported 2026-03-02,,,,,,\n,,,,,,\n{HEADER}\n\n,,,,,,\n{LINE}\n# end\n",
        f"$ cat trace.csv\n{HEADER}\n{HEADER}\n{LINE}",
        f"{HEADER},,\n{LINE}\n",
        f"{HEADER}\n{LINE},,\n",
        f",{HEADER}\n0,{LINE}\n",
        table(ROW | {"name": 'a,"b"\nc', "memory": "64G"}),
    ],
)
def test_ways_to_save_a_table(text):
    assert read(text) == [JOB]


@pytest.mark.parametrize(
    ("column", "value"),
    [
        *(("runtime", v) for v in ("7200.0", "7200,00", "7,200.0", "7.200,0", "7 200", "7.2E+03", "2:00:00")),
        *(("submit", v) for v in (str(T), f"{T}.0", "2026-03-02 07:00", "2026-03-02T08:00:00.250+0100")),
        *(("submit", v) for v in ("2026/3/2 7:00:00", "02.03.2026 07:00", "2 Mar 2026 07:00:00 UTC")),
        ("job_id", "7.0"),
    ],
)
def test_ways_to_spell_a_value(column, value):
    assert read(table(ROW | {column: value})) == [JOB]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"start": str(T + 60)}, {"start": T + 60, "end": T + 7260}),
        ({"start": ""}, {"start": None, "end": None, "elapsed": 0, "runtime": 7200}),
        ({"start": "", "end": str(T + 5)}, {"start": None, "end": T + 5, "elapsed": 0, "runtime": 7200}),
        (
            {"start": "", "runtime": "", "eligible": ""},
            {"start": None, "end": None, "elapsed": 0, "eligible": None},
        ),
        ({"end": str(T + 9000)}, {"end": T + 9000}),
        ({"end": str(T + 7200), "runtime": ""}, {}),
        ({"end": "", "state": "running"}, {"end": None, "state": "RUNNING"}),
        ({"runtime": "0.5"}, {"elapsed": 0.5, "end": T + 1}),
        ({"timelimit": ""}, {"timelimit": None}),
        ({"cpus": "8", "nodes": "", "billing": "9"}, {"size": Size(gpus=2, cpus=8, billing=9)}),
        ({"project": "P", "group": "G"}, {"project": "p", "group": "g"}),
        ({"cluster": "C", "qos": "q", "partition": "p"}, {"cluster": "c", "qos": "q", "partition": "p"}),
    ],
)
def test_optional_columns(changes, expected):
    assert read(table(ROW | changes)) == [JOB._replace(**expected)]


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        *(("gpus", value, "is not a number") for value in ("-1", "NaN", "inf", "1e999", "1_0", "")),
        *(("submit", value, "from 1980 to 2099") for value in ("46083.29", "0001-01-01", f"{T}000")),
        ("submit", "01/02/2026", "could have the day or the month first"),
        ("submit", "", "needs its submit time"),
        ("runtime", "7,200", "decimal mark or a thousands mark"),
        ("runtime", "02:00", "is not a number"),
        ("runtime", "", "is not a run time"),
        ("end", str(T - 1), "before the start"),
        ("job_id", "", "is empty"),
        ("job_id", "1.23457E+11", "rounded by a spreadsheet"),
    ],
)
def test_bad_cell_is_named(column, value, message):
    with pytest.raises(InputError, match=message) as caught:
        read("A title\n" + table(ROW | {column: value}))
    assert f"trace.csv, line 3, column {column}: {value!r} " in str(caught.value)


def test_three_decimals_are_plain_only_between_commas():
    assert read(table(ROW | {"runtime": "7.200"}))[0].elapsed == 7.2
    assert read(table(ROW | {"gpus": "0,125"}, delimiter=";"))[0].size.gpus == 0.125
    with pytest.raises(InputError, match="decimal mark or a thousands mark"):
        read(table(ROW | {"runtime": "7.200"}, delimiter=";"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{HEADER}\n{LINE},5", "line 2: 8 columns where the header has 7"),
        (f"{HEADER}\n{LINE}\n8,ann", "line 3: 2 columns"),
        (f'{HEADER},name\n{LINE},"open\n{LINE},x', "line 2: the row is not valid CSV"),
        (f"{HEADER},GPUs\n{LINE},3", "'GPUs' twice"),
        (f"{HEADER.replace('gpus', 'cards')}\n{LINE}", "line 1: the header lacks gpus"),
        (f"{LINE}\n{HEADER}\n{LINE}", "line 1: .* looks like a job"),
    ],
)
def test_bad_table(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_rows_between_two_stray_quotes_are_reported():
    notes = Notes()
    assert read(f'{HEADER},name\n{LINE},"a\n{LINE},b"\n', notes) == [JOB]
    assert "stray quote" in notes.warnings[0]


@pytest.mark.parametrize("bad", [f'{LINE},"open', f"{LINE},a,b", "8,ann", f'x{LINE[1:-1]}two,"a'])
def test_a_bad_row_is_set_aside_and_swallows_nothing(bad):
    notes = Notes()
    assert read(f'{HEADER},name\n{LINE},"a\nb"\n{bad}\n{LINE},x\n{LINE},"y"\n', notes) == [JOB] * 3
    assert [(row.line, row.text) for row in notes.rejected] == [(4, bad)]
    assert (notes.rows, list(notes.formats.values())) == (3, ["neutral CSV"])


def test_a_last_number_cut_short():
    with pytest.raises(InputError, match="line 32, column gpus: '2' seems cut short"):
        read(HEADER + f"\n{LINE}4" * 30 + f"\n{LINE}")
    notes = Notes()
    assert len(read(f"{HEADER}\n{LINE}4\n{LINE}", notes)) == 2
    assert "Check that its gpus is whole" in notes.warnings[0]


NAMES = st.text("abé,;\"|'", min_size=1, max_size=6)


@given(
    st.sampled_from(",;\t|"),
    st.lists(st.tuples(NAMES, st.integers(0, 10**8), st.integers(0, 10**6), st.integers(0, 512)), min_size=1),
)
def test_round_trip(delimiter, drawn):
    rows, jobs = [], []
    for account, at, ran, quarters in drawn:
        submit = datetime.fromtimestamp(T + at, UTC).isoformat()
        rows.append(ROW | {"account": account, "submit": submit, "runtime": ran, "gpus": quarters / 4})
        times = {"submit": T + at, "eligible": T + at, "start": T + at, "end": T + at + ran}
        jobs.append(JOB._replace(account=account, elapsed=ran, size=Size(gpus=quarters / 4), **times))
    assert read(table(*rows, delimiter=delimiter)) == jobs
