"""Reads, signals and requeues one job, and never its array's other tasks."""

from fairsteer.errors import SchedulerError
from fairsteer.model.cluster import QueuedJob
from fairsteer.schedulers.slurm.queue import read_queue
from fairsteer.schedulers.slurm.runner import Runner, failure
from fairsteer.schedulers.slurm.writes import JOB_IS_GONE, Command, is_job_id

_SIGNALS = ("URG", "USR1", "USR2")


def read_job(runner: Runner, job_id: str) -> QueuedJob | None:
    if not is_job_id(job_id):
        raise SchedulerError(f"{job_id!r} is not a job id.")
    try:
        # Any signal makes Slurm strike a scrontab job from its owner's table, and squeue cannot tell one.
        recurs = "CronJob=Yes" in runner.ask("scontrol", "--local", "--oneliner", "show", "job", job_id)
        found = read_queue(runner, loans=True, only=job_id)
    except SchedulerError as error:
        if JOB_IS_GONE.search(str(error)):
            return None
        raise
    job = next((job for job in found if job.job_id == job_id), None)
    return job._replace(requeueable=False) if job and recurs else job


def signal(runner: Runner, job: QueuedJob, name: str) -> None:
    if name not in _SIGNALS:
        raise SchedulerError(f"Refused to send {name!r} to job {job.job_id}: that is no signal for a notice.")
    _run(runner, ("scancel", "--batch", f"--signal={name}", _alone(job)))


def requeue(runner: Runner, job: QueuedJob) -> None:
    """Without `Incomplete`, a job that has finished a moment ago would be run all over again."""
    _run(runner, ("scontrol", "--local", "requeue", "Incomplete", _alone(job)))


def _alone(job: QueuedJob) -> str:
    """One task of an array has the array's own id, which Slurm takes to mean every task."""
    name = job.task_id or job.job_id
    whole, _, task = name.partition("_")
    if not job.requeueable or not is_job_id(whole) or (job.task_id and not task.isdecimal()):
        raise SchedulerError(f"Refused to touch job {name!r}: it is not one job that can be requeued.")
    return name


def _run(runner: Runner, command: Command) -> None:
    answer = runner.change(*command)
    if answer.returncode != 0:
        raise failure(answer)
