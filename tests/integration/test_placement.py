"""Placement by class on a real Slurm with two kinds of node."""

import time
from pathlib import Path

import pytest

from fairsteer.shipped import shipped
from support import cli
from support.sites import settings, write_site

pytestmark = pytest.mark.slurm
# Left to itself, Slurm takes gpu1.
NODES = {
    "NodeName=gpu1": "Features=v100 Weight=1 TmpDisk=2048",
    "NodeName=gpu2": "Features=a100 Weight=2",
}
ADVISERS = {"placement": {"pools": {"gpu": ["a100"], "standard": ["v100"]}}}
LONG = 1200
FILTER = """\
local loaded, placement = pcall(dofile, "{module}")
function slurm_job_submit(job_desc, part_list, submit_uid)
    if loaded then placement.advise(job_desc, part_list, "{table}") end
    return slurm.SUCCESS
end
function slurm_job_modify(job_desc, job_rec, part_list, modify_uid)
    return slurm.SUCCESS
end
"""


@pytest.fixture(scope="module")
def cluster(start_slurm):
    return start_slurm(nodes=2, cpu_nodes=0, extra_conf=NODES)


@pytest.fixture
def slurm(cluster):
    yield cluster
    cluster.cancel_all()


def shown(slurm, job, column):
    return slurm.run("squeue", "-h", "-j", job, "-O", f"{column}:60").strip().replace("(null)", "")


def lands(slurm, job):
    return cli.wait_for(lambda: shown(slurm, job, "NodeList"))


def released(slurm, job):
    slurm.run("scontrol", "release", job)
    return lands(slurm, job)


def test_partitions_get_priorities_by_class_and_are_put_back(slurm, tmp_path):
    slurm.run("scontrol", "create", "PartitionName=short", "Nodes=gpu[1-2]")
    before = settings(slurm)
    lands(slurm, slurm.submit("north-bio", 8, LONG))
    light, heavy = slurm.submit("north-bio", 1, 60, "-pshort"), slurm.submit("north-bio", 1, LONG)
    slurm.submit("north-ai", 8, LONG)
    config = write_site(
        tmp_path, slurm, {"class_priority": {"partitions": ["gpu", "short"]}}, guards={"max_step": "100%"}
    )
    cli.text("apply", "--config", config)
    assert slurm.run("sinfo", "-h", "-O", "PartitionName,PriorityJobFactor").split() == [
        "gpu",
        "100",
        "short",
        "50",
    ]
    slurm.refresh_priorities([light, heavy])
    assert int(shown(slurm, heavy, "PriorityLong")) > int(shown(slurm, light, "PriorityLong")) + 40_000
    cli.text("release", "--config", config)
    assert settings(slurm) == before
    slurm.cancel_all()
    slurm.run("scontrol", "delete", "PartitionName=short")


def test_jobs_land_in_their_pool_while_it_has_room_and_run_elsewhere_when_not(slurm, tmp_path):
    unadvised = slurm.submit("north-ai", 1, LONG)
    assert lands(slurm, unadvised) == "gpu1"
    first, second, third = (slurm.submit("north-ai", 2, LONG, "--hold") for _ in range(3))
    light = slurm.submit("north-mat", 1, 300, "--hold")
    own = [
        slurm.submit("north-bio", 1, LONG, "--hold", o)
        for o in ("-Cv100", "--prefer=v100", "--comment=hint: x")
    ]
    spare = slurm.submit("north-bio", 1, LONG, "--hold", "--array=1-2")
    config = write_site(tmp_path, slurm, {"job_placement": {}}, mode="shadow", advisers=ADVISERS)
    assert len(cli.data("plan", "--config", config)["changes"]) == 5
    assert cli.data("place", first, "--config", config)["chosen"] == ["gpu2"]
    assert "leaves it alone: it asks for features" in cli.text("place", own[0], "--config", config)
    assert cli.data("place", "--config", config)["power_down"] == ["gpu2"]
    assert not shown(slurm, first, "Prefer")

    write_site(tmp_path, slurm, {"job_placement": {}}, advisers=ADVISERS)
    cli.text("apply", "--config", config)
    preferred = [shown(slurm, job, "Prefer") for job in (first, light, spare, *own)]
    assert preferred == ["a100", "v100", "a100", "", "v100", ""]
    assert cli.data("plan", "--config", config)["changes"] == []
    assert [released(slurm, job) for job in (first, light, second, third)] == ["gpu2", "gpu1", "gpu2", "gpu1"]
    cli.text("release", "--config", config)
    assert [shown(slurm, job, "Prefer") for job in (spare, own[1])] == ["", "v100"]


