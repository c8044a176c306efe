"""The real side of the fidelity benchmark: one workload on a fresh testbed."""

import contextlib
import sys
import tempfile
import time
from pathlib import Path

import yaml

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from fidelity_workload import (
    CALC_PERIOD,
    GPUS_PER_NODE,
    HORIZON,
    LEAD_IN,
    NODES,
    PATIENCE,
    TARGET,
    Ran,
    configuration,
    policy,
)

from fairsteer.testbed.layout import user_name
from fairsteer.testbed.processes import ServiceError
from fairsteer.testbed.slurm import Testbed
from fairsteer.whatif.strategies import SITES
from support import cli
from support.sites import with_epochs


def on_slurm(jobs, strategy):
    """What became of each job."""
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        folder = Path(name)
        slurm = Testbed.up(folder / "slurm", nodes=NODES, gpus_per_node=GPUS_PER_NODE, cpu_nodes=0)
        stack.callback(slurm.down)
        begin = _set_up(slurm, SITES[strategy])
        if strategy == "steer":
            daemon = stack.enter_context(cli.daemon(_write_site(folder, slurm, begin)))
        if time.time() > begin:
            sys.exit(f"setting up took over {LEAD_IN} seconds; try again on a quieter machine")
        ids = _submit(slurm, jobs, begin)
        _sleep_until(begin + HORIZON + 7)  # Slurm tells accounting of waiting jobs every five seconds
        if strategy == "steer":
            print(daemon.log(), file=sys.stderr)
        found = _from_accounting(slurm, begin)
        return [found[job] for job in ids]


def _set_up(slurm, site):
    """Gives Slurm the simulated site's shares and weights. Returns when the workload is to start."""
    for domain, share in TARGET.items():
        slurm.run("sacctmgr", "-i", "add", "account", domain, f"fairshare={share}")
    slurm.run("sacctmgr", "-i", "add", "user", user_name(), f"account={','.join(TARGET)}")
    settings = {
        "PriorityWeightAge": site.age_weight,
        "PriorityWeightFairshare": site.fairshare_weight,
        "PriorityWeightAssoc": site.association_weight,
        "PriorityWeightQOS": site.qos_weight,
        "PriorityWeightPartition": site.partition_weight,
        "PriorityMaxAge": site.max_age // 60,
        "PriorityDecayHalfLife": site.half_life // 60,
        "PriorityCalcPeriod": CALC_PERIOD // 60,
    }
    slurm.reconfigure({key: str(value) for key, value in settings.items()})
    # slurmctld calculates as it starts and once a period from then on, and writes this file each time.
    return int((slurm.layout.home / "state" / "priority_last_decay_ran").stat().st_mtime) + LEAD_IN


def _write_site(folder, slurm, begin):
    settings = configuration(slurm.cluster, slurm={"environment": slurm.env})
    (folder / "policy.yaml").write_text(yaml.safe_dump(policy(begin), sort_keys=False))
    (folder / "fairsteer.yaml").write_text(yaml.safe_dump(settings))
    return folder / "fairsteer.yaml"


def _submit(slurm, jobs, begin):
    """Submits each job in its second, and cancels it if it still waits when its patience is over."""
    ids = {}
    for second in range(HORIZON):
        _sleep_until(begin + second)
        ids[second] = [
            slurm.submit(job.domain, job.gpus, job.runtime, f"--time={job.minutes}")
            for job in jobs
            if job.submit == second
        ]
        if overdue := ids.get(second - PATIENCE):
            _sleep_until(begin + second + 0.5)
            _cancel_waiting(slurm, overdue)
    return [job for batch in ids.values() for job in batch]


def _cancel_waiting(slurm, ids):
    queue = slurm.run("squeue", "--noheader", "--state=PENDING", "--format=%i").split()
    if waiting := set(ids) & set(queue):
        with contextlib.suppress(ServiceError):  # one that has started meanwhile
            slurm.run("scancel", "--state=PENDING", *waiting)


def _from_accounting(slurm, begin):
    columns = "JobIDRaw,State,Submit,Start,End"
    rows = with_epochs(slurm, "sacct", "-aXPn", "-S", "now-1hours", "-E", "now", "-o", columns)
    found = {}
    for job, state, *times in (row.split("|") for row in rows.splitlines()):
        if state.split()[0] not in ("PENDING", "RUNNING", "COMPLETED", "CANCELLED"):
            sys.exit(f"job {job} ended as {state}, so the run does not count")
        submit, start, end = (int(stamp) - begin if stamp.isdigit() else None for stamp in times)
        # Some releases give a job that was cancelled while it waited a start, at its end.
        found[job] = Ran(submit, None if start == end else start, end)
    return found


def _sleep_until(moment):
    time.sleep(max(moment - time.time(), 0))
