"""`fairsteer policy`: check, targets, diff and estimate."""

import time
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from zoneinfo import ZoneInfo

import typer

from fairsteer.cli import options as o
from fairsteer.cli.output import as_json, warn
from fairsteer.errors import InputError
from fairsteer.model.text import counted, listed, printable
from fairsteer.model.times import Span, iso, show_moment, to_epoch

if TYPE_CHECKING:
    from fairsteer.policy.tables.layout import Contribution
    from fairsteer.reports.books import Books
    from fairsteer.service.sources import Sources

app = typer.Typer(no_args_is_help=True, help="Check a policy, see its targets, compare two, or approve one.")

File = Annotated[Path | None, typer.Argument(help="The policy file.", show_default="the configuration's")]
History = Annotated[
    list[Path] | None,
    typer.Option("--history", help="An accounting file with past usage. By default, the store."),
]


@app.command()
def check(
    file: File = None, policy: o.PolicyFile = None, config: o.ConfigFile = None, format: o.As = o.Format.TEXT
) -> None:
    """Validate a policy, and show what each of its tables gave it."""
    from dataclasses import asdict

    from fairsteer.policy.load import policy_doubts, read_policy
    from fairsteer.service.sources import Sources

    path = Sources(config_file=config, policy_file=file or policy).policy_path()
    decision, tables = read_policy(path)
    current = decision.policy_at(int(time.time()))
    leaves, zone = current.leaves(), ZoneInfo(current.timezone)
    warnings = [*policy_doubts(decision), *dict.fromkeys(w for _, table in tables for w in table.warnings)]
    warn(warnings)
    if format is o.Format.JSON:
        given = [{"from": iso(since, zone) if since else None} | asdict(table) for since, table in tables]
        result = {"valid": True, "policy": decision.digest, "domains": list(leaves), "warnings": warnings}
        print(as_json(result | {"tables": given}))
        return
    changes = f", {counted(len(decision.versions) - 1, 'dated change')}" if decision.versions[1:] else ""
    print(f"{path} is valid: {counted(len(leaves), 'domain')}{changes}, version {decision.digest}.")
    for since, table in tables:
        _show_table(table, f" from {show_moment(since, zone)}" if since else "")


def _show_table(table: "Contribution", when: str) -> None:
    from fairsteer.reports.tables import text_table

    sheets = f" ({listed(table.sheets)})" if table.sheets else ""
    lines = [f"{table.setting}{when}: {counted(table.rows, 'row')} of {table.file}{sheets}"]
    lines += [f"  {purpose.capitalize()} column: {heading}" for purpose, heading in table.columns.items()]
    lines += [f"  Skipped, {reason}: {listed(rows)}" for reason, rows in table.skipped.items()]
    print("", *map(printable, lines), sep="\n")
    keys = list(dict.fromkeys(key for figures in table.domains.values() for key in figures))
    cells = [
        [name, *(f"{figures[key]:,.15g}" if key in figures else "" for key in keys)]
        for name, figures in table.domains.items()
    ]
    if cells:
        print("\n" + text_table(["Domain", *map(str.capitalize, keys)], cells))


@app.command()
def targets(
    file: File = None,
    policy: o.PolicyFile = None,
    at: o.At = None,
    history: History = None,
    timezone: o.Zone = None,
    store: o.StoreUrl = None,
    config: o.ConfigFile = None,
    format: o.As = o.Format.TEXT,
) -> None:
    """Show a period's targets and the parts that they are made of."""
    from fairsteer.policy.schema import PARTS
    from fairsteer.policy.targets import needs_history, needs_past_usage
    from fairsteer.reports.tables import percent, points, text_table

    sources = _sources(file or policy, history, timezone, store, config)
    zone = sources.timeline.zone
    term = sources.timeline.term_at(to_epoch(at, zone) if at else int(time.time()))
    result = _books(sources, needs_history(term.policy)).targets(term)
    if needs_past_usage(term.policy) and not any("usage" in target.parts for target in result.values()):
        warn(["no past usage is known, so the blend leaves it out; give some with --history or --store"])
    if format is o.Format.JSON:
        rows = [
            {"name": n, "target_share": t.share} | dict(list(t._asdict().items())[1:])
            for n, t in result.items()
        ]
        edges = {"start": iso(term.span.start, zone), "end": iso(term.span.end, zone)}
        print(as_json({"policy": term.digest, **edges, "domains": rows}))
        return
    parts = [part for part in PARTS if any(part in target.parts for target in result.values())]
    cells = [
        [
            name,
            *(percent(t.parts[part]) if part in t.parts else "" for part in parts),
            percent(t.base),
            points(t.carried),
            *map(percent, (t.floor, t.ceiling, t.share)),
        ]
        for name, t in result.items()
    ]
    print(f"{show_moment(term.span.start, zone)} to {show_moment(term.span.end, zone)} ({zone.key})\n")
    print(
        text_table(
            ["Domain", *map(str.capitalize, parts), "Base", "Carried", "Floor", "Ceiling", "Target"], cells
        )
    )


