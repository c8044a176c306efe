"""Each lever changes which job a real Slurm starts next, and `release` leaves no trace of it."""

import pytest

from support import cli
from support.sites import LEVERS, SIBLINGS, add_own_objects, settings, submit_options, write_site

pytestmark = pytest.mark.slurm

HOLDING = {"ai": 7, "mat": 5, "bio": 4}
"""Against 60/30/10, ai is behind and bio far ahead. Age and equal fairshare both favour bio."""


@pytest.fixture(scope="module")
def cluster(start_slurm):
    slurm = start_slurm()
    add_own_objects(slurm)
    return slurm


@pytest.fixture
def slurm(cluster):
    yield cluster
    cluster.cancel_all()


def states(slurm):
    return dict(line.split() for line in slurm.run("squeue", "-h", "-o", "%i %T").splitlines())


def fill(slurm, holding, lever=""):
    running = [slurm.submit(name, gpus, 900, *submit_options(lever, name)) for name, gpus in holding.items()]
    cli.wait_for(lambda: [states(slurm)[job] for job in running] == ["RUNNING"] * len(running))
    return running


def by_priority(slurm, jobs):
    slurm.refresh_priorities(list(jobs.values()))
    priority = dict(line.split() for line in slurm.run("squeue", "-h", "-o", "%i %Q").splitlines())
    return sorted(jobs, key=lambda name: (-int(priority[jobs[name]]), int(jobs[name])))


def apply_until_steady(config):
    cli.wait_for(lambda: cli.data("apply", "--config", config)["outcome"] == "steady", 30)


@pytest.mark.parametrize("lever", [lever for lever in LEVERS if lever not in ("gpu_caps", "fairshare")])
def test_a_priority_lever_starts_jobs_in_order_of_need(slurm, tmp_path, lever):
    config = write_site(tmp_path, slurm, {lever: LEVERS[lever]}, SIBLINGS)
    check_start_order(slurm, config, lever)


def test_fairshare_weights_start_jobs_in_order_of_need(start_slurm, tmp_path):
    slurm = start_slurm(extra_conf={"PriorityWeightFairshare": "1000000"})
    add_own_objects(slurm)
    check_start_order(slurm, write_site(tmp_path, slurm, ["fairshare"], SIBLINGS), "fairshare")


def check_start_order(slurm, config, lever):
    before = settings(slurm)
    running = fill(slurm, HOLDING, lever)
    jobs = {}
    for name in ("bio", "mat", "ai"):
        jobs[name] = slurm.submit(name, slurm.gpus, 1, *submit_options(lever, name))
        cli.wait_for(lambda: by_priority(slurm, jobs) == list(jobs))
    assert not [f for f in cli.data("doctor", "--config", config)["findings"] if f["blocks"]]

    apply_until_steady(config)
    cli.wait_for(lambda: by_priority(slurm, jobs) == ["ai", "mat", "bio"], 90)  # Fair Tree takes a minute
    slurm.run("scancel", *running)
    cli.wait_for(lambda: not states(slurm))

    def started():
        rows = slurm.run("sacct", "-XPn", "-j", ",".join(jobs.values()), "-o", "Start,Account,State").split()
        return [row.split("|")[1] for row in sorted(rows) if row.endswith("COMPLETED")]

    assert cli.wait_for(lambda: len(started()) == 3 and started()) == ["ai", "mat", "bio"]
    cli.text("release", "--config", config)
    assert settings(slurm) == before


def test_a_cap_passes_freed_gpus_to_the_domain_in_need_and_is_lifted_when_they_would_idle(slurm, tmp_path):
    config, before = write_site(tmp_path, slurm, ["gpu_caps"], SIBLINGS), settings(slurm)
    keeps, leaves = fill(slurm, {"bio": 8}) + fill(slurm, {"bio": 8})
    older = slurm.submit("bio", 4, 900)
    newer = slurm.submit("ai", 4, 900), slurm.submit("ai", 4, 900)

    apply_until_steady(config)
    assert cli.data("status", "--config", config)["held"] == [
        {"kind": "account", "name": "bio", "field": "gpu_cap", "original": None, "value": 8}
    ]
    assert states(slurm)[keeps] == states(slurm)[leaves] == "RUNNING"
    too_wide = slurm.submit("bio", 12, 1)  # is accepted, though it is wider than the cap
    slurm.run("scancel", leaves, too_wide)
    cli.wait_for(lambda: [states(slurm)[job] for job in newer] == ["RUNNING"] * 2)
    assert states(slurm)[older] == "PENDING"

    slurm.run("scancel", *newer)
    cli.wait_for(lambda: len(states(slurm)) == 2)
    apply_until_steady(config)
    cli.wait_for(lambda: states(slurm)[older] == "RUNNING")
    assert settings(slurm) == before


