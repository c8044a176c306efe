"""Times `fairsteer import` on a generated dump, beside slurm2sql and a bare COPY. Each is a whole command.

.venv/bin/python benchmarks/import_speed.py [--peer PATH_TO_SLURM2SQL] [ROWS ...]
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import centre
import psycopg
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from fairsteer.store.database import Database
from fairsteer.testbed.postgres import Postgres

START, END = 1_767_225_600, 1_767_225_600 + 365 * 86400
HOUR = 3600


def timed(*argv, env=()):
    """Seconds on the clock, and the peak memory in MB, of a command that is started from a small process."""
    measure = (
        "import resource, subprocess, sys, time; began = time.monotonic();"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(time.monotonic() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"
    )
    os.sync()
    command = [sys.executable, "-c", measure, *map(str, argv)]
    said = subprocess.run(
        command, env=os.environ | dict(env), check=True, stdout=subprocess.PIPE, timeout=HOUR
    )
    return tuple(map(float, said.stdout.split()))


def blocks(rows):
    """With sacct's default forms of times and durations, which both programs read."""
    for jobs in centre.finished(rows, START, END):
        cells = centre.columns(jobs, END, local=True)
        for name, unit in (("Elapsed", 1), ("Timelimit", 60)):
            seconds = pc.cast(cells.pop(f"{name}Raw"), pa.int64()).to_numpy() * unit
            parts = (seconds % 86400 // 3600, seconds // 60 % 60, seconds % 60)
            hours, minutes, rest = (pc.utf8_lpad(centre.text(part), 2, "0") for part in parts)
            days = pc.if_else(seconds >= 86400, centre.text(seconds // 86400, "-"), "")
            cells[name] = centre.text(days, hours, ":", minutes, ":", rest)
        yield cells | {
            "JobName": centre.text("run-", jobs["id"] % 977),
            "ExitCode": centre.text(jobs["id"] * 0, ":0"),
        }


def show(name, rows, seconds, memory=None):
    peak = f"  peak {memory:,.0f} MB" if memory else ""
    print(f"{rows:>12,} rows  {name:<34}{seconds:8.1f} s {rows / seconds:>9,.0f} rows/s{peak}", flush=True)
    return seconds


def ours(name, rows, dump, url, env=()):
    seconds, memory = timed(sys.executable, "-m", "fairsteer", "import", dump, "--store", url, env=env)
    return show(name, rows, seconds, memory)


def count(url):
    with closing(Database.open(url)) as database, database.reading() as connection:
        return connection.exec_driver_sql("SELECT count(*) FROM jobs").scalar()


def into_sqlite(folder, rows, dump, peer):
    url = f"sqlite:///{folder}/store.db"
    seconds = ours("fairsteer, SQLite", rows, dump, url)
    assert count(url) == rows
    if peer:
        ours("  the same file again", rows, dump, url)
        # slurm2sql takes a file only as CSV, so it gets the same cells with commas between them.
        with (folder / "dump.csv").open("wb") as file:
            for block in blocks(rows):
                csv.write_csv(pa.table(block), file, csv.WriteOptions(include_header=not file.tell()))
        theirs = show("slurm2sql", rows, *timed(peer, folder / "peer.db", "--csv-input", folder / "dump.csv"))
        print(f"  fairsteer is {theirs / seconds:.1f} times as fast")


def into_postgres(folder, rows, dump):
    server = Postgres.up(folder / "postgres")
    try:
        server.create_database("store")
        url = server.url("store")
        unsaid = url.replace(f":{server.password}@", "@")
        seconds = ours("fairsteer, PostgreSQL", rows, dump, unsaid, {"PGPASSWORD": server.password})
        assert count(url) == rows
        with psycopg.connect(url.replace("+psycopg", ""), autocommit=True) as connection:
            with (
                (folder / "parsed").open("wb") as file,
                connection.cursor().copy("COPY jobs TO STDOUT") as out,
            ):
                file.writelines(out)
            connection.execute("CREATE TABLE bare (LIKE jobs); DROP TABLE jobs; CHECKPOINT")
            began = time.monotonic()
            with (
                (folder / "parsed").open("rb") as file,
                connection.cursor().copy("COPY bare FROM STDIN") as to,
            ):
                shutil.copyfileobj(file, to, 1 << 20)
            bare = show("COPY of parsed rows, no index", rows, time.monotonic() - began)
        print(f"  fairsteer takes {seconds / bare:.1f} times as long")
    finally:
        server.down()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", type=int, default=[1_000_000, 3_000_000, 10_000_000])
    parser.add_argument("--peer", default=shutil.which("slurm2sql"), help="run on the first size only")
    options = parser.parse_args()
    for size in options.rows:
        with tempfile.TemporaryDirectory() as name:
            place = Path(name)
            centre.write_dump(place / "dump", blocks(size))
            into_sqlite(place, size, place / "dump", options.peer if size == options.rows[0] else None)
            into_postgres(place, size, place / "dump")
