"""`fairsteer simulate`, from files to files."""

import csv
import gzip
import io
from datetime import datetime
from pathlib import Path
from typing import get_args

import numpy as np
import pytest

from fairsteer.cli.simulate import StrategyName
from fairsteer.cli.trial_options import steering
from fairsteer.service.sources import Sources
from fairsteer.whatif.trial import Strategy
from support import cli

T = 1_767_571_200
HEADER = "job_id,user,account,submit,runtime,timelimit,gpus"
POLICY = """\
period: {length: 1d, start: 2026-01-05}
domains:
  big: {share: 80, accounts: [a]}
  "=small": {share: 20, accounts: [b]}
"""
CLUSTER = ("--nodes", 2, "--gpus-per-node", 4, "--jobs", 1)
FIFO = ("simulate", "--policy", "policy.yaml", *CLUSTER, "--strategy", "fifo")
BUSY = (*FIFO, "--trace", "busy.csv", "--patience", "6h")
CASES = Path(__file__).parents[2] / "data" / "cases"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FAIRSTEER_CONFIG", raising=False)
    Path("policy.yaml").write_text(POLICY)
    random = np.random.default_rng(0)
    submits = random.integers(T, T + 4 * 86400 + 9000, 200)
    rows = [
        f"{n},u,{'ab'[n % 2]},{at},{random.integers(600, 14000)},14400,{random.choice([1, 2, 4, 6, 9])}"
        for n, at in enumerate(submits)
    ]
    Path("busy.csv").write_text("\n".join([HEADER, *rows, ""]))


def table(path):
    return list(csv.DictReader(io.StringIO(Path(path).read_text())))


def schedule(text, *more):
    Path("t.csv.gz").write_bytes(gzip.compress(text.encode()))
    cli.text(*FIFO, "--trace", "t.csv.gz", "--schedule-out", "f.csv", *more)
    return [(row["job_id"], row["start"]) for row in table("f.csv")]


def test_a_schedule_has_every_job_in_the_traces_order_under_its_own_id():
    rows = [("z", 10, 100, 8), ("007", 0, 100, 8), ('"a,b"', 0, 9, 9), ("-1", 20, 5, 0), ("é", 20, 5, 8)]
    text = HEADER + "".join(f"\n{name},u,a,{T + at},{ran},200,{gpus}" for name, at, ran, gpus in rows) + "\n"
    expected = [("z", str(T + 100)), ("007", str(T)), ("a,b", ""), ("-1", str(T + 20)), ("é", "")]
    assert schedule(text, "--patience", "2m") == expected
    assert schedule(text, "--patience", "2m", "--shift", "3.5d") == expected


@pytest.mark.parametrize(
    ("submit", "start"),
    [
        ("2026-01-05T08:00:00Z", "2026-01-05T08:01:40Z"),
        ("2026-01-05T08:00:00", "2026-01-05T08:01:40"),
        ("2026-01-05 08:00:00+00:00", "2026-01-05 08:01:40+00:00"),
        ("2026-01-05T08:00:00-0530", "2026-01-05T08:01:40-0530"),
        ("2026-01-05 08:00:00 UTC", "2026-01-05 08:01:40 UTC"),
        ("2026-01-05T08:00:00.000Z", "2026-01-05T08:01:40.000Z"),
        ("2026-01-05T08:00:00.250Z", "2026-01-05T08:01:40.999Z"),
        ("2026-01-05T08:00", "2026-01-05T08:01:40"),
        ("05.01.2026 08:00", "2026-01-05T08:01:40"),
        ("1767600000", "1767600100"),
        ("1767600000.0", "1767600100.0"),
    ],
)
def test_a_schedule_writes_times_as_the_trace_does(submit, start):
    text = f"{HEADER}\n1234567890,u,a,{submit},100,100,8\n2,u,a,{submit},100,100,8\n"
    assert schedule(text, "--timezone", "Asia/Tokyo")[1] == ("2", start)


def test_a_requeued_job_has_one_row_with_its_last_start():
    cli.text(*FIFO, "--trace", CASES / "03-requeue.sacct", "--schedule-out", "f.csv", "--runs-out", "r.csv")
    (row,), runs = table("f.csv"), table("r.csv")
    assert len(runs) == 3
    assert row["start"] + "Z" == max(run["start"] for run in runs)


