"""`fairsteer tune`, from a trace to the printed advice."""

import json
import random
from datetime import UTC, datetime, timedelta

import pytest

from fairsteer.whatif import stretches
from fairsteer.whatif.candidates import candidates, describe
from fairsteer.whatif.trial import default_config
from fairsteer.whatif.tune import Mark
from support import cli

POLICY = """
period: {length: 1d, start: 2026-01-05}
domains: {big: {share: 3, accounts: [big]}, small: {share: 1, accounts: [small]}}
"""
CLUSTER = ["--nodes", 1, "--gpus-per-node", 4, "--patience", "6h"]
FIRST = candidates(default_config())[0]


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Five days in which two equal accounts ask for half as much again as four GPUs can give."""
    monkeypatch.chdir(tmp_path)
    rng, rows = random.Random(1), ["job_id,user,account,submit,runtime,timelimit,gpus"]
    for job in range(240):
        submit, account = (
            datetime(2026, 1, 5, tzinfo=UTC) + timedelta(minutes=30 * job),
            ("big", "small")[job % 2],
        )
        rows.append(f"{job},{account},{account},{submit.isoformat()},{rng.randint(7200, 14400)},14400,1")
    (tmp_path / "trace.csv").write_text("\n".join(rows) + "\n")
    (tmp_path / "policy.yaml").write_text(POLICY)
    return ["tune", "--trace", "trace.csv", "--policy", "policy.yaml", *CLUSTER, "--jobs", 1]


def test_from_a_trace_to_a_verdict(command, monkeypatch):
    replay, trials = stretches.replay, []

    def watched(trial):
        trials.append(trial)
        return replay(trial)

    monkeypatch.setattr(stretches, "replay", watched)
    result = cli.run(*command, "--cycle", "1h", "--budget", 28, "--format", "json")
    assert result.code == 0, result
    assert "Trying 1 candidate at 4 shifts each: at most 28 replays." in result.err
    assert "--budget 28 leaves these untried" in result.err
    data = json.loads(result.out)
    assert data["replays"] == len(trials) <= 28
    assert data["earlier"]["to"] < data["later"]["from"]
    assert data["earlier"]["jobs"] + data["later"]["jobs"] == 240
    searched, scored = (
        {job.job_id for trial in part for job in trial.jobs} for part in (trials[:12], trials[12:])
    )
    assert (len(searched), searched & scored) == (data["earlier"]["jobs"], set())
    assert [trial.strategy for trial in trials[:12:4]] == ["steer", "fairtree", "steer"]
    assert trials[0].config.cycle == 3600
    assert trials[0].config.model_dump() != trials[8].config.model_dump()
    assert [trial.jobs[0].submit - trials[0].jobs[0].submit for trial in trials[:4]] == data["shifts"]
    rows = {row["name"]: row for row in data["later"]["rows"]}
    assert rows.keys() - {"recommended"} == {"present", "fairtree", "fairtree-reset"}
    assert all(0.9 < row["utilisation"] <= 1 and 0 < row["attainable_mae"] < 0.5 for row in rows.values())
    assert rows["fairtree"]["repeats"] != rows["present"]["repeats"]


@pytest.mark.parametrize(
    ("later", "said"),
    [
        (0.010, "held on the later jobs: the gap went from 2.00 to 1.00 points"),
        (0.0199, "was not confirmed on the later jobs"),
        (0.030, "did not hold on the later jobs: the gap went from 2.00 to 3.00 points"),
    ],
)
def test_the_text_says_how_the_recommendation_fared(command, monkeypatch, later, said):
    def mark(self, case):
        if case.changes and case.changes != FIRST:
            return "it does not fit"
        gap = {"earlier": 0.01, "later": later}[case.stretch] if case.changes else 0.02
        return Mark(0.015 if case.baseline == "fairtree-reset" else gap, 0.1, 0.95)

    monkeypatch.setattr(stretches.Stretches, "mark", mark)
    text, data = " ".join(cli.text(*command).split()), cli.data(*command)
    assert f"The recommendation ({describe(FIRST)}) {said}" in text
    assert text.endswith(" ".join(["keys:", *data["yaml"].split()]))
    assert "cannot be used: it does not fit" in text
    assert ("Keep the present settings" in text) == (later > 0.02)
    assert ("fairtree-reset left a smaller gap" in text) == (later > 0.015)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            ["--to", "2026-01-08"],
            "the jobs cover 2d23h, from 2026-01-05 to 2026-01-07 23:30:00, and tuning needs over 4d",
        ),
        (
            ["--split", "2026-01-06"],
            "must cover 2 of the policy's periods (2d) both before and after 2026-01-06",
        ),
        (["--split", "2030-01-01"], "give another --split"),
        (["--budget", "27"], "trying even one candidate takes 28 replays"),
        (["--shifts", "2"], "too few to tell a gain from noise"),
        (["--shifts", "100000"], "over the limit"),
        (["--slurm", "--slurm-memory", "4"], "write a whole number with its unit"),
        (["--slurm", "--slurm-time", "0s"], "above zero"),
        (["--slurm", "--slurm-partition", "a\nb"], "write the name that Slurm knows"),
    ],
)
def test_refusals(command, options, message):
    assert message in cli.refusal(*command, *options)


def test_a_site_starts_from_its_configuration_and_its_store(command, monkeypatch, tmp_path):
    def mark(self, case):
        return Mark(0.01 if case.changes == {"levers": ("job_site_factor",)} else 0.02, 0.1, 0.95)

    monkeypatch.setattr(stretches.Stretches, "mark", mark)
    (tmp_path / "fairsteer.yaml").write_text("cycle: 10m\nclusters: {Heron: {levers: fairshare}}\n")
    cli.text("import", "trace.csv")
    data = cli.data("tune", *CLUSTER, "--jobs", 1)
    assert (data["present"]["cycle"], data["present"]["levers"]) == ("10m", ["fairshare"])
    assert data["yaml"] == "clusters:\n  Heron:\n    levers:\n      job_site_factor: {}\n"
    assert "fairsteer doctor" in data["summary"]
