"""Workflows on a real Slurm, as a user who has no store and no configuration."""

import json
import os
import shutil
import subprocess
import sys
from collections import Counter

import pytest

from fairsteer.schedulers.slurm.own_jobs import NAMELESS, OwnJobs
from support import cli
from support.sites import write_site
from support.workflows import as_user, fans, status, until_over, write_workflow

pytestmark = pytest.mark.slurm

ACCOUNT = "north-ai"
DIES_AFTER_SUCCESS = """#!/bin/sh
"{sbatch}" "$@" || exit
case "$*" in *--job-name=l1-3\\ *) kill -KILL $PPID; esac
"""


@pytest.fixture(scope="module")
def cluster(start_slurm):
    return start_slurm(nodes=2, gpus_per_node=2)


@pytest.fixture
def slurm(cluster):
    with as_user(cluster):
        yield cluster
    cluster.cancel_all()


def waiting(slurm, field):
    return dict(row.split() for row in slurm.run("squeue", "-h", "-tPD", "-o", f"%F {field}").splitlines())


def test_fifty_tasks_each_run_once_though_submit_is_killed_and_then_run_twice_at_once(slurm, tmp_path):
    parents = fans(1, 16, 16, 16, 1)
    tasks = {
        name: {"command": f"echo {name} >> ran", "runtime": "1s", "after": after}
        for name, after in parents.items()
    }
    path = write_workflow(tmp_path / "w.yaml", tasks, account=ACCOUNT, deadline="1h")
    command = [sys.executable, "-m", "fairsteer", "workflow", "submit", path, "--format", "json"]
    (tmp_path / "sbatch").write_text(DIES_AFTER_SUCCESS.format(sbatch=shutil.which("sbatch")))
    (tmp_path / "sbatch").chmod(0o755)
    first = subprocess.run(
        command, env=os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}, timeout=120
    )
    cut = status(path)
    assert (first.returncode, cut["outcome"]) == (-9, "interrupted")
    assert len(waiting(slurm, "%r")) == cut["counts"]["held"] + 1

    both = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]
    answers = [json.loads(process.communicate(timeout=120)[0]) for process in both]
    assert [task["job"] for task in answers[0]["tasks"]] == [task["job"] for task in answers[1]["tasks"]]
    end = until_over(path)
    assert (end["outcome"], end["counts"], end["deadline_met"]) == ("done", {"done": 50}, True)
    assert cli.data("workflow", "submit", path)["new_jobs"] == 0
    assert not waiting(slurm, "%r")
    ran = (tmp_path / "ran").read_text().split()
    assert Counter(ran) == Counter(list(parents))
    assert all(ran.index(parent) < ran.index(name) for name in parents for parent in parents[name])


def test_a_failure_is_reported_with_what_it_blocks_and_a_retry_runs_only_the_rest(slurm, tmp_path):
    folder, odd = tmp_path / "100%j sure", "$(touch x); 'a|b'\n#SBATCH --hold"
    words = [odd, ":", " ", "", "--wrap=id", "*"]
    folder.mkdir()
    tasks = {
        odd: {"command": ["printf", "<%s>", *words], "runtime": "1s"},
        "train": {
            "command": "echo $TZ.$LC_ALL$OMP_WAIT_POLICY; test -e fixed || exit 3",
            "runtime": "1s",
            "after": [odd],
        },
        "aside": {"command": "echo once >> aside", "runtime": "1s", "after": [odd], "gpus": 1},
        "score": {"command": ["true"], "runtime": "1s", "after": ["train"]},
        "report": {"command": ["true"], "runtime": "1s", "after": ["score", "aside"]},
    }
    path = write_workflow(folder / "w.yaml", tasks, account=ACCOUNT)
    refused = cli.run("workflow", "submit", path, "--partition", "none")
    assert refused.code == 1 and "nvalid partition" in refused.err
    with as_user(slurm):
        os.environ |= {"TZ": "Asia/Seoul", "LC_ALL": "C.UTF-8", "SBATCH_ARRAY_INX": "1-2"}
        cli.text("workflow", "submit", path)
    end = until_over(path)
    assert end["failures"] == [{"id": "train", "why": "exit status 3", "blocks": ["score", "report"]}]
    assert end["counts"] == {"done": 2, "failed": 1, "blocked": 2}
    assert "It blocks 2 tasks: score, report." in cli.text("workflow", "status", path, code=1)
    logs = {task["id"]: folder / task["log"] for task in end["tasks"]}
    assert logs[odd].read_text() == "".join(f"<{word}>" for word in words)
    assert logs["train"].read_text() == "Asia/Seoul.C.UTF-8\n"

    own, failed = OwnJobs(), next(task["job"] for task in end["tasks"] if task["id"] == "train")
    (past,) = cli.wait_for(lambda: [job for job in own.accounted([failed], own.uid, 0) if job.end])
    assert (past.state, past.exit) == ("FAILED", "exit status 3") and past.name in ("train", NAMELESS)

    (folder / "fixed").touch()
    assert cli.data("workflow", "submit", path, "--retry")["new_jobs"] == 3
    assert until_over(path)["counts"] == {"done": 5}
    assert sorted(file.name for file in folder.iterdir()) == ["aside", "fixed", "w.yaml", "w.yaml.run"]
    assert (folder / "aside").read_text() == "once\n"


