"""The shapes in which a dump arrives: delimiters, widths, folders and archives, whole or damaged."""

import gzip
import io
import shutil
import sys
from pathlib import Path

import openpyxl
import pytest

from fairsteer.errors import InputError
from fairsteer.importers.files import read_tables
from fairsteer.importers.header import SACCT_COMMAND
from fairsteer.importers.notes import Notes, Reading
from support.dumps import read_dump, read_path

NAMES = ["JobID", "JobName", "Account", "Submit", "Start", "Elapsed", "State", "ReqTRES", "AllocTRES"]
TRES = "billing=8,cpu=8,gres/gpu=16,node=2"
ROWS = [
    ["7", "fit", "física", "2026-03-02T07:00:00", "2026-03-02T08:00:00", "02:00:00", "TIMEOUT", TRES, TRES],
    ["8", "lr=0.1", "bio", "2026-03-02T07:00:00", "Unknown", "00:00:00", "PENDING", "cpu=1,node=1", ""],
    ["9", "é", "bio", "2026-03-02T07:00:00", "2026-03-02T08:00:00", "01:00:00", "OUT_OF_MEMORY", TRES, TRES],
]


def joined(rows, delimiter="|", end=""):
    return "".join(delimiter.join(row) + end + "\n" for row in rows)


def fixed(rows, **widths):
    """As sacct prints without -P, counting in bytes."""
    sizes = [widths.get(name, 40 if "TRES" in name else 19) for name in NAMES]
    lines = [[name[:size] for name, size in zip(NAMES, sizes, strict=True)], ["-" * size for size in sizes]]
    cells = ([(cell.encode(), size) for cell, size in zip(row, sizes, strict=True)] for row in lines + rows)
    return b"".join(
        b"".join(
            (cell[: size - 1] + b"+" if len(cell) > size else cell.rjust(size)) + b" " for cell, size in row
        )
        + b"\n"
        for row in cells
    )


DUMP = joined([NAMES, *ROWS])


@pytest.fixture(scope="module")
def jobs():
    jobs = read_dump(DUMP)
    assert [(job.account, job.size.gpus, job.elapsed) for job in jobs] == [
        *(("física", 16, 7200), ("bio", 0, 0), ("bio", 16, 3600))
    ]
    return jobs


@pytest.mark.parametrize("copies", [1, 60])
@pytest.mark.parametrize("closed", [False, True])
@pytest.mark.parametrize("delimiter", ["|", "\t", ";", ",", "||", "^|^", "~", "@@@", "<SEP>", "§", "\x1f"])
def test_any_delimiter_with_or_without_a_header(jobs, delimiter, closed, copies):
    header, body = (joined(rows, delimiter, delimiter * closed) for rows in ([NAMES], ROWS * copies))
    assert read_dump(header + body) == jobs * copies
    assert read_dump(body, columns=",".join(NAMES), delimiter=delimiter) == jobs * copies


@pytest.mark.parametrize("delimiter", ["|", "\t", ";", ",", "^|^"])
def test_columns_as_they_were_given_to_sacct(jobs, delimiter):
    columns = "--format=jobid%20,jobn%-30,ACC,sub,start,ela,state,reqt%100,alloct"
    assert read_dump("$ sacct -n -S 2026-03-01\n" + joined(ROWS, delimiter), columns=columns) == jobs
    assert read_dump(DUMP, columns="JobID,User") == jobs


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "no header comes before it.*--columns"),
        ({"columns": "ALL"}, "depends on the release"),
        ({"columns": "JobID,7%"}, "'7%' is not the name of a column"),
        ({"columns": ",".join(NAMES * 2)}, "does not have the 18 cells"),
        ({"columns": ",".join(NAMES).replace("Account", "User")}, "(?s)--columns lacks Account.*sacct -a"),
        ({"columns": ",".join(reversed(NAMES))}, "line 1, column JobID: .* No row of the file can be read"),
        ({"delimiter": ""}, "cannot be a delimiter"),
    ],
)
def test_wrong_options(options, message):
    with pytest.raises(InputError, match=message):
        read_dump(joined(ROWS), Notes(), **options)


def test_commas_in_other_cells():
    header = "JobID,Partition,Account,Start,Elapsed,AllocTRES,NodeList,JobName\n"
    (job,) = read_dump(header + "7,gpu,astro,1772434800,01:00:00,cpu=2,gres/gpu=4,g[1,3],a,b=c\n")
    assert (job.account, job.size.gpus) == ("astro", 4)
    with pytest.raises(InputError, match=r"line 2: there is a ',' inside .* with -P"):
        read_dump(
            "JobID,Account,Start,Elapsed,AllocTRES,ReqTRES\n7,a,1772434800,01:00:00,cpu=2,gres/gpu=4,node=1\n"
        )


def test_fixed_width(jobs):
    step = ["7.extern", *ROWS[0][1:-1], TRES * 2]
    text = fixed([ROWS[0], step, *ROWS[1:]], JobID=6, JobName=4, State=10, Account=7, Elapsed=8)
    notes = Notes(strict=True)
    assert read_dump(b"$ sacct\n" + text + text, notes) == jobs * 2
    assert (notes.skipped, list(notes.formats.values())) == ({"job step": 2}, ["sacct, fixed width"])
    assert read_dump(text.replace(b" \n", b"\n")) == jobs


