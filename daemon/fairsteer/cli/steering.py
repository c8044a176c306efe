"""`plan`, `apply` and `run`."""

import logging
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fairsteer.cli import options as o
from fairsteer.cli.output import as_json, warn
from fairsteer.errors import InputError
from fairsteer.model.text import counted

if TYPE_CHECKING:
    from fairsteer.settings.config import Config

app = typer.Typer()


def configured(path: Path | None, store: str | None = None, *, essentials: bool = False) -> "Config":
    from fairsteer.settings.config import config_path, load_config

    config = load_config(config_path(path), essentials=essentials)
    return config.model_copy(update={"store": store}) if store else config


@app.command()
def plan(config: o.ConfigFile = None, store: o.StoreUrl = None, format: o.As = o.Format.TEXT) -> None:
    """Show the next changes, with reasons. Writes nothing to the scheduler."""
    from fairsteer.cli import views
    from fairsteer.model.findings import Level
    from fairsteer.service.connect import open_steering, who

    settings = configured(config, store)
    result = open_steering(settings, who()).preview()
    problems = [finding for finding in result.findings if finding.level != Level.OK]
    held_back = [*result.doubts, *([f"writing is paused: {result.paused}"] if result.paused else [])]
    warn(f"{f.lever}: {f.message}" if f.lever else f.message for f in problems)
    warn(f"nothing would be written, because {reason}" for reason in held_back)
    changes, deferred = result.plan.changes, result.plan.deferred
    if format is o.Format.JSON:
        data = {
            "mode": settings.mode,
            "changes": [views.change_json(c) for c in changes],
            "deferred": deferred,
        }
        domains = [views.position_json(position) for position in result.ranked]
        findings = [views.finding_json(finding) for finding in problems]
        print(as_json(data | {"held_back": held_back, "domains": domains, "findings": findings}))
        return
    print(views.positions_text(result.ranked), end="\n\n")
    if changes:
        print(views.changes_text(changes), end="\n\n")
    later = f", and {deferred:,} more in later cycles" if deferred else ""
    shadow = " In shadow mode none is made." if changes and settings.mode == "shadow" else ""
    print(f"{counted(len(changes), 'change')}{later}.{shadow}" if changes else "Nothing to change.")


@app.command()
def apply(config: o.ConfigFile = None, store: o.StoreUrl = None, format: o.As = o.Format.TEXT) -> None:
    """Run one cycle and make its changes. Needs `mode: enforce`."""
    from fairsteer.cli import views
    from fairsteer.model.cycles import Outcome
    from fairsteer.service.connect import open_steering, who

    settings = configured(config, store)
    if settings.mode != "enforce":
        raise InputError(
            "the configuration is in shadow mode, which writes nothing; set `mode: enforce` to apply"
        )
    cycle, written = open_steering(settings, who()).cycle()
    if format is o.Format.JSON:
        changes = [views.entry_json(entry) for entry in written.entries]
        print(
            as_json(
                {"cycle": cycle.id, "outcome": cycle.outcome, "verdict": cycle.verdict, "changes": changes}
            )
        )
    else:
        if written.entries:
            print(views.entries_text(written.entries), end="\n\n")
        print(views.paragraph(f"Cycle {cycle.id}: {cycle.verdict}"))
    if not cycle.healthy or cycle.outcome == Outcome.PAUSED:
        raise typer.Exit(1)


@app.command()
def run(
    config: o.ConfigFile = None,
    store: o.StoreUrl = None,
    cycles: Annotated[int | None, typer.Option(min=1, help="Stop after so many cycles.")] = None,
) -> None:
    """Run the daemon. SIGHUP reloads the configuration and the policy; SIGTERM stops it."""
    from fairsteer.service.daemon import Daemon

    handler = logging.StreamHandler()
    handler.formatter = logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%SZ")
    handler.formatter.converter = time.gmtime
    logging.getLogger().addHandler(handler)
    logging.getLogger("fairsteer").setLevel(logging.INFO)
    daemon = Daemon(lambda: configured(config, store), cycles)
    daemon.run()
    if cycles and not (daemon.last and daemon.last.healthy):
        raise typer.Exit(1)
