"""Times a year's `fairsteer report` over imported jobs, as a whole command. The import knows no policy.

.venv/bin/python benchmarks/report_speed.py [--postgres] [--period quarter] [ROWS ...]
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path
from unittest import mock

import centre
from import_speed import blocks, imported, timed

from fairsteer.store.database import Database
from fairsteer.testbed.postgres import Postgres

_POLICY = "timezone: America/Chicago\nperiod: {}\ndomains:\n" + "".join(
    f"  d{number:02}: {{{{share: {1 + number % 5}, accounts: [d{number:02}-*]}}}}\n"
    for number in range(centre.DOMAINS)
)
_HOURS = "SELECT sum(gpus * elapsed) / 3600 FROM jobs"


def store_of(rows, folder, server):
    dump = folder / "dump"
    centre.write_dump(dump, blocks(rows))
    url = f"sqlite:///{folder}/{rows}.db"
    if server:
        server.create_database(f"store{rows}")
        url = server.url(f"store{rows}").replace(f":{server.password}@", "@")
    imported(rows, dump, url)
    dump.unlink()
    return url


def check(url, report):
    """The report's hours are those that the database itself adds up."""
    summary = json.loads(report.read_text())["summary"]
    with closing(Database.open(url)) as store, store.reading() as connection:
        hours = connection.exec_driver_sql(_HOURS).scalar()
    assert abs(summary["delivered_hours"] / hours - 1) < 1e-9, (summary["delivered_hours"], hours)


def compare(stores, folder, period, formats, runs):
    """The sizes take turns, so that a busy machine slows them alike."""
    (policy := folder / "policy.yaml").write_text(_POLICY.format(period))
    for ending in formats:
        output, times = folder / f"report.{ending}", {rows: [] for rows in stores}
        for turn in range(runs):
            for rows, url in stores.items():
                command = ["report", "--store", url, "--policy", policy, "--output", output]
                times[rows].append(timed(sys.executable, "-m", "fairsteer", *command))
                if ending == "json" and not turn:
                    check(url, output)
        medians = {rows: statistics.median(seconds for seconds, _ in each) for rows, each in times.items()}
        said = ", ".join(f"{seconds:.1f} s over {rows:,}" for rows, seconds in medians.items())
        ratio, peak = medians[max(stores)] / medians[min(stores)], max(mb for _, mb in times[max(stores)])
        print(f"{period:<8}{ending:<5}{said}: {ratio:.2f} times as long, peak {peak:,.0f} MB", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", type=int, default=[1_000_000, 10_000_000])
    parser.add_argument("--postgres", action="store_true")
    parser.add_argument("--period", action="append", help="the policy's; may repeat (default: quarter)")
    parser.add_argument("--format", action="append", help="may repeat (default: json, html, xlsx and pdf)")
    parser.add_argument("--runs", type=int, default=3, help="the median counts")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        place, postgres = Path(name), None
        if options.postgres:
            postgres = Postgres.up(place / "postgres")
            stack.callback(postgres.down)
            stack.enter_context(mock.patch.dict(os.environ, PGPASSWORD=postgres.password))
        urls = {size: store_of(size, place, postgres) for size in options.rows}
        for length in options.period or ["quarter"]:
            compare(urls, place, length, options.format or ["json", "html", "xlsx", "pdf"], options.runs)
