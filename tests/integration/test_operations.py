"""The daemon and the staff's commands against a real Slurm."""

import signal
import subprocess
import sys

import pytest
import yaml

from support import cli
from support.sites import settings, write_site

pytestmark = pytest.mark.slurm


@pytest.fixture(scope="module")
def slurm(start_slurm):
    """Full, with bio far ahead and a job of each domain waiting."""
    slurm = start_slurm()
    slurm.running = slurm.submit("north-bio", slurm.gpus, 3000)
    slurm.waiting = {name: slurm.submit(f"south-{name}", 2, 5) for name in ("bio", "mat", "ai")}
    cli.wait_for(lambda: "RUNNING" in slurm.run("sacct", "-XPn", "-o", "State"))
    return slurm


@pytest.fixture
def config(slurm, tmp_path):
    before, file = settings(slurm), write_site(tmp_path, slurm, ["account_priority"])
    yield file
    if (tmp_path / "fairsteer.db").exists():
        cli.text("release", "--force", "--config", file)
    assert settings(slurm) == before


def priority(slurm, account):
    rows = slurm.run(
        "sacctmgr", "-nP", "show", "assoc", "woplimits", f"account={account}", "format=user,priority"
    )
    return next(row[1:] for row in rows.splitlines() if row.startswith("|"))


def set_priority(slurm, account, value):
    slurm.run("sacctmgr", "-i", "modify", "account", account, "set", f"priority={value}")


def test_plan_shows_what_apply_then_does_in_bounded_steps(slurm, config):
    before = settings(slurm)
    planned = cli.data("plan", "--config", config)["changes"]
    assert "account north-ai priority: unset -> 500" in cli.text("plan", "--config", config)
    assert settings(slurm) == before

    made = cli.data("apply", "--config", config)["changes"]

    assert sorted((c["name"], c["new"]) for c in made) == sorted((c["name"], c["new"]) for c in planned)
    assert [priority(slurm, f"north-{name}") for name in ("ai", "mat", "bio")] == ["500", "500", "333"]
    cli.text("apply", "--config", config)
    assert [priority(slurm, f"south-{name}") for name in ("ai", "mat", "bio")] == ["1000", "667", "333"]


def test_pause_and_release_work_with_a_typo_in_the_configuration(slurm, config):
    assert "no store is there yet" in cli.refusal("release", "--config", config)
    cli.text("plan", "--config", config)
    assert "has never recorded a write" in cli.run("release", "--dry-run", "--config", config).err
    cli.text("apply", "--config", config)
    config.write_text(config.read_text().replace("enforce", "enforced").replace("levers", "lever"))
    cli.text("pause", "--config", config)
    assert cli.data("release", "--config", config)["restored"] == 6


def test_apply_refuses_in_shadow_mode(slurm, config):
    write_site(config.parent, slurm, ["account_priority"], mode="shadow")
    assert "mode: enforce" in cli.refusal("apply", "--config", config)


def test_rollback_restores_unset_inherited_zero_and_set_values(slurm, config):
    own = {"north": 40, "south-ai": 0, "south-mat": 7}
    for account, value in own.items():
        set_priority(slurm, account, value)
    before = settings(slurm)
    cli.text("apply", "--config", config)
    after_one = settings(slurm)
    cli.text("apply", "--config", config)

    cli.text("rollback", "--config", config)
    assert settings(slurm) == after_one
    assert cli.data("apply", "--config", config, code=1)["outcome"] == "paused"
    cli.text("rollback", "--config", config)
    assert settings(slurm) == before

    assert "no change left" in cli.refusal("rollback", "--config", config)
    assert priority(slurm, "north-ai") == ""
    for account in own:
        set_priority(slurm, account, -1)


