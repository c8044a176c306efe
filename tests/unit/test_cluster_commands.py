"""Which clusters a command acts on, and how it answers for several."""

import time

import pytest
import yaml

from fairsteer.errors import SchedulerError
from fairsteer.service import connect
from support import cli
from support.stage import DOMAINS, Stage


def staged(name, waiting):
    stage = Stage()
    stage.now = int(time.time())
    stage.runs("bio", 100, since=600)
    for account in waiting:
        stage.waits(account)
    jobs = [job._replace(cluster=name) for job in stage.records.values()]
    stage.records = {job.key: job for job in jobs}
    return stage


@pytest.fixture
def stages(tmp_path, monkeypatch):
    """Both have jobs 1 and 2, and only egret has a job 3."""
    stages = {"heron": staged("heron", ["ai"]), "egret": staged("egret", ["ai", "mat"])}
    monkeypatch.setattr(connect, "open_cluster", lambda name, *_, **__: stages[name])
    monkeypatch.delenv("FAIRSTEER_CONFIG", raising=False)
    monkeypatch.chdir(tmp_path)
    domains = {name: {"share": share, "accounts": [name]} for name, share in DOMAINS.items()}
    period = {"length": "3650d", "start": "2026-01-01"}
    (tmp_path / "policy.yaml").write_text(yaml.safe_dump({"period": period, "domains": domains}))
    configure()
    return stages


def configure(names=("heron", "egret"), **more):
    common = {"levers": ["account_priority"], "polling": {"chunk": "3650d"}}
    clusters = {name: common | more.get(name, {}) for name in names}
    with open("fairsteer.yaml", "w") as file:
        yaml.safe_dump({"mode": "enforce", "clusters": clusters}, file, sort_keys=False)


def each(key, *args, code=0):
    return {name: part.get(key) for name, part in cli.data(*args, code=code)["clusters"].items()}


def steered(stages):
    return [
        name
        for name, stage in stages.items()
        if any(value is not None for knob, value in stage.values.items() if knob in dict(stage.writes))
    ]


def test_a_cluster_in_shadow_mode_is_planned_for_and_never_written_to(stages):
    configure(egret={"mode": "shadow"})
    assert each("ok", "doctor") == {"heron": True, "egret": True}
    assert each("mode", "plan") == {"heron": "enforce", "egret": "shadow"}
    assert "cluster egret is in shadow mode" in cli.refusal("apply", "--cluster", "egret")
    assert each("outcome", "apply") == {"heron": "applied", "egret": "skipped"}
    assert steered(stages) == ["heron"]
    assert cli.data("rollback")["cluster"] == "heron"


def test_cluster_narrows_a_command_and_gives_the_usual_keys(stages):
    made = cli.data("apply", "--cluster", "Egret")
    assert steered(stages) == ["egret"]
    assert each("changes", "history", "--domain", "ai")["heron"] == []
    assert each("changes", "history", "--cycle", made["cycle"])["egret"] == made["changes"]
    assert cli.data("pause", "--cluster", "heron") == {"paused": True}
    assert each("paused", "status", code=1) == {"heron": True, "egret": False}
    assert each("outcome", "apply", code=1) == {"heron": "paused", "egret": "applied"}
    assert cli.data("status", "--store", "fairsteer.db")["clusters"].keys() == {"heron", "egret"}
    assert each("paused", "resume") == {"heron": False, "egret": False}
    assert [line for line in cli.text("status").splitlines() if "==" in line] == [
        "== heron ==",
        "== egret ==",
    ]


@pytest.mark.parametrize("name", ["ibis", ""])
def test_an_unknown_or_empty_name_never_means_all(stages, name):
    cli.text("apply")
    for command in ("release", "pause", "apply", "status", "history", "rollback", "reconcile"):
        assert f"'{name}'" in cli.refusal(command, "--cluster", name)
    assert steered(stages) == ["heron", "egret"]


def test_rollback_and_explain_find_the_cluster_or_ask(stages):
    made = cli.data("apply")["clusters"]
    assert each("subject", "explain", "ai") == {"heron": "ai", "egret": "ai"}
    assert cli.data("explain", "3")["cluster"] == "egret"
    assert "heron, egret each have a job 1; add --cluster" in cli.refusal("explain", "1")
    assert "It is running" in cli.text("explain", "1", "--cluster", "heron")

    assert "on heron, egret; add --cluster" in cli.refusal("rollback")
    assert "no cluster has change 9999" in cli.refusal("rollback", 9999)
    assert cli.data("rollback", made["heron"]["changes"][0]["id"], "--dry-run")["cluster"] == "heron"
    assert cli.data("rollback", "--cycle", made["egret"]["cycle"])["cluster"] == "egret"
    assert steered(stages) == ["heron"]
    assert each("paused", "status") == {"heron": False, "egret": True}


def test_release_gets_past_a_typo_in_another_cluster_s_settings(stages):
    cli.text("apply")
    configure(heron={"slurm": {"timeout": "soon"}})
    errors = each("error", "release", code=1)
    assert "clusters.heron.slurm.timeout" in errors["heron"]
    assert (errors["egret"], steered(stages)) == (None, ["heron"])


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize("fault", [SchedulerError("no answer"), ZeroDivisionError()])
def test_a_command_goes_on_past_a_cluster_that_fails(stages, fault):
    def fail():
        raise fault

    cli.text("apply")
    stages["heron"].snapshot = fail
    result = cli.data("release", code=1)
    assert (result["ok"], result["failed"], steered(stages)) == (False, ["heron"], ["heron"])
    assert "error: heron: " in cli.run("plan").err


def test_a_fault_in_the_policy_is_said_once(stages, tmp_path):
    (tmp_path / "policy.yaml").write_text("domains: 5")
    assert cli.refusal("apply").count("policy.yaml") == 1


def test_values_left_on_a_removed_cluster_are_named(stages):
    cli.text("apply")
    configure(["egret"])
    assert "left-behind" in [finding["check"] for finding in cli.data("doctor")["findings"]]
    assert "cluster heron is not configured, and has 3 values still set" in cli.run("release").err
    assert len(cli.data("status", "--cluster", "heron")["held"]) == 3
    assert steered(stages) == ["heron"]
