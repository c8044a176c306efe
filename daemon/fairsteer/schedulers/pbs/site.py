"""The settings of the server, its queues, its scheduler and its hooks."""

import json
import os
import pwd
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from fairsteer.errors import SchedulerError
from fairsteer.model.text import listed
from fairsteer.schedulers.pbs.formula import Formula
from fairsteer.schedulers.pbs.runner import Runner

HOOK = "fairsteer"
FORMULA = "job_sort_formula"
_SETTING = re.compile(r"^set (server|queue|resource|sched) (?:(\S+) )?(\S+) \+?= (.*)$", re.MULTILINE)
_SCHED_CONFIG = re.compile(r"""^[ \t]*(\w+)[ \t]*:[ \t]*(?:(["'])(.*?)(?:\2|$)|(\S+))""", re.MULTILINE)
_YES = ("true", "yes", "on", "1", "t", "y")


class Settings(defaultdict[str, list[str]]):
    """One object's attributes, each with all its values."""

    def __init__(self) -> None:
        super().__init__(list)

    def text(self, name: str, default: str = "") -> str:
        return ",".join(self.get(name, ())) or default

    def number(self, name: str) -> int | None:
        return int(text) if re.fullmatch(r"-?[0-9]{1,18}", text := self.text(name)) else None

    def is_on(self, name: str, default: bool = False) -> bool:
        """At any time: sched_config can give one value for prime time and another for the rest."""
        return any(value.lower() in _YES for value in self[name]) if self.get(name) else default


def parse_qmgr(text: str) -> dict[str, dict[str, Settings]]:
    """By kind of object and name. The server and the default scheduler have no name."""
    found: dict[str, dict[str, Settings]] = defaultdict(lambda: defaultdict(Settings))
    for kind, name, attribute, value in _SETTING.findall(text):
        quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "\"'"
        found[kind][name][attribute].append(value[1:-1] if quoted else value)
    return found


@dataclass(frozen=True)
class Server:
    settings: Settings
    queues: Mapping[str, Settings]
    resources: Mapping[str, Settings]

    @classmethod
    def read(cls, runner: Runner) -> "Server":
        found = parse_qmgr(runner.ask("qmgr", "-c", "print server"))
        if "" not in found["server"]:
            raise SchedulerError("`qmgr -c 'print server'` shows no settings of a server.")
        return cls(found["server"][""], dict(found["queue"]), dict(found["resource"]))

    @cached_property
    def execution_queues(self) -> list[str]:
        return [name for name, queue in self.queues.items() if queue.text("queue_type").lower()[:1] == "e"]

    @cached_property
    def open_queues(self) -> frozenset[str]:
        return frozenset(name for name in self.execution_queues if self.queues[name].is_on("started"))


def read_sched(runner: Runner, name: str) -> Settings:
    scheds = parse_qmgr(runner.ask("qmgr", "-c", "print sched"))["sched"]
    scheds = {key or "default": settings for key, settings in scheds.items()}
    if name not in scheds and name != "default":
        raise SchedulerError(f"PBS has no scheduler {name}, only {listed(scheds)}. Correct `pbs.sched`.")
    return scheds.get(name, Settings())


def formula_of(server: Server, sched: Settings) -> Formula:
    return Formula(sched.text(FORMULA) or server.settings.text(FORMULA))


def read_sched_config(folder: Path) -> Settings | None:
    try:
        text = (folder / "sched_config").read_text(errors="replace")
    except OSError:
        return None
    settings = Settings()
    for name, _, quoted, bare in _SCHED_CONFIG.findall(text):
        settings[name].append(quoted or bare)
    return settings


def read_hooks(runner: Runner) -> dict[str, frozenset[str]] | None:
    """The events of each one that is enabled. None for anybody but root."""
    answer = runner.look("qmgr", "-c", "list hook")
    if "unauthorized" in (answer.stdout + answer.stderr).lower():
        return None
    hooks = {}
    for name, text in re.findall(r"^Hook (\S+)\n((?:[ \t].*\n?)*)", answer.stdout, re.MULTILINE):
        events = re.search(r"^ +event = ((?:.|\n\t)*)", text, re.MULTILINE)
        if events and re.search(r"^ +enabled = true", text, re.MULTILINE | re.IGNORECASE):
            hooks[name] = frozenset(re.findall(r"\w+", events[1]))
    return hooks


def read_hook_table(runner: Runner) -> object:
    try:
        return json.loads(
            runner.look("qmgr", "-c", f"export hook {HOOK} application/x-config default").stdout
        )
    except (ValueError, RecursionError):
        return None


def this_user() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return f"uid {os.getuid()}"


@dataclass(frozen=True)
class Site:
    """What `doctor` judges."""

    user: str
    server: Server
    sched: Settings
    sched_priv: Path
    config: Settings | None
    """sched_config. None if it cannot be read."""
    hooks: Mapping[str, frozenset[str]] | None
    hook_table: object = None
    skipped_lines: Sequence[int] = ()
    """Of `resource_group`: those that PBS passes over."""
    zeroes_gpus: bool = False
    """Jobs on GPUs have `resources_used.ngpus`, and it is 0 for them all."""
    points: Mapping[str, int] = field(default_factory=dict)
    """By job id."""

    @cached_property
    def formula(self) -> Formula:
        return formula_of(self.server, self.sched)

    @property
    def is_root(self) -> bool:
        return self.user == "root"

    @property
    def is_manager(self) -> bool:
        return self.is_root or self.user in re.findall(r"([^,@\s]+)@", self.server.settings.text("managers"))

    @property
    def hidden(self) -> tuple[str, ...]:
        if self.is_manager:
            return ()
        return ("groups",) if self.server.settings.is_on("query_other_jobs") else ("groups", "jobs")

    @property
    def by_queue(self) -> bool:
        """Whether queues take their turns by priority, so that jobs are sorted only within each."""
        return self.config is None or self.config.is_on("by_queue", True) or self.config.is_on("round_robin")
