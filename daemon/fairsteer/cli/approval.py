"""`fairsteer policy`: stage, pending, show, approve, reject and withdraw."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fairsteer.cli import options as o
from fairsteer.cli.clusters import configured
from fairsteer.cli.output import as_json, warn
from fairsteer.cli.policy import File
from fairsteer.model.text import listed, printable

if TYPE_CHECKING:
    from fairsteer.service.approving import Office

app = typer.Typer()

Change = Annotated[int, typer.Argument(parser=o.number, metavar="ID", help="The staged change's number.")]
Reason = Annotated[str, typer.Option("--reason", metavar="TEXT", help="Why, for the journal.")]


@contextmanager
def _office(config: Path | None, store: str | None) -> Iterator["Office"]:
    from fairsteer.service.approving import Office
    from fairsteer.store.database import Database

    settings = configured(config, store)
    with closing(Database.open(settings.store)) as database:
        yield Office(settings, database, time.time)


def _show(office: "Office", number: int, format: o.Format, said: str = "", *, full: bool = True) -> None:
    from fairsteer.cli.approval_views import Shown
    from fairsteer.cli.views import blocks, paragraph

    shown = Shown.of(office, number)
    print(as_json(shown.json()) if format is o.Format.JSON else blocks(shown.text() * full, paragraph(said)))


@app.command()
def stage(
    reason: Reason,
    file: File = None,
    replay: Annotated[
        bool | None,
        typer.Option("--replay/--no-replay", help="Find the effect by a replay.", show_default="if quick"),
    ] = None,
    config: o.ConfigFile = None,
    store: o.StoreUrl = None,
    format: o.As = o.Format.TEXT,
) -> None:
    """Store a new policy, with its diff and its effect, for a second person to approve."""
    from functools import partial

    from fairsteer.policy.load import policy_doubts
    from fairsteer.publish.review import review
    from fairsteer.service.sources import Sources

    with _office(config, store) as office, closing(Sources(policy_file=file)) as sources:
        sources.config = office.config
        decision, path = sources.read_policy(), printable(str(sources.policy_path().absolute()))
        doubts = [*policy_doubts(decision), *sources.notes.warnings]
        reviewer = partial(review, sources, replay=replay)
        staged = office.stage(decision, path, reason, lambda *given: reviewer(*given) | {"warnings": doubts})
        warn(doubts if format is o.Format.JSON else ())
        said = f"Nothing changes until a second person runs `fairsteer policy approve {staged.id}`."
        _show(office, staged.id, format, said)


@app.command()
def pending(
    every: Annotated[
        bool, typer.Option("--all", help="Also those that were decided or have expired.")
    ] = False,
    config: o.ConfigFile = None,
    store: o.StoreUrl = None,
    format: o.As = o.Format.TEXT,
) -> None:
    """List the staged changes that wait for approval."""
    from fairsteer.cli.approval_views import list_text, staged_json
    from fairsteer.store.approvals import State

    with _office(config, store) as office:
        now = int(office.clock())
        found = [staged for staged in office.changes() if every or staged.state_at(now) == State.PENDING]
    if format is o.Format.JSON:
        print(as_json({"changes": [staged_json(staged, now) for staged in found]}))
    else:
        print(list_text(found, now) or ("No change has been staged." if every else "No change is pending."))


@app.command()
def show(
    number: Change,
    whole: Annotated[bool, typer.Option("--whole", help="Print the policy itself, tables read in.")] = False,
    config: o.ConfigFile = None,
    store: o.StoreUrl = None,
    format: o.As = o.Format.TEXT,
) -> None:
    """Show a staged change: who, why, its diff, its effect and the period that it takes over."""
    from fairsteer.cli.approval_views import Shown

    with _office(config, store) as office:
        if whole and format is o.Format.TEXT:
            print(Shown.of(office, number).content())
        else:
            _show(office, number, format)


@app.command()
def approve(
    number: Change,
    reason: Reason = "",
    dry_run: o.DryRun = False,
    config: o.ConfigFile = None,
    store: o.StoreUrl = None,
    format: o.As = o.Format.TEXT,
) -> None:
    """Approve somebody else's change. It takes force at the daemon's next cycle."""
    from fairsteer.cli.approval_views import Shown

    with _office(config, store) as office:
        staged, ended = office.approve(number, reason, dry_run=dry_run)
        if dry_run:
            also = f" That would supersede change {listed(ended, 20)}." if ended else ""
            _show(office, number, format, f"You may approve it.{also} Nothing was done.")
            return
        said = (
            f"Approved change {number}, staged by {staged.staged_by}. Policy {staged.digest} takes force at "
            f"the daemon's next cycle. {Shown.of(office, number).period}"
        )
        also = f" This supersedes change {listed(ended, 20)}." if ended else ""
        _show(office, number, format, said + also, full=False)


@app.command()
def reject(
    number: Change,
    reason: Reason,
    config: o.ConfigFile = None,
    store: o.StoreUrl = None,
    format: o.As = o.Format.TEXT,
) -> None:
    """Turn down somebody else's change."""
    with _office(config, store) as office:
        staged = office.reject(number, reason)
        _show(office, number, format, f"Rejected change {number}, staged by {staged.staged_by}.", full=False)


@app.command()
def withdraw(
    number: Change,
    reason: Reason = "",
    config: o.ConfigFile = None,
    store: o.StoreUrl = None,
    format: o.As = o.Format.TEXT,
) -> None:
    """Take back a change that you staged."""
    with _office(config, store) as office:
        office.withdraw(number, reason)
        _show(office, number, format, f"Withdrew change {number}.", full=False)