def test_a_job_that_pbs_ran_again_has_one_row_under_its_own_id():
    cli.text(*FIFO, "--trace", CASES / "21-rerun.pbs", "--schedule-out", "f.csv", "--runs-out", "r.csv")
    (row,), (first, last) = table("f.csv"), table("r.csv")
    assert first["start"] < last["start"]
    assert row == {"job_id": "30.heron", "start": f"{datetime.fromisoformat(last['start']).timestamp():.0f}"}


def test_the_figures_are_those_of_the_schedule_and_of_a_report_on_the_runs():
    (result,) = cli.data(*BUSY, "--schedule-out", "f.csv", "--runs-out", "r.csv")["results"]
    periods = cli.data("report", "r.csv", "--policy", "policy.yaml")["periods"]
    assert [p["domains"] for p in periods[:5]] == [p["domains"] for p in result["runs"][0]["periods"]]
    assert result["attainable_mae"] == pytest.approx(np.mean([p["attainable_mae"] for p in periods[1:4]]))
    busy, waits = np.zeros(6 * 86400), []
    for job, row in zip(table("busy.csv"), table("f.csv"), strict=True):
        if row["start"]:
            start = int(row["start"]) - T
            busy[start : start + int(job["runtime"])] += int(job["gpus"])
        if job["gpus"] != "9":
            waits.append(int(row["start"]) - int(job["submit"]) if row["start"] else 6 * 3600)
    assert busy.max() == 8
    assert result["gave_up"] > 0 < result["too_wide"] == 200 - len(waits)
    assert result["utilisation"] == pytest.approx(busy[86400 : 4 * 86400].mean() / 8)
    assert result["wait_mean"] == pytest.approx(np.mean(waits))


def test_the_store_replays_as_its_files_do_and_a_range_narrows_both():
    cli.text("import", "busy.csv", "--store", "sqlite:///s.db")
    within = ("--patience", "6h", "--from", "2026-01-06", "--to", "2026-01-09")
    stored = cli.data(*FIFO, "--store", "sqlite:///s.db", *within)["results"]
    assert stored == cli.data(*FIFO, "--trace", "busy.csv", *within)["results"]
    assert stored[0]["jobs"] == sum(1 <= (int(job["submit"]) - T) / 86400 < 4 for job in table("busy.csv"))
    assert "among the inputs" in cli.refusal(*FIFO, "--store", "sqlite:///s.db", "--runs-out", "s.db")


def test_strategies_and_policies_stand_side_by_side_each_with_its_own_file():
    Path("even.yaml").write_text(POLICY.replace("80", "20"))
    both = (*BUSY, "--policy", "even.yaml", "--strategy", "fairtree", "--shifts", 2)
    answer = cli.run(*both, "--schedule-out", "f.csv")
    assert max(map(len, answer.out.splitlines())) <= 100
    assert "Difference from 1: fifo" in answer.out
    assert "wrote f.policy2.fairtree.shift2.csv" in answer.err
    assert len(list(Path().glob("f.*.csv"))) == 8
    data = cli.data(*both)
    assert data["shifts"] == [0, 43200]
    fifo, tree, even, _ = data["results"]
    assert (even["policy"], even["strategy"], even["domains"][0]["target_share"]) == (
        "even.yaml",
        "fifo",
        0.5,
    )
    assert tree["domains"][0]["delivered_share"] > fifo["domains"][0]["delivered_share"]
    assert tree["differences"]["mae"] == pytest.approx(tree["mae"] - fifo["mae"])
    assert tree["intervals"]["mae"][0] < tree["mae"] < tree["intervals"]["mae"][1]


def test_load_and_capacity_scale_the_replay():
    data = cli.data(*BUSY, "--load", "150%", "--seeds", 2, "--capacity", 3)
    one, other = data["results"][0]["runs"]
    assert (data["nodes"], one["jobs"], one["too_wide"]) == (6, 300, 0)
    assert one["utilisation"] != other["utilisation"]


def test_csv_has_the_figures_and_no_formula():
    cli.text(*BUSY, "--output", "out.csv")
    values = {(row["domain"], row["figure"]): row["value"] for row in table("out.csv")}
    assert (float(values["'=small", "target_share"]), values["", "jobs"]) == (pytest.approx(0.2), "200")


