"""`fairsteer place`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from fairsteer.cli import options as o
from fairsteer.cli.clusters import Answer, configured, show
from fairsteer.cli.mix_options import NodesFile
from fairsteer.cli.output import warn
from fairsteer.cli.sweep_options import some_time
from fairsteer.errors import InputError
from fairsteer.model.classes import JobClass
from fairsteer.model.text import listed

if TYPE_CHECKING:
    from fairsteer.advisers.placement.fleet import Fleet, Task
    from fairsteer.advisers.placement.live import Scene

app = typer.Typer()


def _count(text: str, least: int = 0) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 16 and least <= int(text) <= 100_000):
        raise ValueError(f"write a whole number from {least} to 100000")
    return int(text)


def _memory(text: str) -> float:
    from fairsteer.advisers.placement.files import gigabytes

    return gigabytes(text)


def _confidence(text: str) -> float:
    from fairsteer.settings.fields import parse_fraction

    if (chance := 1.0 if text.strip() == "1" else parse_fraction(text.strip())) < 0.25:
        raise ValueError("the likeliest of four classes has at least 25%")
    return chance


@app.command()
def place(
    job: Annotated[
        str | None,
        typer.Argument(metavar="JOB", help="A job of the queue or the jobs file.", show_default=False),
    ] = None,
    nodes_file: NodesFile = None,
    jobs_file: Annotated[
        Path | None, typer.Option("--jobs-file", metavar="FILE", help="Waiting and running jobs.")
    ] = None,
    gpus: Annotated[int | None, o.parsed("--gpus", _count, "N", "A new job's GPUs in all.")] = None,
    cpus: Annotated[int | None, o.parsed("--cpus", _count, "N", "Its CPUs in all.")] = None,
    memory: Annotated[float | None, o.parsed("--memory", _memory, "GB", "Its memory in all.")] = None,
    nodes: Annotated[
        int | None, o.parsed("--nodes", partial(_count, least=1), "N", "Its nodes.", show_default="fewest")
    ] = None,
    time: Annotated[
        int | None, o.parsed("--time", some_time, "DURATION", "Its limit.", show_default="1h")
    ] = None,
    job_class: Annotated[
        JobClass | None,
        typer.Option("--class", case_sensitive=False, help="Its class.", show_default="by its request"),
    ] = None,
    confidence: Annotated[
        float | None, o.parsed("--confidence", _confidence, "PERCENT", "In --class.", show_default="100%")
    ] = None,
    margin: Annotated[
        int | None, o.parsed("--margin", _count, "N", "GPUs to keep free.", show_default="by the forecast")
    ] = None,
    scoring: Annotated[
        Literal["sum", "tchebycheff"] | None,
        typer.Option(case_sensitive=False, help="How terms are combined."),
    ] = None,
    top: Annotated[int | None, o.parsed("--top", o.number, "N", "Rows to show.", show_default="10")] = None,
    config: o.ConfigFile = None,
    cluster: o.ClusterName = None,
    format: o.As = o.Format.TEXT,
) -> None:
    """Rank the nodes for one job, and say why. With no job, advise on the whole queue and on idle nodes."""
    from fairsteer.advisers.placement.files import JobEntry, task_of
    from fairsteer.cli import place_views as views

    sizes = {
        "gpus": gpus,
        "cpus": cpus,
        "memory": memory,
        "nodes": nodes,
        "time": time and f"{time}s",
    }
    asked: dict[str, Any] = sizes | {"class": job_class, "confidence": confidence}
    asked = {key: value for key, value in asked.items() if value is not None}
    _check_options(job, asked, nodes_file, jobs_file, bool(config or cluster))
    scene, high, warnings = None, None, list[str]()
    if nodes_file:
        fleet, tasks, warnings = _from_files(nodes_file, jobs_file)
    else:
        scene, high = _from_cluster(config, cluster)
        fleet, tasks = scene.fleet, [] if job or asked else [*scene.running(), *scene.waiting()]
    fleet.margin = fleet.margin if margin is None else margin
    fleet.settings = fleet.settings.model_copy(update={"scoring": scoring or fleet.settings.scoring})
    if asked:
        answer = views.ranked(fleet, task_of("", JobEntry.model_validate(asked), fleet), top or 10)
    elif job is not None:
        answer = (
            _of_queued(scene, job, top or 10) if scene else views.ranked(fleet, _named(tasks, job), top or 10)
        )
    else:
        answer = views.whole_queue(fleet, tasks, high or fleet.settings.rebalance.high, top or 10)
    show(Answer(answer.data, answer.text, warnings), format)


def _check_options(
    job: str | None, asked: dict[str, Any], nodes: Path | None, jobs: Path | None, live: bool
) -> None:
    if job is not None and asked:
        raise InputError(f"--{next(iter(asked))} describes a new job; leave it out, or leave out {job!r}")
    if "confidence" in asked and "class" not in asked:
        raise InputError("--confidence is that of a class; add --class")
    if nodes and live:
        raise InputError("--nodes-file takes the place of a cluster; leave out --config and --cluster")
    if jobs and not nodes:
        raise InputError("--jobs-file needs the nodes too; add --nodes-file")
    if job is not None and nodes and not jobs:
        raise InputError(
            f"nothing says what job {job!r} is; add --jobs-file, or describe a job, as with --gpus 4"
        )


def _from_files(nodes_file: Path, jobs_file: Path | None) -> tuple["Fleet", list["Task"], list[str]]:
    from fairsteer.advisers.placement.files import read_jobs, read_nodes

    machines = read_nodes(nodes_file)
    fleet = machines.fleet()
    tasks = read_jobs(jobs_file, fleet) if jobs_file else []
    return fleet, tasks, [f"{nodes_file}: {warning}" for warning in machines.warnings]


def _from_cluster(path: Path | None, cluster: str | None) -> tuple["Scene", float]:
    """It reads the store if there is one, and writes nothing."""
    from fairsteer.errors import StoreError
    from fairsteer.service.advising.placement import scene_of, threshold
    from fairsteer.service.connect import open_scheduler, open_store
    from fairsteer.settings.config import config_path

    if not path and not config_path(path).exists():
        raise InputError("there is no configuration here; name one with --config, or give --nodes-file")
    config = configured(path)
    config = config if cluster is None else config.on(cluster)
    snapshot = open_scheduler(config, tasks=True, detailed=True).snapshot()
    if not snapshot.detailed:
        raise InputError(
            "only Slurm's commands give nodes' features; set `slurm.via: commands`, or give --nodes-file"
        )
    try:
        store = open_store(config)
    except (InputError, StoreError) as error:
        warn([f"classes are guessed from requests, as the store cannot be read: {error}"])
        store = None
    return scene_of(config, snapshot, store), threshold(config, store)[0]


def _named(tasks: list["Task"], name: str) -> "Task":
    if (task := next((task for task in tasks if task.name == name), None)) is None:
        raise InputError(
            f"the jobs file has no job {name!r}; name one of {listed(task.name for task in tasks)}"
        )
    return task


def _of_queued(scene: "Scene", name: str, top: int) -> Answer:
    from fairsteer.cli import place_views as views

    job = next(
        (job for job in scene.snapshot.queue if name in (job.job_id, job.handle, job.task_id or None)), None
    )
    if job is None:
        raise InputError(f"job {name!r} is not in the queue; `squeue` lists those that are")
    return views.with_preference(views.ranked(scene.fleet, scene.task(job), top), scene, job)
