"""Loans recalled on a real Slurm."""

import pytest

from fairsteer.errors import SchedulerError
from fairsteer.schedulers.slurm.adapter import SlurmCommands
from support import cli
from support.sites import with_epochs, write_site

pytestmark = pytest.mark.slurm
GRACE = 3
LOANS = {"qos": ["loan"], "minimum_run": "2s", "grace": f"{GRACE}s", "most_recalls": 1}


@pytest.fixture(scope="module")
def slurm(start_slurm):
    slurm = start_slurm(nodes=2, cpu_nodes=0)
    slurm.run("sacctmgr", "-i", "add", "qos", "loan")
    slurm.run("sacctmgr", "-i", "modify", "user", "where", "account=north-bio", "set", "qos+=loan")
    return slurm


@pytest.fixture
def empty(slurm):
    yield
    slurm.cancel_all()


def jobs(slurm):
    """Each job's or task's state and restarts."""
    rows = slurm.run("squeue", "-hr", "-O", "JobArrayID:20,State:20,RestartCnt:5").splitlines()
    return {name: (state, int(restarts)) for name, state, restarts in map(str.split, rows)}


def all_run(slurm, *names):
    cli.wait_for(lambda: {name for name, (state, _) in jobs(slurm).items() if state == "RUNNING"} >= {*names})


def test_the_daemon_recalls_only_what_was_offered_and_only_so_often(slurm, empty, tmp_path):
    saved, script = tmp_path / "saved", tmp_path / "job.sh"
    script.write_text("#!/bin/sh\ntrap 'date +%s >> \"$1\"' URG\nwhile :; do sleep 600 & wait; done\n")
    options = ["--parsable", "--output=/dev/null", "--account=north-bio", "--time=20", "--qos=loan"]
    trapping = slurm.run("sbatch", *options, "--gpus=2", str(script), str(saved)).strip()
    plain = slurm.submit("north-bio", 2, 600, "--qos=loan")
    kept = [
        slurm.submit("north-bio", 2, 600),
        slurm.submit("north-bio", 2, 600, "--qos=loan", "--no-requeue"),
    ]
    all_run(slurm, trapping, plain, *kept)
    waiter = slurm.submit("south-ai", 4, 600)
    config = write_site(
        tmp_path, slurm, {"account_priority": {}, "loans": LOANS}, guards={"max_step": "100%"}
    )
    assert "loans: can be used; 2 jobs on loan now" in cli.text("doctor", "--config", config)
    with cli.daemon(config):
        all_run(slurm, waiter)
        assert [jobs(slurm)[job][1] for job in (trapping, plain, *kept)] == [1, 1, 0, 0]

    slurm.run("scancel", waiter)
    for job in (trapping, plain):  # Slurm makes a requeued job wait two minutes.
        cli.wait_for(lambda job=job: jobs(slurm)[job][0] == "PENDING")
        slurm.run("scontrol", "update", f"JobId={job}", "StartTime=now+1")
    all_run(slurm, trapping, plain)
    second = slurm.submit("south-ai", 4, 600)
    (laxer := tmp_path / "laxer.yaml").write_text(
        config.read_text().replace("most_recalls: 1", "most_recalls: 2")
    )
    cli.wait_for(lambda: cli.text("plan", "--config", laxer).count("give notice") == 2)
    assert cli.data("plan", "--config", config)["loans"] == []
    assert jobs(slurm)[second] == ("PENDING", 0)
    loans = [
        entry for entry in cli.data("history", "--config", config)["changes"] if entry["lever"] == "loans"
    ]
    for job in (trapping, plain):
        done = [(entry["action"], entry["status"]) for entry in loans if entry["name"] == job]
        assert done == [("notice", "closed"), ("recall", "applied")]
    assert len(loans) == 4
    told = " ".join(cli.data("explain", trapping, "--config", config)["explanation"])
    assert "fairsteer requeued it" in told and "restarted 1 time, which is the most allowed" in told
    assert "a recall cannot be undone" in cli.run("release", "--dry-run", "--config", config).err

    slurm.cancel_all()

    def ended_runs():
        columns = "JobIDRaw,State,End,ElapsedRaw"
        rows = with_epochs(slurm, "sacct", "-XDPn", "-A", "north-bio", "-S", "now-1hours", "-o", columns)
        runs = [row.split("|") for row in rows.splitlines()]
        return runs if all(end.isdigit() for _, _, end, _ in runs) else None

    runs = cli.wait_for(ended_runs)
    requeued = {job: int(end) for job, state, end, _ in runs if state == "REQUEUED"}
    assert requeued.keys() == {trapping, plain}
    assert requeued[trapping] - int(saved.read_text()) >= GRACE - 1, "one signal, a grace time before the end"
    cli.text("plan", "--config", config)
    rows = {row["name"]: row for row in cli.data("usage", "--config", config, "--by", "account")["rows"]}
    assert rows["north-bio"]["jobs"] == len(runs) == 6
    assert rows["north-bio"]["hours"] * 3600 == pytest.approx(sum(2 * int(run[3]) for run in runs), abs=0.5)


def test_one_task_is_touched_and_never_a_job_in_parts_or_one_that_has_ended(slurm, empty, monkeypatch):
    monkeypatch.setenv("SCANCEL_PARTITION", "elsewhere")
    scheduler = SlurmCommands(slurm.cluster, environment=slurm.env, loans=True)
    array = slurm.submit("south-mat", 1, 600, "--array=1-3")
    part = ["--account=south-mat", "--gpus=1", "--time=5"]
    whole = slurm.run("sbatch", "--parsable", "-o/dev/null", "--wrap=sleep 600", *part, ":", *part).strip()
    short = slurm.submit("south-mat", 1, 600)
    all_run(slurm, f"{array}_1", f"{array}_2", f"{array}_3", f"{whole}+0", f"{whole}+1", short)

    queue = scheduler.snapshot().queue
    assert all(scheduler.read_job(job.job_id)._replace(priority=job.priority) == job for job in queue)
    assert [job.requeueable for job in queue if job.handle == whole] == [False, False]
    with pytest.raises(SchedulerError, match="Refused"):
        scheduler.requeue(scheduler.read_job(whole))

    ended = scheduler.read_job(short)
    scheduler.signal(ended, "USR1")  # It has no trap.
    cli.wait_for(lambda: short not in jobs(slurm))
    scheduler.requeue(ended)
    assert scheduler.read_job(short) is None and scheduler.read_job("99999") is None

    last = scheduler.read_job(array)
    assert last.task_id == f"{array}_3", "this task has the id of the whole array"
    scheduler.requeue(last)
    assert scheduler.read_job(array).restarts == 1
    assert [jobs(slurm)[f"{array}_{task}"] for task in (1, 2)] == [("RUNNING", 0)] * 2

    pair = slurm.submit("south-mat", 1, 600, "--array=1-2")
    all_run(slurm, f"{pair}_1", f"{pair}_2")
    scheduler.signal(scheduler.read_job(pair), "USR1")
    cli.wait_for(lambda: f"{pair}_2" not in jobs(slurm))
    assert jobs(slurm)[f"{pair}_1"] == ("RUNNING", 0)


def test_a_qos_that_jobs_get_without_asking_is_refused(slurm, tmp_path):
    config = write_site(tmp_path, slurm, {"account_priority": {}, "loans": {"qos": "normal"}})
    assert "so they have not opted in" in " ".join(cli.text("doctor", "--config", config, code=1).split())