def test_a_value_changed_by_hand_is_reported_and_left_alone(slurm, config):
    cli.text("apply", "--config", config)
    set_priority(slurm, "north-ai", 42)

    for _ in range(2):
        assert "1 value changed by hand" in cli.data("apply", "--config", config)["verdict"]

    assert (priority(slurm, "north-ai"), priority(slurm, "south-ai")) == ("42", "1000")
    assert cli.data("status", "--config", config)["changed_by_hand"][0]["name"] == "north-ai"
    notes = [
        c for c in cli.data("history", "--config", config)["changes"] if c["action"] == "changed by hand"
    ]
    assert [(note["old"], note["new"]) for note in notes] == [(500, 42)]
    released = cli.run("release", "--config", config)
    assert "north-ai priority was set to 42 by hand" in released.err
    assert (priority(slurm, "north-ai"), priority(slurm, "south-ai")) == ("42", "")


def test_partition_priority_returns_after_a_reconfigure_but_not_over_a_hand_edit(start_slurm, tmp_path):
    slurm = start_slurm(nodes=1)
    conf = next(slurm.directory.rglob("slurm.conf"))
    nodes = slurm.run("sinfo", "-h", "-p", "gpu", "-o", "%N").strip()
    names = {name: f"p-{name}" for name in ("ai", "mat", "bio")}
    conf.write_text(
        conf.read_text() + "".join(f"\nPartitionName={p} Nodes={nodes}\n" for p in names.values())
    )
    slurm.run("scontrol", "reconfigure")
    config = write_site(
        tmp_path, slurm, {"partition_priority": {"partitions": names}}, guards={"max_step": "100%"}
    )
    for _ in range(2):
        slurm.submit("north-bio", slurm.gpus, 900, "--partition=p-bio")

    def applied():
        cli.text("apply", "--config", config)
        return slurm.run("scontrol", "show", "partition", "p-ai").split("PriorityJobFactor=")[1].split()[0]

    assert applied() == "1000"
    slurm.run("scontrol", "reconfigure")
    assert applied() == "1000"
    slurm.run("scontrol", "update", "PartitionName=p-ai", "PriorityJobFactor=1")
    assert applied() == "1"


def test_the_daemon_reloads_survives_a_bad_file_pauses_and_stops(slurm, config):
    policy = config.with_name("policy.yaml")
    good = policy.read_text()
    with cli.daemon(config) as daemon:
        cli.wait_for(lambda: priority(slurm, "north-ai") == "1000")

        policy.write_text(good.replace("share: 30", "share: thirty"))
        daemon.send_signal(signal.SIGHUP)
        cli.wait_for(lambda: "cycle " in daemon.log().partition("reload refused")[2])
        assert "domains.mat.share: cannot use 'thirty'" in daemon.log()
        assert [d["target_share"] for d in cli.data("status", "--config", config)["domains"]] == [
            0.6,
            0.3,
            0.1,
        ]

        cli.text("pause", "--reason", "maintenance", "--config", config)
        policy.write_text(good.replace("share: 60", "share: 0"))
        daemon.send_signal(signal.SIGHUP)
        cli.wait_for(lambda: "paused: maintenance" in daemon.log().partition("reloaded")[2])
        assert priority(slurm, "north-ai") == "1000"

        cli.text("resume", "--config", config)
        cli.wait_for(lambda: priority(slurm, "north-mat") == "1000")
    assert "stopped" in daemon.log().splitlines()[-1]


def test_the_daemon_can_stop_after_so_many_cycles(config):
    command = [sys.executable, "-m", "fairsteer", "run", "--cycles", "2", "--config", config]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    assert (done.stdout, done.stderr.count(" INFO testbed: cycle ")) == ("", 2)


def test_nothing_is_written_while_accounting_is_down(slurm, config):
    before = settings(slurm)
    slurm.stop("slurmdbd")
    try:
        assert cli.data("apply", "--config", config, code=1)["outcome"] == "failed"
        assert cli.data("status", "--config", config, code=1)["healthy"] is False
    finally:
        slurm.start("slurmdbd")
    assert settings(slurm) == before
    cli.wait_for(lambda: cli.run("apply", "--config", config).code == 0)


