"""`fairsteer hint explain`."""

import time
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from fairsteer.cli import options as o
from fairsteer.cli.hint import Local, ModelDir, NodesFile, RulesOnly, TopologyFiles, note, reading_settings
from fairsteer.cli.output import as_json, warn
from fairsteer.errors import InputError

if TYPE_CHECKING:
    from fairsteer.cli.hint_site import HintSite
    from fairsteer.model.cluster import QueuedJob

app = typer.Typer()


@app.command()
def explain(
    hint: Annotated[list[str] | None, typer.Argument(metavar="HINT", help="The hint, in quotes.")] = None,
    job: Annotated[
        str | None, typer.Option(metavar="ID", help="A waiting job, whose comment has the hint.")
    ] = None,
    gpus: Annotated[int, typer.Option(min=0, max=10**6, help="Without --job: the GPUs that it needs.")] = 0,
    partition: Annotated[str, typer.Option(metavar="NAME", help="Without --job: where it would wait.")] = "",
    nodes: NodesFile = None,
    topology: TopologyFiles = None,
    local: Local = False,
    rules_only: RulesOnly = False,
    model_dir: ModelDir = None,
    config: o.ConfigFile = None,
    cluster: o.ClusterName = None,
    scheduler: Annotated[
        Literal["slurm", "pbs"] | None,
        typer.Option(
            case_sensitive=False, help="Whose options to give.", show_default="the cluster's, or slurm"
        ),
    ] = None,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="How many nodes to show.")] = 5,
    format: o.As = o.Format.TEXT,
) -> None:
    """Show how a hint is understood, the best nodes for it, and the nearest sbatch or qsub options."""
    from fairsteer.advisers.hints.placing.account import Account
    from fairsteer.advisers.hints.reader import open_reader
    from fairsteer.cli import views
    from fairsteer.cli.hint_site import HintSite
    from fairsteer.model.hints import hint_in

    if not hint and job is None:
        raise InputError('give a hint, as in `fairsteer hint explain "ideally A100s"`, or a job with --job')
    if job is not None and nodes:
        raise InputError("--job asks a live cluster, which has its own nodes; leave out --nodes-file")
    site = HintSite.of(config, cluster, nodes, topology or [], local or job is not None, scheduler)
    subject = _imagined(site, gpus, partition) if job is None else site.waiting(job)
    text = (hint_in(" ".join(hint)) or " ".join(hint)) if hint else hint_in(subject.detail.comment)
    if text is None:
        raise InputError(
            f'job {job} has no hint; add one with `scontrol update JobId={job} Comment="hint: ..."`'
        )
    reading = open_reader(reading_settings(site.config, rules_only, model_dir), note).read(text, site.names)
    account = Account(site.place(subject, reading), site.queue, scheduler or site.scheduler, top)
    warn(site.warnings)
    if format is o.Format.JSON:
        print(as_json(account.as_json()))
        return
    parts = (
        "\n".join([title, *("  " + views.paragraph(line, " " * 7) for line in lines)])
        for title, lines in account.sections()
        if lines
    )
    print(views.blocks(*parts))


def _imagined(site: "HintSite", gpus: int, partition: str) -> "QueuedJob":
    """It counts as one of a group, so that wishes about a group are shown too."""
    from fairsteer.model.cluster import QueuedJob, Standing
    from fairsteer.model.jobs import Size

    site.check_partition(partition)
    size, now = Size(gpus, 1, 1), site.queue.snapshot.taken if site.queue else int(time.time())
    return QueuedJob("0", "0", "", "", partition, "", Standing.READY, size, now, tasks=2)
