"""Pegasus DAX, versions 2 and 3."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from xml.parsers import expat

from fairsteer.errors import InputError
from fairsteer.importers.workflows.parts import LONGEST, amount, passed
from fairsteer.model.text import counted
from fairsteer.model.workflow import Task, Workflow, build_workflow

MAX_DEPTH = 20
_JUST_BELOW_ZERO = re.compile(r"-[01]\.\d\d+")
"""Pegasus's generator draws run times and sizes from normal distributions, and lets them be negative."""
_DECLARATION = re.compile(r"\A(\s*)<\?xml [^>\n]*>")
"""It says nothing of use once the text is decoded, and XML allows no empty line above it."""
_TASKS = ("job", "dax", "dag")


@dataclass
class _Job:
    id: str
    kind: str
    place: str
    values: dict[str, str] = field(default_factory=dict)
    """Its attributes and profiles."""

    def task(self) -> Task:
        if "runtime" not in self.values:
            raise InputError(f'{self.place}: it has no run time. Add runtime="SECONDS".')
        return Task(
            self.id,
            amount(self.values["runtime"], f"{self.place}, runtime", LONGEST),
            cpus=max(1, self._count("cores")),
            gpus=self._count("gpus"),
            memory_mb=self._count("memory"),
            kind=self.kind,
        )

    def _count(self, key: str) -> int:
        return round(amount(self.values.get(key, 0), f"{self.place}, {key}", 1e9))


class _Reader:
    def __init__(self, source: str) -> None:
        self.source = source
        self.parser = expat.ParserCreate("utf-8")
        self.parser.StartElementHandler = self._open
        self.parser.EndElementHandler = self._close
        self.parser.CharacterDataHandler = self._text
        self.parser.StartDoctypeDeclHandler = self._doctype
        self.open: list[str] = []
        self.jobs: list[_Job] = []
        self.pairs: list[tuple[str, str]] = []
        self.inputs: dict[str, dict[str, int]] = defaultdict(dict)
        self.outputs: dict[str, dict[str, int]] = defaultdict(dict)
        self.child = ""
        self.profile: str | None = None
        self.words: list[str] = []
        self.negatives = 0

    @property
    def place(self) -> str:
        return f"{self.source}, line {self.parser.CurrentLineNumber}"

    def _doctype(self, *_: object) -> None:
        raise InputError(f"{self.place}: a DOCTYPE can define entities, and a DAX needs none. Remove it.")

    def _open(self, tag: str, attributes: dict[str, str]) -> None:
        self.open.append(tag.rpartition(":")[2])
        if len(self.open) > MAX_DEPTH:
            raise InputError(f"{self.place}: nested more than {MAX_DEPTH} deep. Check that it is a DAX.")
        match self.open:
            case [root] if root != "adag":
                raise InputError(f"{self.place}: it begins with <{root:.40}>, and a DAX with <adag>.")
            case [_, kind] if kind in _TASKS:
                id = self._needed(attributes, "id")
                if _JUST_BELOW_ZERO.fullmatch(attributes.get("runtime", "")[:30]):
                    attributes["runtime"], self.negatives = "0", self.negatives + 1
                self.jobs.append(
                    _Job(id, attributes.get("name", ""), f"{self.place}, job {id!r:.80}", attributes)
                )
            case [_, kind, "uses"] if kind in _TASKS:
                self._uses(attributes)
            case [_, kind, "profile"] if kind in _TASKS and attributes.get("namespace") == "pegasus":
                self.profile, self.words = attributes.get("key", ""), []
            case [_, "child"]:
                self.child = self._needed(attributes, "ref")
            case [_, "child", "parent"]:
                self.pairs.append((self._needed(attributes, "ref"), self.child))

    def _close(self, _: str) -> None:
        self.open.pop()
        if self.profile is not None:
            self.jobs[-1].values.setdefault(self.profile, "".join(self.words))
            self.profile = None

    def _text(self, text: str) -> None:
        if self.profile is not None:
            self.words.append(text)

    def _needed(self, attributes: Mapping[str, str], key: str) -> str:
        if not attributes.get(key):
            raise InputError(f'{self.place}: <{self.open[-1]}> has no {key}. Add {key}="...".')
        return attributes[key]

    def _uses(self, attributes: Mapping[str, str]) -> None:
        file = attributes.get("file") or self._needed(attributes, "name")
        given = attributes.get("size", "0")
        if given.startswith("-") and given[1:].isdecimal():
            given, self.negatives = "0", self.negatives + 1
        size = round(amount(given, f"{self.place}, size"))
        if attributes.get("link") in ("input", "inout"):
            self.inputs[self.jobs[-1].id][file] = size
        if attributes.get("link") in ("output", "inout"):
            self.outputs[self.jobs[-1].id][file] = size


def read_dax(text: str, source: str, name: str) -> Workflow:
    reader = _Reader(source)
    try:
        reader.parser.Parse(_DECLARATION.sub(r"\1", text).encode(), True)
    except expat.ExpatError as error:
        raise InputError(
            f"{source}, line {error.lineno}: not well-formed XML ({expat.ErrorString(error.code)}). "
            "Correct it there, or copy the file again if it is cut short."
        ) from None
    tasks = [job.task() for job in reader.jobs]
    workflow = build_workflow(name, tasks, passed(reader.pairs, reader.outputs, reader.inputs))
    note = f"{source}: {counted(reader.negatives, 'negative number')} among run times and sizes, read as 0"
    return replace(workflow, notes=(note,) if reader.negatives else ())
