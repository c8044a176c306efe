"""`import` on SQLite and on a real PostgreSQL."""

import signal
import subprocess
import sys
from contextlib import suppress

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from fairsteer.store.jobs import JobStore
from fairsteer.store.tables import metadata
from support import cli
from support.formats import pbs_line
from support.stores import rows, settled

HEADER = "job_id,user,account,submit,runtime,timelimit,gpus\n"


TRACE = HEADER + '1,u,"a\'; DROP TABLE jobs; --",2026-01-05T00:00Z,3600,7200,2\n'


def test_import_makes_the_store_and_keeps_text_as_text(url, tmp_path):
    (tmp_path / "t.csv").write_text(TRACE)
    assert "no store is there yet" in cli.refusal("usage", "--store", url)
    assert [cli.data("import", tmp_path / "t.csv", "--store", url)["changed"] for _ in range(2)] == [1, 0]
    assert cli.data("usage", "--store", url)["rows"] == [
        {"name": "a'; drop table jobs; --", "jobs": 1, "hours": 2.0}
    ]


def with_a_bad_row(folder):
    good = "".join(f"{n},u,a,2026-01-05T00:00Z,60,60,1\n" for n in range(2, 70_000))
    (folder / "t.csv").write_text(f"{TRACE}{good}x,u,a,2026-01-05T00:00Z,long,60,1\n")
    return folder / "t.csv"


def test_a_strict_import_with_a_bad_row_stores_nothing(url, database, tmp_path):
    assert "line 70001" in cli.refusal("import", with_a_bad_row(tmp_path), "--store", url, "--strict")
    for table in ("jobs", "job_days", "clusters", "imports"):
        assert rows(database, f"SELECT count(*) FROM {table}") == [(0,)]


def test_a_rejected_row_is_kept_once_with_its_line(url, database, tmp_path):
    path = with_a_bad_row(tmp_path)
    assert [cli.data("import", path, "--store", url)["new"] for _ in range(2)] == [69_999, 0]
    (kept,) = cli.data("rejected", "--store", url)["rejected"]
    assert (kept["source"], kept["line"]) == (str(path), 70_001)
    assert kept["text"] == "x,u,a,2026-01-05T00:00Z,long,60,1"
    assert "runtime" in kept["problem"] and "'long'" in kept["problem"]


DUMP = {
    "Cluster": "heron",
    "JobIDRaw": "10{n}",
    "JobID": "7_{n}",
    "Account": "a",
    "Submit": "2026-03-02T08:00:00",
    "Start": "2026-03-02T08:00:00",
    "End": "2026-03-02T09:0{n}:00",
    "AllocTRES": "gres/gpu=1",
}


def dump(path, without="", tasks=range(8)):
    cells = {name: cell for name, cell in DUMP.items() if name != without}
    path.write_text(
        "|".join(cells) + "\n" + "".join("|".join(cells.values()).format(n=n) + "\n" for n in tasks)
    )
    return path


@pytest.mark.parametrize(
    ("first", "second", "options", "fix"),
    [
        ("", "Cluster", (), "--cluster heron"),
        ("Cluster", "", (), "new store"),
        ("", "JobIDRaw", (), "JobIDRaw"),
        ("JobIDRaw", "", (), "JobIDRaw"),
        ("", "", ("--timezone", "Asia/Kolkata"), "--timezone"),
    ],
)
def test_jobs_that_would_count_twice_are_refused(url, tmp_path, first, second, options, fix):
    cli.text("import", dump(tmp_path / "one", first), "--store", url)
    again = ("import", dump(tmp_path / "two", second), "--store", url, *options)
    assert fix in cli.refusal(*again)
    assert cli.data("usage", "--store", url)["jobs"] == 8
    assert cli.data(*again, "--force")["new"] == 8


def test_dumps_that_merely_overlap_are_not_refused(url, tmp_path):
    cli.text("import", dump(tmp_path / "one", "Cluster", range(6)), "--store", url, "--cluster", "heron")
    assert cli.data("import", dump(tmp_path / "two"), "--store", url)["new"] == 2


def heed_ctrl_c():
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_a_pipe_that_stalls_does_not_lock_the_store_and_ctrl_c_ends_the_import(url, database):
    command = [sys.executable, "-m", "fairsteer", "import", "-", "--store", url]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, preexec_fn=heed_ctrl_c
    ) as process:
        lines = "".join(f"{n},u,a,2026-01-05T00:00Z,60,60,1\n" for n in range(600_000))
        process.stdin.write((HEADER + lines).encode())  # More than it reads at once, so it has begun.
        assert JobStore(database, "").save([settled(1)]) == 1
        for _ in range(4):  # Python can miss a signal that comes just before a read.
            process.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                process.wait(20)
        assert (process.poll(), b"Fatal" in process.communicate(timeout=20)[1]) == (130, False)
    assert rows(database, "SELECT count(*) FROM jobs") == [(1,)]


def test_a_file_that_is_no_database_is_left_alone(tmp_path):
    (tmp_path / "t.csv").write_text(TRACE)
    result = cli.run("import", tmp_path / "t.csv", "--store", tmp_path / "t.csv")
    assert (result.code, (tmp_path / "t.csv").read_text()) == (1, TRACE)
    assert "not a database" in result.err


def test_a_first_import_of_mixed_formats_ends_with_every_index_in_place(url, database, tmp_path):
    (tmp_path / "20260302").write_text(pbs_line("E", 3, start=1))
    assert (
        cli.data("import", with_a_bad_row(tmp_path), tmp_path / "20260302", "--store", url)["new"] == 70_000
    )
    with database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