def test_explain_states_the_points_and_places_that_release_then_changes(slurm, config, request):
    def look(step):
        """Nice sets the jobs further apart than age and fairshare can, and has priorities worked out."""
        for number, job in enumerate(slurm.waiting.values()):
            slurm.run("scontrol", "update", f"JobId={job}", f"Nice={step * number}")
        order = slurm.run("squeue", "-h", "-t", "PD", "-S", "-p,i", "-o", "%i").split()
        rows = map(str.split, slurm.run("sprio", "-h", "-o", "%i %Y %A %F").splitlines())
        steady = {job: int(total) - int(age) - int(fairshare) for job, total, age, fairshare in rows}
        return {job: (order.index(job) + 1, steady[job]) for job in order}

    request.addfinalizer(lambda: look(0))
    cli.text("apply", "--config", config)
    steered = look(3000)
    told = {job: cli.data("explain", job, "--config", config) for job in slurm.waiting.values()}
    cli.text("release", "--config", config)
    released = look(3000)

    assert [each["verdict"] for each in told.values()] == ["partly", "helps", "helps"]
    for job, each in told.items():
        assert (each["place"], each["place_without_steering"]) == (steered[job][0], released[job][0])
        # sprio rounds the age and the fairshare that are taken off.
        assert each["points_from_steering"] == pytest.approx(steered[job][1] - released[job][1], abs=2)
    assert "belongs to domain bio" in " ".join(told[slurm.waiting["bio"]]["explanation"])
    assert "It is running" in cli.text("explain", slurm.running, "--config", config)
    assert "against a target of 10.0%" in " ".join(
        cli.data("explain", "bio", "--config", config)["explanation"]
    )
    assert cli.data("explain", "north-mat", "--config", config)["subject"] == "mat"
    assert "the domains are ai, mat, bio" in cli.refusal("history", "--domain", "a", "--config", config)
    assert "the domains are ai, mat, bio" in cli.refusal("explain", "geology", "--config", config)
    assert "999999" in cli.refusal("explain", "999999", "--config", config)


@pytest.fixture
def on_path(slurm, monkeypatch):
    for name, value in slurm.env.items():
        monkeypatch.setenv(name, value)


def test_init_scopes_the_gpu_partition_and_picks_a_lever_that_keeps_to_it(slurm, on_path, tmp_path):
    made = cli.data("init", "--dir", tmp_path)

    policy = yaml.safe_load((tmp_path / "policy.yaml").read_text())
    assert policy["scope"] == {"partitions": ["gpu"]}
    assert {name: domain["share"] for name, domain in policy["domains"].items()} == {
        "north": 100,
        "south": 0.1,
    }
    assert made["levers"] == ["job_site_factor"]
    assert "outside the policy's scope" in made["unfit"]["account_priority"]
    assert cli.data("doctor", "--config", made["config"])["ok"]
    assert cli.data("plan", "--config", made["config"])["mode"] == "shadow"
    assert "--force" in cli.refusal("init", "--dir", tmp_path)


def test_init_sees_that_domains_across_the_tree_cannot_use_fairshare_or_caps(
    slurm, on_path, config, tmp_path
):
    made = cli.data("init", "--dir", tmp_path / "new", "--policy", config.with_name("policy.yaml"))

    assert set(made["unfit"]) == {"fairshare", "gpu_caps", "qos_priority", "partition_priority"}
    assert cli.data("doctor", "--config", made["config"])["ok"]


def test_a_lever_that_turns_harmful_is_handed_back(slurm, config):
    accounts = {"ai": ["south"], "mat": ["nobody"], "bio": ["north"]}
    write_site(config.parent, slurm, ["gpu_caps"], accounts)
    assert [c["name"] for c in cli.data("apply", "--config", config)["changes"]] == ["north"]

    slurm.run("sacctmgr", "-i", "modify", "qos", "normal", "set", "flags=DenyOnLimit")
    harm = [f for f in cli.data("doctor", "--config", config, code=1)["findings"] if f["level"] == "harm"]
    lifted = cli.data("apply", "--config", config)["changes"]
    slurm.run("sacctmgr", "-i", "modify", "qos", "normal", "set", "flags-=DenyOnLimit")

    assert "DenyOnLimit" in harm[0]["fix"]
    assert [(change["name"], change["new"]) for change in lifted] == [("north", None)]
