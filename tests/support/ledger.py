"""Small policies and traces, written as files, for tests of policies and reports."""

import csv
from datetime import UTC, datetime, timedelta
from textwrap import dedent

from fairsteer.policy.load import load_policy

MONDAY = datetime(2026, 1, 5, tzinfo=UTC)
TWO = """\
period: week
domains:
  a: {share: 1, accounts: [a]}
  b: {share: 1, accounts: [b]}
"""
_TIMES = ("submit", "eligible", "start", "end")


def write(folder, text, name="policy.yaml"):
    path = folder / name
    path.write_text(dedent(text), encoding="utf-8")
    return path


def decide(folder, text):
    return load_policy(write(folder, text))


def epoch(text):
    moment = datetime.fromisoformat(text)
    return int((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp())


def at(hours):
    return (MONDAY + timedelta(hours=hours)).isoformat()


def job(account, start, hours, gpus=1, **more):
    """Times are hours after MONDAY. It did not wait, unless `submit` says so."""
    runtime = "" if hours is None else round(hours * 3600)
    row = {"user": f"u_{account}", "account": account, "submit": start, "start": start, "gpus": gpus}
    row |= {"runtime": runtime, **more}
    return row | {key: "" if row[key] is None else at(row[key]) for key in _TIMES if key in row}


def trace(folder, *jobs, name="trace.csv"):
    rows = [{"job_id": number} | row for number, row in enumerate(jobs, 1)]
    columns = dict.fromkeys(["job_id", "account", "submit", "runtime", "gpus", *(k for r in rows for k in r)])
    with (folder / name).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        writer.writerows(rows)
    return folder / name


def column(period, key):
    return [domain[key] for domain in period["domains"]]


def hours_by_name(usage):
    return {row["name"]: row["hours"] for row in usage["rows"]}