@pytest.mark.parametrize(("column", "line"), [("Account", 3), ("AllocTRES", 3), ("ReqTRES", 4), ("Start", 3)])
def test_a_value_that_sacct_cut_refuses_the_file(column, line):
    with pytest.raises(InputError, match=f"line {line}, column {column}: sacct cut") as caught:
        read_dump(fixed(ROWS, **{column: 6}), Notes())
    assert SACCT_COMMAND in str(caught.value)


def test_bad_rows_are_kept_with_their_lines(jobs):
    notes, bad = Notes(), joined([ROWS[0]]).replace("02:00:00", "soon")
    assert read_dump(f"Title\n{DUMP}{bad}7|x\n{joined(ROWS)}", notes) == jobs * 2
    assert [(row.line, row.text) for row in notes.rejected] == [(6, bad.strip()), (7, "7|x")]
    assert (notes.rows, notes.rejected[0].problem[:22]) == (6, "column Elapsed: 'soon'")


@pytest.mark.parametrize(
    ("sound", "bad", "fails"), [(0, 1, True), (1, 18, False), (10, 10, False), (9, 11, True)]
)
def test_a_file_that_is_mostly_bad_is_refused(sound, bad, fails):
    text = joined([NAMES, *[["x", *ROWS[0][1:]]] * bad, *[ROWS[0]] * sound])
    if fails:
        with pytest.raises(InputError, match="line 2, column JobID: 'x'"):
            read_dump(text, Notes())
    else:
        assert len(read_dump(text, Notes())) == sound


@pytest.mark.parametrize(
    "whole",
    [DUMP.encode(), joined([NAMES, *ROWS], "|", "|").encode(), fixed(ROWS)],
    ids=["-P", "-p", "fixed"],
)
def test_a_file_cut_anywhere_in_its_last_line_gives_no_smaller_job(jobs, whole):
    for size in range(whole.rindex(b"\n", 0, -1) + 1, len(whole) + 1):
        notes = Notes()
        found = read_dump(whole[:size], notes)
        assert found in (jobs, jobs[:2]), whole[:size]
        assert found == jobs or notes.rejected or whole[:size].endswith((b"\n", b" ")), whole[:size]


@pytest.mark.parametrize("encoding", ["latin_1", "utf_16_le", "utf_16", "utf_8_sig"])
def test_encodings_in_a_long_file(jobs, encoding):
    text = joined([NAMES, *[ROWS[1]] * 15_000, *ROWS]).replace("\n", "\r\n")
    assert read_dump(text.encode(encoding)) == [jobs[1]] * 15_000 + jobs


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "dumps"
    for name, content in {
        "b/2.gz": gzip.compress(joined([NAMES, ROWS[1]]).encode()),
        "b/3": joined([NAMES]).encode(),
        "a": joined([NAMES, ROWS[0]]).encode(),
        "c": joined([NAMES, ROWS[2]]).encode(),
        ".hidden/old": DUMP.encode(),
        "empty": b"",
        "settings.json": b'{"meta": {"colour": "red"}}',
        "visits.csv": b"who,from,where,why,when\nann,a,b,c,2026-03-02\n",
        "README": b"Dumps of 2026",
        "plot.png": b"\x89PNG\0\0\0",
        "map.csv": b"account,user,domain\nbio,ann,life\n",
    }.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def test_a_folder_is_read_in_name_order_as_one_table(jobs, folder):
    (folder / "b" / "loop").symlink_to(folder)
    reading = Reading()
    assert list(read_tables([folder], reading)) == [jobs]
    (warning,) = reading.notes.warnings
    assert "Passed over 5 files" in warning
    assert "plot.png" in warning


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
def test_archives(jobs, folder, kind, monkeypatch):
    archive = Path(shutil.make_archive(folder.parent / "all", kind, folder))
    data = archive.read_bytes()
    assert sorted(read_path(archive)) == jobs
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert sorted(read_path(Path("-"))) == jobs
    with pytest.raises(InputError, match="damaged or cut short"):
        read_dump(data[: data.index(b"JobID") + 120 if kind == "tar" else len(data) // 2])


def test_a_folder_without_accounting_or_with_a_faulty_file(folder):
    (folder / "d").write_text("JobID|Account\n7|a\n")
    with pytest.raises(InputError, match="d, line 1: the header lacks Start"):
        read_path(folder)
    shutil.rmtree(folder / "b")
    for name in "acd":
        (folder / name).unlink()
    with pytest.raises(InputError, match=r"holds no accounting file, only .*README"):
        read_path(folder)


@pytest.mark.parametrize(
    "rows", [[NAMES, *ROWS], [[line] for line in DUMP.splitlines()]], ids=["cells", "pasted"]
)
def test_a_dump_in_a_workbook(jobs, tmp_path, rows):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("March")
    for row in [["GPU jobs"], [], *rows, ["x" + rows[1][0], *rows[1][1:]]]:
        sheet.append([int(cell) if cell.isdigit() else cell for cell in row])
    book.save(tmp_path / "jobs.xlsx")
    notes = Notes()
    assert read_path(tmp_path / "jobs.xlsx", notes) == jobs
    assert [row.line for row in notes.rejected] == [7]
