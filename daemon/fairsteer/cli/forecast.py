"""`fairsteer forecast`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from fairsteer.cli import options as o
from fairsteer.cli.output import as_json, check_output, deliver, tell
from fairsteer.model.times import parse_duration

app = typer.Typer(no_args_is_help=True, help="Forecast demand and run times.")

SeriesFile = Annotated[
    Path | None,
    typer.Option("--series", help="In place of jobs, a CSV with a `time` column and one for each stream."),
]
RunTimes = Annotated[bool, typer.Option("--run-times", help="In place of demand, how long jobs run.")]
Horizon = Annotated[
    str | None,
    typer.Option(
        "--horizon",
        metavar="N",
        help="How far ahead: a number of steps, or a length of time such as 2d.",
        show_default="7d; for --series, the model's or 32",
    ),
]
Step = Annotated[
    int | None,
    o.parsed("--step", parse_duration, "DURATION", "Of the series.", show_default="30m, or the file's own"),
]
Quantity = Annotated[
    Literal["demand", "running", "submitted"] | None,
    typer.Option(
        "--quantity",
        case_sensitive=False,
        help="Of jobs: the amount running or waiting, the amount running, or the hours submitted.",
        show_default="demand",
    ),
]
Capacity = Annotated[
    int | None,
    o.parsed("--capacity", o.number, "N", "What bounds each stream of --series, or what is running."),
]


@app.command()
def show(
    files: o.Files = None,
    series: SeriesFile = None,
    run_times: RunTimes = False,
    horizon: Horizon = None,
    model: Annotated[
        Path | None,
        typer.Option("--model", help="One that `train` saved.", show_default="the store's, or none"),
    ] = None,
    quantity: Quantity = None,
    step: Step = None,
    capacity: Capacity = None,
    policy: o.PolicyFile = None,
    as_of: o.AsOfOption = None,
    timezone: o.Zone = None,
    resource: o.ResourceOption = None,
    store: o.StoreUrl = None,
    config: o.ConfigFile = None,
    cluster: o.ClusterName = None,
    columns: o.Columns = None,
    delimiter: o.Delimiter = None,
    format: o.AsTable = None,
    output: o.Output = None,
) -> None:
    """Forecast each domain, account or stream, with a band that should hold 80% of outcomes."""
    from fairsteer.advisers.forecast.champion import Forecaster
    from fairsteer.cli import forecast_views as views
    from fairsteer.cli.forecast_input import Given
    from fairsteer.cli.run_times import RunTimeCommands
    from fairsteer.service.sources import Sources

    format = o.table_format(format, output)
    check_output(output, [*(files or ()), series, model, policy, config])
    sources = Sources(files or (), config, store, policy, cluster, timezone or o.UTC_ZONE, resource)
    given = Given(sources.reading(columns, delimiter, False), series, step, quantity, capacity, as_of)
    if run_times:
        deliver(RunTimeCommands(given, horizon).show(model, format), output)
        return
    loaded = given.model(model)
    forecaster = Forecaster(given.series, given.horizon(horizon, loaded.model), *loaded, find_cycles=True)
    shown = views.Shown(given, *forecaster.forecast())
    if format is o.TableFormat.CSV:
        tell(shown.status)
    deliver(
        as_json(shown.json()) if format == "json" else shown.csv() if format == "csv" else shown.text(),
        output,
    )


@app.command()
def train(
    files: o.Files = None,
    series: SeriesFile = None,
    run_times: RunTimes = False,
    horizon: Horizon = None,
    model: Annotated[
        Path | None, typer.Option("--model", help="Fine-tune this one.", show_default="the store's, or none")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Save the model here.", show_default="in the store")
    ] = None,
    quantity: Quantity = None,
    step: Step = None,
    capacity: Capacity = None,
    policy: o.PolicyFile = None,
    as_of: o.AsOfOption = None,
    timezone: o.Zone = None,
    resource: o.ResourceOption = None,
    store: o.StoreUrl = None,
    config: o.ConfigFile = None,
    cluster: o.ClusterName = None,
    columns: o.Columns = None,
    delimiter: o.Delimiter = None,
    format: o.As = o.Format.TEXT,
) -> None:
    """Train or fine-tune the attention network, and test it on the latest fifth of the data."""
    from fairsteer.advisers.forecast.answers import learn
    from fairsteer.cli import forecast_views as views
    from fairsteer.cli.forecast_input import Given
    from fairsteer.cli.run_times import RunTimeCommands
    from fairsteer.files import save
    from fairsteer.service.sources import Sources

    check_output(output, [*(files or ()), series, policy, config])
    sources = Sources(files or (), config, store, policy, cluster, timezone or o.UTC_ZONE, resource)
    given = Given(sources.reading(columns, delimiter, False), series, step, quantity, capacity, as_of)
    if run_times:
        print(RunTimeCommands(given, horizon).train(model, output, format))
        return
    before, keeper = given.model(model).model, None if output else given.store_to_keep(horizon)
    ahead = given.horizon(horizon, before)
    given.announce_training()
    advice = learn(given.series, ahead, given.settings, before, given.series.span.end)
    saved = None
    if advice.until and output:
        save(advice.content, output)
        saved = str(output)
    elif advice.until and keeper:
        keeper.advice.put(advice)
        saved = sources.store_name
    trained = views.Trained(given, advice, saved)
    print(as_json(trained.json()) if format is o.Format.JSON else trained.text())


@app.command()
def evaluate(
    files: o.Files = None,
    series: SeriesFile = None,
    run_times: RunTimes = False,
    horizon: Horizon = None,
    network: Annotated[bool, typer.Option(help="Also train and score the attention network.")] = True,
    quantity: Quantity = None,
    step: Step = None,
    capacity: Capacity = None,
    policy: o.PolicyFile = None,
    as_of: o.AsOfOption = None,
    timezone: o.Zone = None,
    resource: o.ResourceOption = None,
    store: o.StoreUrl = None,
    config: o.ConfigFile = None,
    cluster: o.ClusterName = None,
    columns: o.Columns = None,
    delimiter: o.Delimiter = None,
    format: o.As = o.Format.TEXT,
) -> None:
    """Score every forecaster on the last 30% of the data, each seeing only what came before."""
    from fairsteer.advisers.forecast.evaluation import evaluated
    from fairsteer.cli import forecast_views as views
    from fairsteer.cli.forecast_input import Given
    from fairsteer.cli.run_times import RunTimeCommands
    from fairsteer.service.sources import Sources

    sources = Sources(files or (), config, store, policy, cluster, timezone or o.UTC_ZONE, resource)
    given = Given(sources.reading(columns, delimiter, False), series, step, quantity, capacity, as_of)
    if run_times:
        print(RunTimeCommands(given, horizon).evaluate(format))
        return
    ahead = given.horizon(horizon, None)
    if network:
        given.announce_training()
    scored = views.Scored(given, evaluated(given.series, ahead, given.settings.network if network else None))
    print(as_json(scored.json()) if format is o.Format.JSON else scored.text())
