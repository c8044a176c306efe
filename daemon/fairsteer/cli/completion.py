"""`fairsteer completion`, and the answers that its scripts ask for.

Typer's own completion offers no file names in fish, none for folders alone, and edits the user's files.
"""

import inspect
import shlex
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, StrEnum
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from fairsteer.shipped import shipped

app = typer.Typer()

REQUEST = "_complete"
_LONGEST_LINE = 100_000
_FOLDER_METAVARS = ("DIR", "FOLDER")


class Shell(StrEnum):
    BASH = "bash"
    ZSH = "zsh"
    FISH = "fish"


@dataclass(frozen=True)
class Offer:
    """The shell lists `files` and `folders` itself, since it knows how to quote them."""

    kind: str = "words"
    words: Mapping[str, str] = field(default_factory=dict)
    """Each with its description."""


@app.command()
def completion(shell: Annotated[Shell, typer.Argument(help="Whose script to print.")]) -> None:
    """Print the script that completes commands in a shell.

    \b
    bash, in ~/.bashrc:          eval "$(fairsteer completion bash)"
    zsh, after compinit:         eval "$(fairsteer completion zsh)"
    fish, in config.fish:        fairsteer completion fish | source
    """
    print((shipped("deploy") / "completion" / f"fairsteer.{shell}").read_text(), end="")


def answer(root: typer.Typer) -> None:
    """Reads the line up to the cursor. Prints the kind of offer, then a word and its description a line.

    It is not a command of `root`, because running one makes Typer import pydantic.
    """
    line = sys.stdin.buffer.read(_LONGEST_LINE).decode(errors="replace")
    found = offer(typer.main.get_command(root), line)
    print(found.kind, *(f"{word}\t{about}" for word, about in found.words.items()), sep="\n")


def offer(command: Any, line: str) -> Offer:
    """What can follow `line`. Nothing is parsed for real, so no option's callback runs."""
    *before, last = _split(line)
    awaited, position, options_over = None, 0, False
    for word in before[1:]:
        if awaited:
            awaited = None
        elif word == "--":
            options_over = True
        elif word.startswith("-") and word != "-" and not options_over:
            awaited = _taking_a_value(command, word)
        elif hasattr(command, "commands"):
            if (command := command.commands.get(word)) is None:
                return Offer()
        else:
            position += 1
    if awaited:
        return _values(command, awaited, last)
    if last.startswith("-") and not options_over:
        flag, equals, value = last.partition("=")
        if equals:
            return _values(command, _taking_a_value(command, flag), value)
        return _matching(dict(_flags(command)), last)
    if hasattr(command, "commands"):
        shown = {name: sub for name, sub in command.commands.items() if not sub.hidden}
        return _matching({name: sub.get_short_help_str(100) for name, sub in shown.items()}, last)
    if argument := _argument(command, position):
        return _values(command, argument, last)
    return _matching({} if options_over else dict(_flags(command)), last)


def _split(line: str) -> list[str]:
    """The last word is the one being typed: it may be empty, or inside a quote."""
    for closing in ("", '"', "'"):
        with suppress(ValueError):
            *before, last = shlex.split(f"{line}x{closing}")
            return [*before, last[:-1]]
    return [""]


def _options(command: Any) -> list[Any]:
    return [param for param in command.params if param.param_type_name == "option"]


def _taking_a_value(command: Any, flag: str) -> Any:
    return next((option for option in _options(command) if flag in option.opts and not option.is_flag), None)


def _flags(command: Any) -> Iterator[tuple[str, str]]:
    for option in _options(command):
        if not option.hidden:
            yield from ((flag, option.help or "") for flag in (*option.opts, *option.secondary_opts))
    yield "--help", "Show the help."


def _argument(command: Any, position: int) -> Any:
    arguments = [param for param in command.params if param.param_type_name == "argument"]
    fitting = (each for index, each in enumerate(arguments) if index == position or each.nargs < 0)
    return next(fitting, None)


def _values(command: Any, param: Any, typed: str) -> Offer:
    """Goes by the annotation, because Typer's own record of a type differs between its releases."""
    if param is not None:
        for kind in _classes(inspect.signature(command.callback).parameters[param.name].annotation):
            if issubclass(kind, Enum):
                return _matching({str(member.value): "" for member in kind}, typed)
            if issubclass(kind, Path):
                folder = param.metavar in _FOLDER_METAVARS or any(f.endswith("-dir") for f in param.opts)
                return Offer("folders" if folder else "files")
    return Offer()


def _classes(annotation: object) -> Iterator[type]:
    if isinstance(annotation, type):
        yield annotation
    for part in get_args(annotation):
        yield from _classes(part)


def _matching(words: Mapping[str, str], typed: str) -> Offer:
    return Offer(words={w: " ".join(about.split()) for w, about in words.items() if w.startswith(typed)})
