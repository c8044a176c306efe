"""`fairsteer classify`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from fairsteer.cli import options as o
from fairsteer.cli.output import as_json, check_output, deliver, tell
from fairsteer.model.times import parse_date

app = typer.Typer(no_args_is_help=True, help="Sort jobs into classes by what they are likely to do.")

LabelsFile = Annotated[
    Path | None,
    typer.Option(
        "--labels",
        metavar="FILE",
        help="YAML with the keys of advisers.classify.labels.",
        show_default="the configuration's rules, or the usual ones",
    ),
]


@app.command()
def train(
    files: o.Files = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="Save the model here.")] = Path(
        "classes.model"
    ),
    labels: LabelsFile = None,
    store: o.StoreUrl = None,
    config: o.ConfigFile = None,
    cluster: o.ClusterName = None,
    timezone: o.Zone = None,
    columns: o.Columns = None,
    delimiter: o.Delimiter = None,
    strict: o.Strict = False,
    format: o.As = o.Format.TEXT,
) -> None:
    """Train a model for `classify predict --model`. The daemon trains its own."""
    from fairsteer.advisers.classify import training
    from fairsteer.cli import classify_views as views
    from fairsteer.cli.classify_input import Given
    from fairsteer.files import save
    from fairsteer.service.sources import Sources

    check_output(output, [*(files or ()), labels, config])
    sources = Sources(files or (), config, store, None, cluster, timezone or o.UTC_ZONE)
    given = Given.read(sources.reading(columns, delimiter, strict), labels)
    given.need_outcomes()
    tell("Training...")
    model = training.train(given.jobs, given.now, given.settings, given.since)
    save(model.bundle().packed(), output)
    data = views.model_json(model) | {"output": str(output), "warnings": given.warnings}
    print(as_json(data) if format is o.Format.JSON else f"{views.model_text(model)}\nSaved as {output}.")


@app.command()
def evaluate(
    files: o.Files = None,
    split: Annotated[
        datetime | None,
        o.parsed(
            "--split", parse_date, "DATE", "Test on the jobs from then on.", show_default="the last fifth"
        ),
    ] = None,
    predictions_out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write job_id,label,predicted,confidence for the later jobs."),
    ] = None,
    labels: LabelsFile = None,
    store: o.StoreUrl = None,
    config: o.ConfigFile = None,
    cluster: o.ClusterName = None,
    timezone: o.Zone = None,
    columns: o.Columns = None,
    delimiter: o.Delimiter = None,
    strict: o.Strict = False,
    format: o.As = o.Format.TEXT,
) -> None:
    """Train on the earlier jobs, test on the later ones, and compare with plain methods."""
    from fairsteer.advisers.classify import evaluation
    from fairsteer.cli import classify_views as views
    from fairsteer.cli.classify_input import Given
    from fairsteer.files import save
    from fairsteer.service.sources import Sources

    check_output(predictions_out, [*(files or ()), labels, config], "--predictions-out")
    sources = Sources(files or (), config, store, None, cluster, timezone or o.UTC_ZONE)
    given = Given.read(sources.reading(columns, delimiter, strict), labels)
    moment = given.split(split)
    tell("Training on the earlier jobs...")
    result = evaluation.evaluate(given.jobs, moment, given.settings)
    if predictions_out:
        save(f"{views.evaluation_csv(given.jobs, result)}\n".encode(), predictions_out)
    data = views.evaluation_json(result) | {"warnings": given.warnings}
    print(as_json(data) if format is o.Format.JSON else views.evaluation_text(result))


@app.command()
def predict(
    files: o.Files = None,
    model: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="From `classify train`.", show_default="the store's, or train one"),
    ] = None,
    job: Annotated[list[str] | None, typer.Option(metavar="ID", help="Only this job. May repeat.")] = None,
    start: Annotated[
        datetime | None, o.parsed("--from", parse_date, "DATE", "All jobs submitted from then on.")
    ] = None,
    labels: LabelsFile = None,
    store: o.StoreUrl = None,
    config: o.ConfigFile = None,
    cluster: o.ClusterName = None,
    timezone: o.Zone = None,
    columns: o.Columns = None,
    delimiter: o.Delimiter = None,
    strict: o.Strict = False,
    format: o.AsTable = None,
    output: o.Output = None,
) -> None:
    """Give the class of each waiting job, with the main reasons. If none waits, of the newest jobs."""
    from fairsteer.cli import classify_views as views
    from fairsteer.cli.classify_input import Given
    from fairsteer.service.sources import Sources

    format = o.table_format(format, output)
    check_output(output, [*(files or ()), labels, config, model])
    sources = Sources(files or (), config, store, None, cluster, timezone or o.UTC_ZONE)
    given = Given.read(sources.reading(columns, delimiter, strict), labels, model, predicting=True)
    rows = given.chosen(job or [], start)
    classifier = given.model_for(rows)
    found = views.predicted(classifier, given.jobs, rows)
    if format is o.TableFormat.JSON:
        deliver(as_json(views.model_json(classifier) | {"jobs": found, "warnings": given.warnings}), output)
    elif format is o.TableFormat.CSV:
        tell(views.model_text(classifier))
        deliver(views.predictions_csv(found), output)
    else:
        deliver(f"{views.predictions_text(found)}\n\n{views.model_text(classifier)}", output)