def test_a_job_whose_preference_can_never_be_met_is_freed(slurm, tmp_path):
    """Only gpu1 has a disk, and the queue does not show that the job needs one."""
    blocker = slurm.submit("north-ai", 4, LONG)
    assert lands(slurm, blocker) == "gpu1"
    job = slurm.submit("north-ai", 1, LONG, "--tmp=1G")
    config = write_site(tmp_path, slurm, {"job_placement": {}}, advisers=ADVISERS)
    cli.text("apply", "--config", config)
    assert shown(slurm, job, "Prefer") == "a100"
    if not slurm.release.startswith("22."):  # That release does not hold it.
        cli.wait_for(lambda: shown(slurm, job, "Reason") == "BadConstraints")
    cli.text("apply", "--config", config)
    slurm.run("scancel", blocker)
    assert lands(slurm, job) == "gpu1"


def test_a_job_on_loan_is_requeued_onto_the_faster_pool_once_that_has_room(slurm, tmp_path):
    slurm.run("sacctmgr", "-i", "add", "qos", "loan")
    slurm.run("sacctmgr", "-i", "modify", "user", "where", "account=north-bio", "set", "qos+=loan")
    blocker = slurm.submit("north-ai", 4, LONG, "-wgpu2")
    jobs = [slurm.submit("north-bio", 2, LONG, "--hold", f"--qos={qos}") for qos in ("loan", "normal")]
    cheap = {"requeue": True, "checkpoint": "1s", "warm_up": "0s", "least_gain": "1s"}
    placement = ADVISERS["placement"] | {"hardware": {"a100": {"speed": {"ai": 9}}}, "rebalance": cheap}
    loans = {"qos": ["loan"], "minimum_run": "1s", "grace": "1s"}
    levers = {"account_priority": {}, "job_placement": {}, "loans": loans}
    config = write_site(tmp_path, slurm, levers, advisers={"placement": placement})
    cli.text("apply", "--config", config)
    assert [released(slurm, job) for job in jobs] == ["gpu1", "gpu1"]
    slurm.run("scancel", blocker)
    cli.wait_for(lambda: cli.text("apply", "--config", config) and shown(slurm, jobs[0], "RestartCnt") == "1")
    cli.wait_for(lambda: shown(slurm, jobs[0], "State") == "PENDING")
    slurm.run("scontrol", "update", f"JobId={jobs[0]}", "StartTime=now+1")  # Or it would wait two minutes.
    assert [lands(slurm, job) for job in jobs] == ["gpu2", "gpu1"]


def test_the_submit_filter_follows_the_table_and_lets_every_job_through(slurm, tmp_path):
    def prefers(*options, gpus=1, seconds=LONG):
        return shown(slurm, slurm.submit("north-ai", gpus, seconds, "--hold", *options), "Prefer")

    def with_table(text, expected):
        """The filter reads the table again every few seconds."""
        table.write_text(text)
        cli.wait_for(lambda: prefers() == expected, 20)

    table, module = tmp_path / "table", shipped("slurm-conf") / "fairsteer_placement.lua"
    config = write_site(tmp_path, slurm, {"job_placement": {"table": str(table)}}, advisers=ADVISERS)
    assert "ignore_prefer_validation" in cli.run("doctor", "--config", config).out
    Path(slurm.env["SLURM_CONF"]).with_name("job_submit.lua").write_text(
        FILTER.format(module=module, table=table)
    )
    quick = "batch_sched_delay=0,sched_interval=1,bf_interval=1,ignore_prefer_validation"
    slurm.reconfigure(NODES | {"JobSubmitPlugins": "lua", "SchedulerParameters": quick})
    assert prefers() == ""
    slurm.cancel_all()
    with cli.daemon(config):
        cli.wait_for(table.exists)
    rules = "".join(table.read_text().splitlines(keepends=True)[1:])
    good = f"fairsteer-placement 1 {int(time.time()) + 600}\n{rules}"

    with_table(good, "a100")
    assert [lands(slurm, slurm.submit("north-ai", 3, LONG)) for _ in range(2)] == ["gpu2", "gpu1"]
    assert [prefers(seconds=60), prefers("--prefer=v100"), prefers("--gres=gpu:2", gpus=0)] == [
        "v100",
        "v100",
        "a100",
    ]
    own = ("-Cv100", "-wgpu1", "--comment=Hint: x", "--tmp=1G", "--gpus=8", "-N2")
    assert [prefers(option, gpus=2) for option in own] == [""] * len(own)
    with_table(good.replace("small 1 16 10", "small x\nos.exit(1)"), "")
    with_table(good.replace("a100", "gone"), "gone")
    assert lands(slurm, slurm.submit("north-ai", 1, LONG))
    with_table(f"fairsteer-placement 1 1\n{rules}", "")
