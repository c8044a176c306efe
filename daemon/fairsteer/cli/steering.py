"""`plan`, `apply` and `run`."""

import logging
import os
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from fairsteer.cli import options as o
from fairsteer.cli.clusters import Answer, configured, for_each, meant
from fairsteer.errors import InputError

if TYPE_CHECKING:
    from fairsteer.service.steering import Steering
    from fairsteer.settings.config import Config

app = typer.Typer()


@app.command()
def plan(
    config: o.ConfigFile = None,
    store: o.StoreUrl = None,
    cluster: o.OnlyCluster = None,
    format: o.As = o.Format.TEXT,
) -> None:
    """Show the next changes, with reasons. Writes nothing to the scheduler."""
    settings = configured(config, store)
    names = meant(settings, cluster)
    steering = _opener(settings)
    for_each(names, lambda name: _plan(steering(name)), format)


def _opener(settings: "Config") -> Callable[[str], "Steering"]:
    """A fault in the policy or the store is raised here, once, since it is no one cluster's."""
    from fairsteer.service.connect import check_store, open_steering, who
    from fairsteer.service.gate import starting_policy

    decision = starting_policy(settings)
    check_store(settings, create=True)
    return lambda name: open_steering(settings.on(name), who(), decision=decision)


def _plan(steering: "Steering") -> Answer:
    from fairsteer.cli import views
    from fairsteer.model.findings import Level

    result, mode = steering.preview(), steering.config.mode
    problems = [finding for finding in result.findings if finding.level != Level.OK]
    held_back = [*result.doubts, *([f"writing is paused: {result.paused}"] if result.paused else [])]
    warnings = [f"{f.lever}: {f.message}" if f.lever else f.message for f in problems]
    warnings += [f"nothing would be written, because {reason}" for reason in held_back]
    changes, deferred = result.plan.changes, result.plan.deferred
    data = {
        "mode": mode,
        "changes": [views.change_json(change) for change in changes],
        "deferred": deferred,
        "loans": views.loans_json(result.loans),
        "held_back": held_back,
        "domains": [views.position_json(position) for position in result.ranked],
        "findings": [views.finding_json(finding) for finding in problems],
    }
    later = f", and {deferred:,} more in later cycles" if deferred else ""
    shadow = " In shadow mode none is made." if mode == "shadow" else ""
    said = f"{result.planned}{later}.{shadow}" if result.changes else "Nothing to change."
    steps = (views.changes_text(changes), views.loans_text(result.loans))
    text = views.blocks(views.positions_text(result.ranked), *steps, said)
    return Answer(data, text, warnings)


@app.command()
def apply(
    config: o.ConfigFile = None,
    store: o.StoreUrl = None,
    cluster: o.OnlyCluster = None,
    format: o.As = o.Format.TEXT,
) -> None:
    """Run one cycle and make its changes. Needs `mode: enforce`."""
    settings = configured(config, store)
    names = meant(settings, cluster)
    enforced = [name for name in names if settings.on(name).mode == "enforce"]
    if not enforced:
        subject = "the configuration" if cluster is None else f"cluster {names[0]}"
        raise InputError(f"{subject} is in shadow mode, which writes nothing; set `mode: enforce` to apply")
    steering, interrupted = _opener(settings), threading.Event()
    said = "skipped, as it is in shadow mode"
    skipped = Answer({"cycle": None, "outcome": "skipped", "verdict": said, "changes": []}, f"It is {said}.")

    def work(name: str) -> Answer:
        return _apply(steering(name), interrupted.is_set) if name in enforced else skipped

    for_each(names, work, format, interrupted=interrupted)


def _apply(steering: "Steering", stopping: Callable[[], bool]) -> Answer:
    from fairsteer.cli import views
    from fairsteer.model.cycles import Outcome
    from fairsteer.service.polling import Interrupted

    try:
        cycle, written = steering.cycle(stopping)
    except Interrupted:
        return Answer(error="interrupted before any write")
    changes = [views.entry_json(entry) for entry in written.entries]
    return Answer(
        {"cycle": cycle.id, "outcome": cycle.outcome, "verdict": cycle.verdict, "changes": changes},
        views.blocks(
            views.entries_text(written.entries), views.paragraph(f"Cycle {cycle.id}: {cycle.verdict}")
        ),
        ok=cycle.healthy and cycle.outcome != Outcome.PAUSED,
    )


@app.command()
def run(
    config: o.ConfigFile = None,
    store: o.StoreUrl = None,
    cycles: Annotated[int | None, typer.Option(min=1, help="Stop after so many on each cluster.")] = None,
) -> None:
    """Run the daemon, or a standby if one runs already. SIGHUP reloads its files; SIGTERM stops it."""
    from fairsteer.publish.background import Reporter
    from fairsteer.service.advising.counsel import Counsel
    from fairsteer.service.daemon import Daemon
    from fairsteer.service.notify import Manager, Notifier
    from fairsteer.service.pruning_daily import DailyPruning
    from fairsteer.settings.config import config_path

    handler = logging.StreamHandler()
    handler.formatter = logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%SZ")
    handler.formatter.converter = time.gmtime
    logging.getLogger().addHandler(handler)
    logging.getLogger("fairsteer").setLevel(logging.INFO)
    manager = Manager.take_from(os.environ)
    daemon = Daemon(lambda: configured(config, store), cycles, config_path(config))
    if manager:
        daemon.companions.append(notifier := Notifier(manager, daemon))
        daemon.around_reload = notifier.reloading
    daemon.companions.append(Reporter(config_path(config), store))
    daemon.companions.append(DailyPruning(daemon.leads))
    daemon.companions.append(Counsel(daemon.led))
    daemon.run()
    if cycles and not daemon.healthy:
        raise typer.Exit(1)
