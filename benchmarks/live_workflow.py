"""Runs 50 tasks behind their owner's other jobs on a real Slurm, without the lever and with it.

.venv/bin/python benchmarks/live_workflow.py
"""

import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path
from statistics import fmean

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from fairsteer.testbed.slurm import Testbed
from support import cli
from support.sites import write_site
from support.workflows import as_user, fans, status, until_over, write_workflow

OWN, OTHER, DEADLINE = "north-ai", "north-mat", 90


def waits(slurm, ids):
    rows = slurm.run("sacct", "-XPn", "-j", ",".join(ids), "-o", "Submit,Start").split()
    return fmean(between(*row.split("|")) for row in rows)


def between(first, last):
    return (datetime.fromisoformat(last) - datetime.fromisoformat(first)).total_seconds()


def race(slurm, folder, mode):
    tasks = {
        name: {"command": ["sleep", "2"], "runtime": "2s", "gpus": 1, "after": after}
        for name, after in fans(1, 16, 16, 16, 1).items()
    }
    path = write_workflow(folder / "w.yaml", tasks, account=OWN, deadline=f"{DEADLINE}s")
    config = write_site(folder, slurm, {"workflow_deadlines": {"lead": "10s", "margin": 1000}}, mode=mode)
    with cli.daemon(config):
        jobs = {OWN: [], OTHER: []}
        for number in range(140):
            account = OTHER if number % 10 == 9 else OWN
            jobs[account].append(slurm.submit(account, 1, 5 + number % 7))
        cli.text("workflow", "submit", path, "--max-gpus", slurm.gpus)
        time.sleep(DEADLINE / 2)
        chance = status(path)["chance"]
        end = until_over(path, 600)
        cli.wait_for(lambda: not slurm.run("squeue", "-h").strip(), 600)
    changed = {row.get("name") for row in cli.data("history", "--config", config)["changes"]}
    print(
        f"{mode}: {end['counts']} in {between(end['submitted'], end['ended']):.0f} s, deadline of "
        f"{DEADLINE} s met: {end['deadline_met']}; chance at half time: {chance}; mean wait of the owner's "
        f"other jobs {waits(slurm, jobs[OWN]):.0f} s, of another domain's {waits(slurm, jobs[OTHER]):.0f} s; "
        f"{len(changed & set(jobs[OWN]))} and {len(changed & set(jobs[OTHER]))} of those were changed",
        flush=True,
    )


if __name__ == "__main__":
    # A new cluster each time and no fairshare, so that age alone orders the jobs in both runs.
    for mode in ("enforce", "shadow"):
        with tempfile.TemporaryDirectory() as name:
            slurm = Testbed.up(Path(name) / "slurm", nodes=2, extra_conf={"PriorityWeightFairshare": "0"})
            try:
                with as_user(slurm):
                    race(slurm, Path(name), mode)
            finally:
                slurm.down()
