"""Real traces against a second calculation, in plain Python, that shares no code with fairsteer."""

import csv
import gzip
from collections import namedtuple
from datetime import datetime, timedelta
from statistics import fmean
from zoneinfo import ZoneInfo

import pytest
import yaml

from support import cli

Run = namedtuple("Run", "user account size eligible start end runtime limit")


def seconds(text):
    days, _, clock = text.rpartition("-")
    hours, minutes, rest = map(int, clock.split(":"))
    return ((int(days or 0) * 24 + hours) * 60 + minutes) * 60 + rest


def fill(total, targets, demands):
    low, high = 0.0, total / min(targets)
    for _ in range(200):
        level = (low + high) / 2
        poured = [min(demand, level * target) for target, demand in zip(targets, demands, strict=True)]
        low, high = (level, high) if sum(poured) < total else (low, level)
    return [amount / total for amount in poured]


def ran_before(run, moment):
    if run.start is None or moment <= run.start:
        return 0
    return run.runtime if moment >= run.end else run.runtime * (moment - run.start) / (run.end - run.start)


def guess(run, runs, start, end):
    past = [r for r in runs if r.start is not None and start - 7 * 86400 <= r.end <= end]
    users = [r for r in past if r.user == run.user]
    closest = [r for r in users if r.account == run.account] or users or past
    return min(run.limit, fmean(r.runtime for r in closest))


def check(period, runs, domains, start, end):
    """Compares one period, and returns its hours by domain, with `unassigned` last."""
    owner = {account: i for i, domain in enumerate(domains.values()) for account in domain["accounts"]}
    hours, demand, guesses = [0.0] * (len(domains) + 1), [0.0] * (len(domains) + 1), {}
    cut = min(end, max(run.end for run in runs if run.runtime is None or run.start is not None))
    for run in runs:
        if run.eligible >= end or run.end <= start or (run.start is None and run.end - run.eligible <= 3600):
            continue
        runtime, last = run.runtime, end
        if runtime is None:
            key = (run.user, run.account, run.limit)
            runtime, last = guesses.get(key) or guesses.setdefault(key, guess(run, runs, start, end)), cut
        index = owner.get(run.account, -1)
        hours[index] += run.size * (ran_before(run, end) - ran_before(run, start)) / 3600
        demand[index] += (
            run.size * min(runtime - ran_before(run, start), last - max(start, run.eligible)) / 3600
        )
    total = sum(hours[:-1])
    target = [domain["share"] / sum(d["share"] for d in domains.values()) for domain in domains.values()]
    delivered, attainable = [h / total for h in hours[:-1]], fill(total, target, demand[:-1])
    assert [datetime.fromisoformat(period[edge]).timestamp() for edge in ("start", "end")] == [start, end]
    assert [domain["name"] for domain in period["domains"]] == list(domains)
    columns = {"delivered_hours": hours[:-1], "demand_hours": demand[:-1], "target_share": target}
    for key, values in (columns | {"delivered_share": delivered, "attainable_share": attainable}).items():
        assert [domain[key] for domain in period["domains"]] == pytest.approx(values, rel=1e-9, abs=1e-8), key
    assert period["unassigned_hours"] == pytest.approx(hours[-1], rel=1e-9)
    for key, goal in (("mae", target), ("attainable_mae", attainable)):
        gaps = [abs(x - g) for x, g in zip(delivered, goal, strict=True)]
        assert period[key] == pytest.approx(fmean(gaps), abs=1e-9), key
    return hours


def check_all(report, runs, domains, first, length):
    edges = [(first + n * length).timestamp() for n in range(len(report["periods"]) + 1)]
    hours = [check(period, runs, domains, *edges[n : n + 2]) for n, period in enumerate(report["periods"])]
    everything = sum(run.size * run.runtime / 3600 for run in runs if run.start is not None)
    assert sum(map(sum, hours)) == pytest.approx(everything, rel=1e-9)


SHARES = {"chaff": 2, "taifl": 5, "aytinis": 3}


@pytest.mark.parametrize("accounts", [["chaff", "taifl"], ["chaff", "taifl", "aytinis"]])
def test_a_real_slurm_log(shared_data, tmp_path, accounts):
    path = shared_data / "accounting/sacct/xdmod/phillips.log.gz"
    zone, runs = ZoneInfo("America/New_York"), []
    with gzip.open(path, "rt") as file:
        for row in (line.split("|") for line in file):
            eligible, start, end = (
                datetime.fromisoformat(t).replace(tzinfo=zone).timestamp() for t in row[11:14]
            )
            life = (None, end, None) if row[24] == "None assigned" else (start, end, seconds(row[14]))
            runs.append(Run(row[8], row[5], int(row[18]), eligible, *life, seconds(row[23])))
    domains = {account.upper(): {"share": SHARES[account], "accounts": [account]} for account in accounts}
    rules = {"timezone": "Asia/Tokyo", "period": {"length": "2d", "start": "2016-12-22"}, "domains": domains}
    policy = tmp_path / "policy.yaml"
    policy.write_text(yaml.safe_dump(rules, sort_keys=False))
    report = cli.data("report", path, "--policy", policy, "--resource", "cpu", "--timezone", zone.key)
    assert [period["complete"] for period in report["periods"]] == [True] * 5 + [False]
    check_all(report, runs, domains, datetime(2016, 12, 22, tzinfo=ZoneInfo("Asia/Tokyo")), timedelta(days=2))


def test_a_scenario_in_which_jobs_wait_and_give_up(shared_data, tmp_path):
    """The trace has no starts, so waits are made up from job ids. It spans a change of clocks."""
    folder, runs = shared_data / "scenarios" / "venus-policy", []
    with gzip.open(folder / "trace.csv.gz", "rt") as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        submit, runtime = int(datetime.fromisoformat(row["submit"]).timestamp()), int(row["runtime"])
        start = None if int(row["job_id"]) % 7 == 0 else submit + int(row["job_id"]) % 5 * 20_000
        life = (start, start + runtime if start else submit + 3 * 86400, runtime)
        runs.append(Run(row["user"], row["account"], int(row["gpus"]), submit, *life, None))
        row["start"] = start
    with (tmp_path / "trace.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    text = (folder / "policy.yaml").read_text().replace("UTC", "Europe/Berlin")
    (tmp_path / "policy.yaml").write_text(text)
    report = cli.data(
        "report", tmp_path / "trace.csv", "--policy", tmp_path / "policy.yaml", "--patience", "3d"
    )
    first = datetime(2026, 1, 5, tzinfo=ZoneInfo("Europe/Berlin"))
    check_all(report, runs, yaml.safe_load(text)["domains"], first, timedelta(days=14))
    assert max(period["attainable_mae"] for period in report["periods"]) > 0.01


def test_every_scenario_policy_is_read_as_written(shared_data):
    paths = sorted(shared_data.glob("scenarios/*/policy.yaml"))
    assert paths
    for path in paths:
        shares = {
            name: domain["share"] for name, domain in yaml.safe_load(path.read_text())["domains"].items()
        }
        found = {row["name"]: row["target_share"] for row in cli.data("policy", "targets", path)["domains"]}
        assert found == pytest.approx({name: share / sum(shares.values()) for name, share in shares.items()})