def test_a_hard_ceiling_holds_but_does_not_strand_a_job_that_takes_a_whole_node(slurm, tmp_path):
    domains = {name: {"share": 1, "accounts": [name]} for name in HOLDING}
    domains["bio"] |= {"ceiling": "20%", "hard_ceiling": True}
    config = write_site(tmp_path, slurm, ["gpu_caps"], policy={"domains": domains})
    before = settings(slurm)
    apply_until_steady(config)
    job = slurm.submit("bio", 1, 900, "--exclusive")
    cli.wait_for(lambda: slurm.run("squeue", "-h", "-o", "%r").strip() == "AssocGrpGRES")

    cli.text("apply", "--config", config)
    cli.wait_for(lambda: states(slurm)[job] == "RUNNING")
    apply_until_steady(config)

    assert [held["value"] for held in cli.data("status", "--config", config)["held"]] == [3]
    assert "GPU caps stay in force (bio at 3)" in cli.run("pause", "--config", config).err
    cli.text("release", "--config", config)
    assert settings(slurm) == before


def test_with_a_scope_the_cpu_queue_keeps_its_order(slurm, tmp_path):
    scope = {"scope": {"partitions": ["gpu"]}}
    config = write_site(
        tmp_path, slurm, ["account_priority", "job_site_factor", "fairshare"], SIBLINGS, policy=scope
    )
    before = settings(slurm)
    fill(slurm, HOLDING)
    blocker = slurm.submit("bio", 0, 900, "--exclusive")
    cli.wait_for(lambda: states(slurm)[blocker] == "RUNNING")
    on_cpus = {name: slurm.submit(name, 0, 1) for name in ("bio", "mat", "ai")}
    on_gpus = {name: slurm.submit(name, 1, 1) for name in ("bio", "mat", "ai")}

    found = cli.data("doctor", "--config", config, code=1)["findings"]
    assert {f["lever"] for f in found if f["check"] == "scope" and f["blocks"]} == {
        "account_priority",
        "fairshare",
    }
    apply_until_steady(config)

    assert by_priority(slurm, on_gpus) == ["ai", "mat", "bio"]
    assert {change["name"] for change in cli.data("history", "--config", config)["changes"]} == set(
        on_gpus.values()
    )
    for job in on_cpus.values():  # The sprio of 24.11 refuses a list.
        assert slurm.run("sprio", "-h", "-o", "%S %B", "-j", job).split() == ["0", "0"]
    assert settings(slurm) == before


def test_release_takes_site_factors_off_waiting_held_and_running_jobs(slurm, tmp_path, request):
    config = write_site(tmp_path, slurm, ["job_site_factor"], SIBLINGS)
    freed, *_ = fill(slurm, HOLDING)
    runs, held, waits = (
        slurm.submit("ai", 7, 900),
        slurm.submit("mat", 8, 900),
        slurm.submit("bio", 8, 900, "--array=1-3"),
    )
    apply_until_steady(config)
    slurm.run("scontrol", "hold", held)
    slurm.run("scancel", freed)
    cli.wait_for(lambda: states(slurm)[runs] == "RUNNING")

    released = cli.data("release", "--config", config)["changes"]

    assert {change["name"]: change["status"] for change in released} == {
        runs: "sent",
        held: "sent",
        waits: "applied",
    }
    slurm.run("scontrol", "update", "PartitionName=gpu", "State=DOWN")
    request.addfinalizer(lambda: slurm.run("scontrol", "update", "PartitionName=gpu", "State=UP"))
    slurm.run("scontrol", "requeue", runs)
    cli.wait_for(lambda: states(slurm)[runs] == "PENDING")
    slurm.run("scontrol", "release", held)
    slurm.run("scontrol", "update", f"JobId={runs}", "StartTime=now")

    def factors():
        slurm.refresh_priorities([runs, held, waits])
        return slurm.run("sprio", "-h", "-o", "%S").split()

    assert cli.wait_for(lambda: len(factors()) >= 3 and set(factors())) == {"0"}


def test_with_a_scope_account_priority_goes_on_per_partition_associations(slurm, tmp_path):
    user = slurm.run("sacctmgr", "-nP", "show", "assoc", "account=ai", "format=user").split()[0]
    accounts = {name: [f"part-{name}"] for name in HOLDING}
    for (account,) in accounts.values():
        slurm.run("sacctmgr", "-i", "add", "account", account)
        slurm.run("sacctmgr", "-i", "add", "user", user, f"account={account}", "partition=gpu,cpu")
    config = write_site(
        tmp_path, slurm, ["account_priority"], accounts, policy={"scope": {"partitions": "gpu"}}
    )
    before = settings(slurm)
    fill(slurm, {f"part-{name}": gpus for name, gpus in HOLDING.items()})
    blocker = slurm.submit("part-bio", 0, 900, "--exclusive")
    cli.wait_for(lambda: states(slurm)[blocker] == "RUNNING")
    on_cpus = slurm.submit("part-ai", 0, 1)
    on_gpus = {name: slurm.submit(f"part-{name}", 1, 1) for name in ("bio", "mat", "ai")}

    apply_until_steady(config)

    assert by_priority(slurm, on_gpus) == ["ai", "mat", "bio"]
    slurm.refresh_priorities([on_cpus])
    assert slurm.run("sprio", "-h", "-o", "%B", "-j", on_cpus).split() == ["0"]
    cli.text("release", "--config", config)
    assert settings(slurm) == before