def test_jobs_in_the_queue_are_planned_and_cancel_takes_only_its_own(slurm, tmp_path):
    tasks = {
        name: {"command": ["sleep", "600"], "runtime": "10m", "after": after}
        for name, after in fans(1, 2).items()
    }
    path = write_workflow(tmp_path / "w.yaml", tasks, account=ACCOUNT, deadline="2h")
    started = cli.data("workflow", "submit", path)
    twin = cli.data("workflow", "submit", path, "--dir", tmp_path / "twin")
    assert started["chance"] == 1
    array = slurm.submit(ACCOUNT, 1, 600, "--array=1-2", "--hold", "--job-name=l0-0")
    last = slurm.submit(ACCOUNT, 2, 600, f"--dependency=afterany:{array}")

    plan = cli.data("workflow", "plan", "--job", last)
    assert {task["id"]: (task["after"], task["gpus"]) for task in plan["tasks"]} == {
        f"{array}_1": ([], 1),
        f"{array}_2": ([], 1),
        last: ([f"{array}_1", f"{array}_2"], 2),
    }
    assert plan["makespan"] == 2 * 12 * 60
    assert len(cli.data("workflow", "plan", "--my-jobs")["tasks"]) == 9

    assert sorted(cli.data("workflow", "cancel", path)["cancelled"]) == sorted(
        task["job"] for task in started["tasks"]
    )
    assert until_over(path)["counts"] == {"cancelled": 3}
    left = set(slurm.run("squeue", "-h", "-o", "%F").split())
    assert left == {array, last, *(task["job"] for task in twin["tasks"])}


def test_under_its_owners_load_a_workflow_meets_its_deadline_only_with_the_lever(slurm, tmp_path):
    """Two halves of the cluster get the same jobs, and one is outside the policy's scope."""
    halves = {"helped": "gpu1", "alone": "gpu2"}
    for name, node in halves.items():
        slurm.run("scontrol", "create", f"PartitionName={name}", f"Nodes={node}")
    load = {name: slurm.submit(ACCOUNT, 1, 3, "--array=1-200", f"--partition={name}") for name in halves}
    slurm.run("scontrol", "update", f"JobId={load['helped']}", "Nice=7")
    tasks = {
        name: {"command": ["sleep", "1"], "runtime": "1s", "gpus": 1, "after": after}
        for name, after in fans(1, 2, 1).items()
    }
    paths = {
        name: write_workflow(
            tmp_path / f"{name}.yaml", tasks, account=ACCOUNT, partition=name, deadline="90s"
        )
        for name in halves
    }
    levers = {"workflow_deadlines": {"margin": 1000}}
    config = write_site(tmp_path, slurm, levers, policy={"scope": {"partitions": ["helped"]}})
    with cli.daemon(config):
        for path in paths.values():
            cli.text("workflow", "submit", path)
        assert until_over(paths["helped"])["deadline_met"]
        cli.wait_for(lambda: waiting(slurm, "%y")[load["helped"]] == "7")

    # It would be waiting still at its deadline, and for long after: two at a time, these take three seconds.
    ahead = slurm.run("squeue", "-h", "-r", "-tPD", "-j", load["alone"], "-o", "%i").split()
    assert len(ahead) * 3 / 2 > 90
    alone = status(paths["alone"])
    assert alone["counts"] == {"queued": 1, "waiting": 3}
    priorities = waiting(slurm, "%Q")
    assert int(priorities[load["alone"]]) >= int(priorities[alone["tasks"][0]["job"]])

    slurm.run("scontrol", "update", "PartitionName=helped", "State=DOWN")
    fixed = slurm.submit(ACCOUNT, 1, 3, "--partition=helped")
    slurm.run("scontrol", "update", f"JobId={fixed}", "Priority=20000000")
    cli.text("workflow", "submit", paths["helped"], "--dir", tmp_path / "again", "--deadline", "1s")
    assert cli.data("apply", "--config", config)["outcome"] == "applied"
    assert waiting(slurm, "%y")[fixed] == "0"
    assert int(waiting(slurm, "%y")[load["helped"]]) >= 1007
    cli.text("release", "--config", config)
    assert waiting(slurm, "%y")[load["helped"]] == "7"
