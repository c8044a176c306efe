"""The check that ends each drill must be able to fail. Here each thing that it looks for is really done."""

import pytest

from drills.site import CAP
from drills.waiting import until
from support.ways import state

pytestmark = pytest.mark.drills

ONE_JOB = "(job_id, submit_time) = (SELECT job_id, submit_time FROM was WHERE end_time > 0 LIMIT 1)"
CAP_ROW = "name = 'bio' AND field = 'gpu_cap'"
LAST_CAP = f"id = (SELECT max(id) FROM was WHERE {CAP_ROW})"
DAMAGE = [
    ("jobs", f"DELETE FROM jobs WHERE {ONE_JOB}", "is lost"),
    (
        "jobs",
        f"UPDATE jobs SET submit_time = 1 WHERE {ONE_JOB}; "
        f"INSERT INTO jobs SELECT * FROM was WHERE {ONE_JOB}",
        "is doubled",
    ),
    ("jobs", f"UPDATE jobs SET elapsed = elapsed + 1 WHERE {ONE_JOB}", "differs"),
    ("jobs", "UPDATE jobs SET end_time = NULL", "differs"),
    ("journal", f"UPDATE journal SET status = 'intended' WHERE {LAST_CAP}", "is left open"),
    ("journal", f"UPDATE journal SET status = 'failed' WHERE {LAST_CAP}", "but Slurm has"),
    ("journal", f"UPDATE journal SET old_value = 99 WHERE {LAST_CAP}", "starts from 99"),
    ("journal", f"UPDATE journal SET action = 'changed by hand' WHERE {LAST_CAP}", "wrongly taken"),
    ("journal", f"DELETE FROM journal WHERE {CAP_ROW}", "is not in the journal"),
    ("holdings", f"DELETE FROM holdings WHERE {CAP_ROW}", "nothing holds its original"),
    ("holdings", f"UPDATE holdings SET original = 99 WHERE {CAP_ROW}", "is held as 99"),
    ("holdings", f"UPDATE holdings SET written = 99 WHERE {CAP_ROW}", "is held at 99"),
    ("holdings", f"UPDATE holdings SET yielded = true WHERE {CAP_ROW}", "wrong about a change by hand"),
]


def test_damage_to_the_store_and_to_jobs_is_found(site):
    site.steering()
    until(lambda: any(record.end for record in site.cluster.records().values()), "a job has ended", pause=0.5)
    settled = site.settle()

    def finds(words):
        return any(words in fault for fault in site.faults(*settled))

    assert list(site.faults(*settled)) == []
    for table, damage, words in DAMAGE:
        site.store.execute(f"CREATE TABLE was AS TABLE {table}; {damage}")
        assert finds(words), damage
        site.store.execute(f"DELETE FROM {table}; INSERT INTO {table} TABLE was; DROP TABLE was")
    assert list(site.faults(*settled)) == []

    site.users.submit("ai", 1, 1, "--qos=none-such")
    assert finds("a job was refused")
    job = site.cluster.bed.submit("north-ai", 0, 300, "--requeue")
    until(lambda: state(site.cluster.bed, job) == "RUNNING", "it runs", pause=0.3)
    site.cluster.run("scontrol", "requeue", job)
    until(lambda: state(site.cluster.bed, job) == "PENDING", "it waits", pause=0.3)
    # slurmd refuses a job in the second in which it has ended the job's last run.
    site.cluster.run("scontrol", "update", f"JobId={job}", "StartTime=now+3")
    until(lambda: state(site.cluster.bed, job) == "RUNNING", "it runs again", pause=0.3)
    site.cluster.run("scancel", job)
    until(lambda: finds(f"job {job} was requeued"), "the requeue is found", pause=0.5)
    until(lambda: finds(f"job {job} was killed: CANCELLED"), "the kill is found", pause=0.5)


def test_a_release_that_leaves_something_behind_is_found(site):
    site.steering()
    with pytest.raises(AssertionError, match="release leaves"):
        site.check(undo=lambda: site.cluster.edit("bio", "grptres=gres/gpu=8"))
    assert site.is_set(CAP)
