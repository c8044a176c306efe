"""`init`, `doctor`, `apply`, `explain` and `release`, with `scheduler: pbs`."""

import time
from datetime import UTC, datetime

import pytest
import yaml

from fairsteer.model.text import show_hours
from fairsteer.schedulers.pbs import queue, site
from fairsteer.service.connect import open_store
from fairsteer.settings.config import load_config
from support import cli
from support.pbs import FAIR, GPUS, SCHED_CONFIG, USERS
from support.pbs_site import ACROSS_ACCOUNTS, BY_PROJECT, findings, install_hook, write_site

BY_GROUP = {"ai": {"groups": ["daemon"]}, "mat": {"groups": ["bin"]}, "bio": {"groups": ["sys"]}}
BY_QUEUE = {name: {"queues": [name]} for name in USERS}


def from_now():
    """So that earlier tests' jobs count for nothing."""
    return {"period": {"length": "30d", "start": datetime.fromtimestamp(int(time.time()), UTC).isoformat()}}


def crowd(pbs, options):
    """Biology holds every GPU, and each domain has a job waiting, with AI's the newest."""
    running = pbs.submit(USERS["bio"], GPUS // 2, *options("bio"))
    pbs.started(running, pbs.submit(USERS["bio"], GPUS // 2, *options("bio")))
    waiting = {name: pbs.submit(USERS[name], GPUS // 2, *options(name)) for name in ("bio", "mat", "ai")}
    pbs.wait(waiting["ai"], "comment", "Not Running.*")
    pbs.pause(2)
    return running, waiting


@pytest.mark.parametrize("lever", ["domain_priority", "job_site_factor", "queue_priority", "gpu_caps"])
def test_a_lever_changes_who_starts_and_release_leaves_no_trace(pbs, tmp_path, lever):
    rules, option = {
        "domain_priority": (ACROSS_ACCOUNTS, lambda name: ("-A", f"south-{name}")),
        "queue_priority": (BY_QUEUE, lambda name: ("-q", name)),
    }.get(lever, (BY_PROJECT, lambda name: ("-P", name)))
    levers = {lever: {"queues": {name: name for name in USERS}} if lever == "queue_priority" else {}}
    config = write_site(tmp_path, pbs, levers, rules, policy=from_now(), guards={"max_step": "100%"})
    install_hook(pbs, config)
    if lever == "queue_priority":
        pbs.qmgr(*(f"create queue {name} queue_type=e,enabled=true,started=true" for name in USERS))
        pbs.put("sched_priv/sched_config", SCHED_CONFIG.replace("by_queue: False", "by_queue: True"))
    running, waiting = crowd(pbs, option)
    before = pbs.settings()
    assert not any(found["level"] != "warning" for found in findings(config).values())
    cli.text("apply", "--config", config)
    said = cli.data("explain", waiting["bio"].partition(".")[0], "--config", config)
    assert said["verdict"] == ("unknown" if lever == "queue_priority" else "partly"), said
    assert "Slurm" not in str(said)
    pbs.run("qdel", running)
    pbs.gone(running)
    pbs.started(waiting["mat" if lever == "gpu_caps" else "ai"])
    assert pbs.attribute(waiting["bio"], "job_state") == "Q"
    assert cli.data("release", "--config", config)["restored"]
    assert pbs.settings() == before
    assert pbs.attribute(waiting["bio"], "Resource_List.fairsteer_points") in ("", "0")


def test_a_subjob_that_is_sent_back_is_charged_once(pbs, tmp_path):
    def hours():
        cli.text("apply", "--config", config)
        return sum(job.elapsed for job in open_store(load_config(config)).jobs.runs_of(array))

    config = write_site(tmp_path, pbs, ["gpu_caps"], policy=from_now())
    array = pbs.submit(USERS["ai"], GPUS, "-J", "1-3", "-P", "ai")
    pbs.started(first := array.replace("[]", "[1]"))
    pbs.pause(4)
    assert hours() >= 4
    pbs.qmgr("set server scheduling = False")
    pbs.run("qrerun", first)
    pbs.wait(first, "job_state", "Q")
    pbs.pause(1)
    charged = hours()
    (run,) = (job for job in open_store(load_config(config)).jobs.runs_of(first) if "@" in job.job_id)
    assert charged == run.elapsed >= 4
    number = array.partition("[")[0]
    for name in (number, f"{number}[]", first):
        assert cli.data("explain", name, "--config", config)["state"] == "waiting"
    pbs.run("qdel", array)
    pbs.gone(array)
    pbs.pause(1)
    assert hours() == charged
    for name in (number, array, f"{number}[1]"):
        said = " ".join(cli.text("explain", name, "--config", config).split())
        assert f"counts for {show_hours(GPUS * charged / 3600)} GPU" in said


def test_a_user_who_sees_no_groups_is_told_of_the_cap_on_theirs(pbs, tmp_path, monkeypatch):
    rules = ACROSS_ACCOUNTS | {"bio": BY_GROUP["bio"]}
    config = write_site(tmp_path, pbs, ["gpu_caps"], rules, policy=from_now(), guards={"max_step": "100%"})
    _, waiting = crowd(pbs, lambda name: () if name == "bio" else ("-A", f"north-{name}"))
    cli.text("apply", "--config", config)
    as_manager, read_jobs = cli.data("explain", waiting["bio"], "--config", config), queue.read_jobs
    monkeypatch.setattr(site, "this_user", lambda: USERS["bio"])
    monkeypatch.setattr(
        queue, "read_jobs", lambda runner: {n: job | {"egroup": ""} for n, job in read_jobs(runner).items()}
    )
    said = cli.data("explain", waiting["bio"], "--config", config)
    assert (said["verdict"], said["gpu_limit"]) == ("partly", as_manager["gpu_limit"])
    assert "account sys, which belongs to domain bio" in str(said)


def test_a_cap_never_loosens_the_sites_general_one(pbs, tmp_path):
    config = write_site(tmp_path, pbs, ["gpu_caps"], policy=from_now(), guards={"max_step": "10%"})
    crowd(pbs, lambda name: ("-P", name))
    pbs.qmgr('set server max_run_res.ngpus += "[p:PBS_GENERIC=10]"')
    changes = cli.data("plan", "--config", config)["changes"]
    assert {each["name"]: (each["old"], each["new"]) for each in changes} == {
        "mat": (None, 9),
        "bio": (None, 9),
    }


def test_a_value_changed_by_hand_is_left_alone(pbs, tmp_path):
    config = write_site(tmp_path, pbs, ["gpu_caps"], policy=from_now())
    crowd(pbs, lambda name: ("-P", name))
    cli.text("apply", "--config", config)
    pbs.qmgr('set server max_run_res.ngpus += "[p:bio=13]"')
    assert "project bio gpu cap was set to 13 by hand" in cli.run("release", "--config", config).err
    assert "[p:bio=13]" in pbs.settings()[0]


def test_doctor_leads_from_a_new_server_to_domain_priority(pbs, tmp_path):
    config = write_site(tmp_path, pbs, ["domain_priority"], ACROSS_ACCOUNTS)
    early = pbs.submit("daemon", GPUS, "-A", "north-ai"), pbs.submit("daemon", 1, "-A", "north-ai")
    pbs.started(early[0])
    found = findings(config)
    assert {"resource", "formula", "hook", "membership"} <= found.keys()
    assert "a user can type any account" in found["membership"]["message"]
    install_hook(pbs, config, formula="")
    pbs.qmgr(found["formula"]["fix"].split("'")[1])
    assert findings(config).keys() == {"tags"}
    pbs.run("qalter", "-l", "fairsteer_domain=0", early[1])
    assert findings(config) == {}
    pbs.qmgr("set resource fairsteer_domain flag = m")
    assert findings(config)["resource"]["level"] == "harm"
    write_site(tmp_path, pbs, ["domain_priority"], ACROSS_ACCOUNTS | {"bio": {"accounts": ["bio*"]}})
    assert "another policy" in findings(config)["hook"]["message"]
    install_hook(pbs, config, "update.qmgr", formula="")
    assert "hook" not in findings(config)


def test_doctor_sees_that_gpu_use_never_reaches_fairshare(pbs, tmp_path):
    config = write_site(tmp_path, pbs, ["fairshare"], BY_GROUP)
    found = findings(config)
    assert {"fair-share", "entity", "usage"} <= found.keys()
    assert "charged cput, so GPU use never reaches it" in found["usage"]["message"]
    pbs.put("sched_priv/sched_config", SCHED_CONFIG + FAIR)
    assert findings(config).keys() == {"no-shares"}
    pbs.put("sched_priv/sched_config", SCHED_CONFIG + FAIR + "fairshare_enforce_no_shares: False\n")
    assert findings(config) == {}
    pbs.qmgr('set sched preempt_prio = "express_queue, normal_jobs, fairshare"')
    assert findings(config)["preemption"]["level"] == "harm"
    pbs.qmgr('set sched preempt_prio = "express_queue, normal_jobs"', "set server job_sort_formula = ncpus")
    assert "only breaks its ties" in findings(config)["formula"]["message"]


def test_doctor_keeps_queues_from_preempting_and_sees_old_limits(pbs, tmp_path):
    def levers(top):
        return {"queue_priority": {"queues": {name: name for name in USERS}, "top": top}, "gpu_caps": {}}

    pbs.qmgr(
        *(f"create queue {name} queue_type=e,started=true" for name in USERS), "set server max_user_run = 5"
    )
    found = findings(write_site(tmp_path, pbs, levers(150), BY_QUEUE))
    assert {name: found[name]["level"] for name in ("preemption", "by-queue", "old-limits")} == {
        "preemption": "harm",
        "by-queue": "no effect",
        "old-limits": "broken",
    }
    assert "preemption" not in findings(config := write_site(tmp_path, pbs, levers(149), BY_QUEUE))
    pbs.qmgr("set queue mat Priority = 150")
    assert "mat is an express queue" in findings(config)["preemption"]["message"]
    pbs.put("sched_priv/sched_config", SCHED_CONFIG.replace(", ngpus", ""))
    assert "does not look at ngpus" in findings(config)["gpus"]["message"]


def test_init_finds_the_server_and_a_lever_that_fits(pbs, tmp_path, monkeypatch):
    monkeypatch.setenv("PBS_CONF_FILE", str(pbs.conf))
    config = write_site(tmp_path, pbs, [])
    install_hook(pbs, config)
    crowd(pbs, lambda name: ("-P", name))
    made = cli.data(
        "init", "--scheduler", "pbs", "--dir", tmp_path / "new", "--policy", tmp_path / "policy.yaml"
    )
    assert (made["cluster"], made["levers"]) == (pbs.name.partition(".")[0], ["domain_priority"])
    assert made["unfit"].keys() == {"fairshare", "queue_priority"}
    written = yaml.safe_load((tmp_path / "new" / "fairsteer.yaml").read_text())
    assert written["clusters"][made["cluster"]]["pbs"] == {"conf": str(pbs.conf)}
    cli.text("doctor", "--config", made["config"])
    starter = cli.data("init", "--scheduler", "pbs", "--dir", tmp_path / "starter")
    assert cli.data("policy", "targets", starter["policy"])
