"""Runs a command on one cluster, or on several at once, and prints what each one answered."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

import typer

from fairsteer.cli.options import Format
from fairsteer.cli.output import as_json, tell, warn
from fairsteer.errors import FairsteerError
from fairsteer.model.text import listed, printable

if TYPE_CHECKING:
    from fairsteer.settings.config import Config


@dataclass(frozen=True)
class Answer:
    """What a command has to say about one cluster."""

    data: dict[str, Any] = field(default_factory=dict)
    text: str = ""
    warnings: Sequence[str] = ()
    ok: bool = True
    error: str = ""
    """Why the work is unfinished. It is a failure whatever `ok` says."""

    @property
    def failed(self) -> bool:
        return bool(self.error) or not self.ok


def configured(
    path: Path | None, store: str | None = None, *, essentials: Sequence[str] | None = None
) -> "Config":
    from fairsteer.settings.config import config_path, load_config

    config = load_config(config_path(path), essentials=essentials)
    return config.model_copy(update={"store": store}) if store else config


def meant(config: "Config", cluster: str | None) -> list[str]:
    """An empty `--cluster`, as from an unset shell variable, is an error and never means all."""
    return config.cluster_names if cluster is None else [config.on(cluster).cluster_name]


def for_each(
    names: Sequence[str],
    work: Callable[[str], Answer],
    format: Format,
    *,
    urgent: bool = False,
    interrupted: threading.Event | None = None,
) -> None:
    """Exits with 1 if any cluster failed. An `urgent` answer is shown as it comes, ahead of its turn."""
    if len(names) == 1:
        show(work(names[0]), format)
        return
    answers: dict[str, Answer] = {}
    unshown = list(names)
    for name, answer in _side_by_side(names, work, interrupted or threading.Event()):
        answers[name] = answer
        while unshown and (turn := name if urgent else unshown[0]) in unshown and turn in answers:
            unshown.remove(turn)
            _show_part(turn, answers[turn], format, urgent)
    failed = [name for name in names if answers[name].failed]
    if format is Format.JSON:
        parts = {name: answers[name].data | {"error": answers[name].error or None} for name in names}
        print(as_json({"ok": not failed, "failed": failed, "clusters": parts}))
    if failed:
        raise FairsteerError(f"{len(failed)} of {len(names)} clusters failed: {listed(failed, 20)}")


def show(answer: Answer, format: Format) -> None:
    warn(answer.warnings)
    print(as_json(answer.data) if format is Format.JSON else answer.text)
    if answer.error:
        raise FairsteerError(answer.error)
    if not answer.ok:
        raise typer.Exit(1)


def _show_part(name: str, answer: Answer, format: Format, urgent: bool) -> None:
    if format is Format.TEXT:
        print(f"== {printable(name)} ==", flush=True)
    warn(f"{name}: {warning}" for warning in answer.warnings)
    if answer.error:
        tell(printable(f"error: {name}: {'; '.join(answer.error.splitlines())}"))
    if format is Format.TEXT:
        print(answer.text or "Failed.", end="\n\n", flush=True)
    elif urgent and not answer.failed:
        tell(f"{printable(name)}: done")


def _side_by_side(
    names: Sequence[str], work: Callable[[str], Answer], interrupted: threading.Event
) -> Iterator[tuple[str, Answer]]:
    """Plain threads, because a pool would keep the program from ending while one of them hangs."""
    finished = SimpleQueue[tuple[str, Answer]]()

    def attempt(name: str) -> None:
        answer = Answer(error="a fault in fairsteer; please report its traceback")
        try:
            answer = work(name)
        except FairsteerError as error:
            answer = Answer(error=str(error))
        finally:
            finished.put((name, answer))

    for name in names:
        threading.Thread(target=attempt, args=[name], name=name, daemon=True).start()
    busy = list(names)
    while busy:
        try:
            name, answer = finished.get()
        except KeyboardInterrupt:
            if interrupted.is_set():
                raise
            interrupted.set()
            tell(printable(f"Waiting for {listed(busy, 20)}; press Ctrl-C again to leave at once."))
            continue
        busy.remove(name)
        yield name, answer
