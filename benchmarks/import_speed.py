"""Times `fairsteer import` on a generated dump, beside slurm2sql and a bare COPY. Each is a whole command.

.venv/bin/python benchmarks/import_speed.py [--peer PATH_TO_SLURM2SQL] [ROWS ...]
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from unittest import mock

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


def show(name, rows, runs):
    """Returns the median time."""
    seconds, memory = zip(*runs, strict=True)
    middle, spread = statistics.median(seconds), f"{min(seconds):.1f} to {max(seconds):.1f}"
    peak = f", peak {max(memory):,.0f} MB" if max(memory) else ""
    print(f"{rows:>11,} {name:<30}{middle:7.1f} s ({spread}), {rows / middle:,.0f} rows/s{peak}", flush=True)
    return middle


def imported(rows, dump, url, env=()):
    run = timed(sys.executable, "-m", "fairsteer", "import", dump, "--store", url, env=env)
    with (
        mock.patch.dict(os.environ, env),
        closing(Database.open(url)) as store,
        store.reading() as connection,
    ):
        assert connection.exec_driver_sql("SELECT count(*) FROM jobs").scalar() == rows
    return run


def into_sqlite(folder, rows, runs, peer):
    def once(keep=False):
        for old in () if keep else folder.glob("store.db*"):
            old.unlink()
        return imported(rows, folder / "dump", f"sqlite:///{folder}/store.db")

    ours = [once() for _ in range(runs - runs // 2)]
    if peer:
        # slurm2sql takes a file only as CSV, so it gets the same cells with commas between them.
        with (folder / "dump.csv").open("wb") as file:
            for block in blocks(rows):
                csv.write_csv(pa.table(block), file, csv.WriteOptions(include_header=not file.tell()))
        theirs = show(
            "slurm2sql", rows, [timed(peer, folder / "peer.db", "--csv-input", folder / "dump.csv")]
        )
    seconds = show("fairsteer, SQLite", rows, ours + [once() for _ in range(runs // 2)])
    if peer:
        print(f"  {theirs / seconds:.1f} times as fast")
        show("the same file again", rows, [once(keep=True)])


def into_postgres(folder, rows, runs):
    server, ours, copies = Postgres.up(folder / "postgres"), [], []
    try:
        for _ in range(runs):
            server.create_database("store")
            url = server.url("store")
            unsaid = url.replace(f":{server.password}@", "@")
            ours.append(imported(rows, folder / "dump", unsaid, {"PGPASSWORD": server.password}))
            copies.append(list(bare_copies(folder, url)))
            server.drop_database("store")
    finally:
        server.down()
    seconds = show("fairsteer, PostgreSQL", rows, ours)
    for name, times in zip(
        ("COPY, with no key or index", "COPY, into the store's table"), zip(*copies, strict=True), strict=True
    ):
        print(f"  {seconds / show(name, rows, [(each, 0) for each in times]):.1f} times as long")


def bare_copies(folder, url):
    """Of the rows just stored, from a file."""
    with psycopg.connect(url.replace("+psycopg", ""), autocommit=True) as connection:
        with (folder / "parsed").open("wb") as file, connection.cursor().copy("COPY jobs TO STDOUT") as out:
            file.writelines(out)
        connection.execute("CREATE TABLE bare (LIKE jobs)")
        for statement in ("COPY bare FROM STDIN", "COPY jobs FROM STDIN"):
            connection.execute("TRUNCATE bare, jobs; CHECKPOINT")
            os.sync()
            began = time.monotonic()
            with (folder / "parsed").open("rb") as file, connection.cursor().copy(statement) as to:
                shutil.copyfileobj(file, to, 1 << 20)
            yield time.monotonic() - began


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", type=int, default=[1_000_000, 3_000_000, 10_000_000])
    parser.add_argument("--peer", default=shutil.which("slurm2sql"), help="run on the first size only")
    parser.add_argument("--runs", type=int, default=5, help="of the first size; the median counts")
    options = parser.parse_args()
    for size in options.rows:
        with tempfile.TemporaryDirectory() as name:
            place = Path(name)
            centre.write_dump(place / "dump", blocks(size))
            first = size == options.rows[0]
            into_sqlite(place, size, options.runs if first else 1, options.peer if first else None)
            into_postgres(place, size, options.runs if first else 1)