def test_settings_come_from_a_named_configuration_and_options_replace_them():
    Path("fairsteer.yaml").write_text(
        "cycle: 7m\nguards: {max_writes: 3}\nclusters: {c: {levers: {job_site_factor: {top: 50}}}}\n"
    )
    assert steering(Sources([Path("busy.csv")])).guards.max_writes != 3
    named = Sources([Path("busy.csv")], Path("fairsteer.yaml"))
    own, changed = steering(named), steering(named, None, 60, ["gpu-caps", "job_site_factor"], loans=True)
    assert (own.cycle, own.guards.max_writes, own.cluster.levers.chosen()) == (420, 3, ["job_site_factor"])
    levers = changed.cluster.levers
    assert (changed.cycle, levers.job_site_factor.top, levers.loans.qos) == (60, 50, ("loan",))
    assert levers.chosen() == ["job_site_factor", "gpu_caps", "loans"]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--schedule-out ./busy.csv", "among the inputs"),
        ("--runs-out policy.yaml", "among the inputs"),
        ("--schedule-out f.csv --output f.csv", "is also --schedule-out"),
        ("--schedule-out f.csv --runs-out absent/r.csv", "cannot be written"),
        ("--schedule-out .", "cannot be written"),
        ("--schedule-out -", "standard output"),
        ("--schedule-out f.csv --load 2", "use --runs-out"),
        ("--seeds 3", "use --shifts"),
        ("--shifts 99999999999", "over the limit"),
        ("--shift 1d --shifts 2", "give one of them"),
        ("--opt-in 30%", "add --loans"),
        ("--loans --opt-in 30", "with the sign"),
        ("--load nan", "write a factor"),
        ("--lever nice", "account_priority"),
        ("--lever qos_priority", "--config"),
        ("--nodes 999999999", "at most 100,000"),
        ("--policy cpu.yaml", "cpu.yaml: `resource` is cpu"),
    ],
)
def test_bad_usage_is_refused_and_nothing_is_written(options, said):
    Path("cpu.yaml").write_text(POLICY + "resource: cpu\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert said in cli.refusal(*BUSY, *options.split())
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_command_offers_every_strategy():
    assert tuple(StrategyName) == get_args(Strategy)


def test_the_manual_names_every_figure():
    manual = (Path(__file__).parents[3] / "docs" / "simulate.md").read_text(encoding="utf-8")
    data = cli.data(*BUSY)
    (result,) = data["results"]
    keys = {*data, *data["history"], *result, *result["domains"][0], *result["runs"][0]}
    assert [key for key in sorted(keys) if f"`{key}`" not in manual] == []


def test_a_hard_ceiling_in_one_policy_leaves_the_others_results_alone():
    Path("hard.yaml").write_text(POLICY.replace("[b]}", "[b], ceiling: 20%, hard_ceiling: true}"))
    steer = ("simulate", *CLUSTER, "--trace", "busy.csv", "--patience", "6h", "--cycle", "1h")
    (alone,) = cli.data(*steer, "--policy", "policy.yaml")["results"]
    both = (*steer, "--policy", "hard.yaml", "--policy", "policy.yaml")
    assert cli.data(*both)["results"][1]["runs"] == alone["runs"]
    result = cli.run(*both)
    assert "account_priority and gpu_caps" in " ".join(result.out.split())
    assert "=small went over a hard ceiling" in result.err


def test_no_job_starts_before_it_is_submitted_whatever_the_trace_says():
    assert schedule(f"{HEADER},start\n1,u,a,{T},100,200,1,{T - 9000}\n") == [("1", str(T))]


def test_rows_that_are_taken_for_one_job_and_periods_without_jobs_are_warned_of():
    rows = [f"1,u,a,{T},100,200,1", f"1,v,b,{T},50,200,2", f"2,u,a,{T + 900_000},100,200,1"]
    Path("t.csv").write_text("\n".join([HEADER, *rows, ""]))
    said = cli.run(*FIFO, "--trace", "t.csv").err
    assert "taken as the same job: 1" in said and "no domain's job ran in the scored periods" in said


def test_text_is_not_written_under_a_spreadsheets_name():
    assert "xlsx cannot be written" in cli.refusal(*BUSY, "--output", "out.xlsx")
    assert not Path("out.xlsx").exists()