@app.command()
def diff(
    old: Annotated[Path, typer.Argument(help="The policy before.")],
    new: Annotated[Path, typer.Argument(help="The policy after.")],
    at: o.At = None,
    history: History = None,
    timezone: o.Zone = None,
    store: o.StoreUrl = None,
    config: o.ConfigFile = None,
    format: o.As = o.Format.TEXT,
) -> None:
    """Compare two policies: the settings that differ, and what that does to the targets."""
    import json

    from fairsteer.policy.diff import differences
    from fairsteer.policy.targets import needs_history
    from fairsteer.reports.tables import percent, points, text_table

    if Path("-") in (history or ()):
        raise InputError("--history is read once for each policy, so it cannot be -; name a file")
    both = [_sources(path, history, timezone, store, config) for path in (old, new)]
    moment = to_epoch(at, both[1].timeline.zone) if at else int(time.time())
    shares = []
    for sources in both:
        term = sources.timeline.term_at(moment)
        books = _books(sources, needs_history(term.policy))
        shares.append({name: target.share for name, target in books.targets(term).items()})
    before, after = shares
    settings = differences(both[0].timeline.decisions[0][1], both[1].timeline.decisions[0][1], moment)
    rows = [(name, before.get(name), after.get(name)) for name in before | after]
    if format is o.Format.JSON:
        domains = [{"name": name, "old_share": was, "new_share": now} for name, was, now in rows]
        print(as_json({"settings": [setting._asdict() for setting in settings], "domains": domains}))
    elif not settings:
        print("The two policies say the same.")
    else:
        for key, *values in settings:
            was, now = ("(none)" if v is None else json.dumps(v, ensure_ascii=False) for v in values)
            print(printable(f"{key}: {was} -> {now}"))
        cells = [
            [name, *("" if s is None else percent(s) for s in pair), points((pair[1] or 0) - (pair[0] or 0))]
            for name, *pair in rows
        ]
        print("\n" + text_table(["Domain", "Old target", "New target", "Points"], cells))


class _Weighting(StrEnum):
    POLICY = "policy"
    UNIFORM = "uniform"
    INVERSE_VARIANCE = "inverse-variance"


@app.command()
def estimate(
    file: File = None,
    policy: o.PolicyFile = None,
    history: History = None,
    weighting: Annotated[_Weighting, typer.Option(help="The weights of the fit's loss.")] = _Weighting.POLICY,
    timezone: o.Zone = None,
    store: o.StoreUrl = None,
    config: o.ConfigFile = None,
    format: o.As = o.Format.TEXT,
) -> None:
    """Fit the static estimator to the last two weeks of data, and show its errors out of sample."""
    from fairsteer.control.windows import HISTORY, window_stats
    from fairsteer.policy.estimator import estimate as fit
    from fairsteer.policy.targets import shares_of
    from fairsteer.reports.tables import percent, text_table
    from fairsteer.settings.config import Controller

    sources = _sources(file or policy, history, timezone, store, config)
    books, length = _books(sources, True), Controller().window
    if not books.as_of.moment:
        raise InputError("there are no jobs to fit to; name a file with --history, or a store with --store")
    end = (books.as_of.moment // length + 1) * length
    span, term = Span(end - HISTORY * length, end), books.timeline.term_at(books.as_of.moment)
    goal = books.targets(term)
    stats = window_stats(books.windows(term.policy, span, length), list(goal))
    if not stats.jobs.any():
        raise InputError(
            "there are no jobs to fit to: none that counts for a domain ended in the data's last two weeks; "
            "check the policy's `resource`, `scope` and `accounts`"
        )
    result = fit(stats, shares_of(goal), weighting.value)
    columns = [v.tolist() for v in (result.similarity, result.intensity, result.shares, shares_of(goal))]
    rows = list(zip(goal, *columns, strict=True))
    if format is o.Format.JSON:
        scores = ("a", "b", "g", "mae", "rmse", "validation_mae", "validation_rmse")
        keys = ("name", "similarity", "intensity", "estimated_share", "target_share")
        domains = [dict(zip(keys, row, strict=True)) for row in rows]
        print(as_json({key: getattr(result, key) for key in scores} | {"domains": domains}))
        return
    header = ["Domain", "Similarity", "Intensity", "Estimate", "Target"]
    print(text_table(header, [[name, *map(percent, values)] for name, *values in rows]))
    print(f"\na = {result.a:.4f}, b = {result.b:.4f}" + ("" if result.g is None else f", g = {result.g:.2f}"))
    print(f"In sample: MAE {100 * result.mae:.2f} points, RMSE {100 * result.rmse:.2f}.")
    if result.validation_mae is None or result.validation_rmse is None:
        print("There are too few windows to test it out of sample.")
    else:
        print(
            f"Out of sample: MAE {100 * result.validation_mae:.2f}, RMSE {100 * result.validation_rmse:.2f}."
        )


def _sources(
    file: Path | None,
    history: list[Path] | None,
    zone: ZoneInfo | None,
    store: str | None,
    config: Path | None,
) -> "Sources":
    from fairsteer.service.sources import Sources

    sources = Sources(history or (), config, store, file, zone=zone or o.UTC_ZONE)
    sources.policy_file = sources.policy_path()
    return sources


def _books(sources: "Sources", looks_back: bool) -> "Books":
    """Without a store, or with no need of one, the books are empty."""
    from fairsteer.control.runs import AsOf
    from fairsteer.reports.books import Books
    from fairsteer.store.database import NoStoreYet

    try:
        if looks_back:
            books = sources.books(sources.as_of(None, sources.zone))
            warn(sources.notes.warnings)
            return books
    except NoStoreYet:
        if sources.store_url:
            raise
    return Books([], sources.timeline, AsOf(0))
