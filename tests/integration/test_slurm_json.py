"""A real Slurm's `sacct --json` gives the records that its `sacct -P` gives."""

import subprocess
import time

import pytest

from fairsteer.importers import slurm_json
from fairsteer.importers.files import read_tables
from fairsteer.importers.notes import Notes, Reading
from support.formats import merged, read

pytestmark = pytest.mark.slurm

COLUMNS = (
    "Cluster,JobIDRaw,JobID,Account,User,Group,Partition,QOS,Submit,Eligible,Start,End,ElapsedRaw,Suspended,"
    "State,AllocTRES,ReqTRES,TimelimitRaw,Reservation,ReservationId,Reason"
)


def wait_for(look, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, "Slurm did not get there in time"
        time.sleep(0.3)
    return found


def test_json_and_text_give_the_same_records(slurm, tmp_path):
    def output(*flags):
        env = {name: value for name, value in slurm.env.items() if name != "SLURM_TIME_FORMAT"} | {
            "TZ": "UTC"
        }
        return subprocess.check_output([*sacct, *flags], env=env, text=True, timeout=60)

    def text_records():
        (tmp_path / "jobs").write_text(output("-P", "--noconvert", "-o", COLUMNS))
        return merged(job for table in read_tables([tmp_path / "jobs"], strict) for job in table)

    def states(job_id):
        return [job.state for job in text_records() if job.job_id == job_id]

    strict = Reading(notes=Notes(strict=True))
    done = slurm.submit("north-ai", 1, 1, "--array=1-2")
    requeued = slurm.submit("north-bio", 2, 300, "--requeue")
    waiting = slurm.submit("north-mat", 1, 1, "--array=4-99%3", "--begin=now+1day")
    held = slurm.submit("south-ai", 3, 1, "--hold")
    cancelled = slurm.submit("south-bio", 4, 1, "--begin=now+1day")
    mine = [done, requeued, waiting, held, cancelled]
    sacct = ["sacct", "-a", "-X", "-D", "-j", ",".join(mine)]
    try:
        wait_for(lambda: states(requeued) == ["RUNNING"] and states(done) == ["COMPLETED"])
        # A job that ends before slurmdbd has heard of it leaves a record with little in it.
        wait_for(lambda: states(cancelled) == ["PENDING"])
        slurm.run("scancel", cancelled)
        slurm.run("scontrol", "requeuehold", requeued)
        wait_for(lambda: states(requeued)[0] == "REQUEUED" and states(cancelled) == ["CANCELLED"])

        def settled():
            before, from_json, after = (
                text_records(),
                merged(read(slurm_json, output("--json"), strict)),
                text_records(),
            )
            return before == after and all(job.state != "RUNNING" for job in after) and (from_json, after)

        from_json, from_text = wait_for(settled)
    finally:
        slurm.run("scancel", *mine)
    assert from_json == from_text
    first = {job.job_id: job for job in reversed(from_json)}
    assert (first[waiting].tasks, first[held].eligible, first[cancelled].start) == (3, None, None)
    assert [first[job_id].size.gpus for job_id in mine] == [1, 2, 1, 3, 4]
