"""PBS's knobs: what is set on each, and the commands that set them."""

import re
from collections.abc import Iterator, Mapping, Sequence

from fairsteer.errors import SchedulerError
from fairsteer.model.knobs import ANY_OTHER, Field, Kind, Knob, Value, amount, domain_tag
from fairsteer.schedulers.pbs.formula import EMPTY_TABLE, POINTS, Formula
from fairsteer.schedulers.pbs.queue import GONE, IDS_AT_ONCE, JOB_ID
from fairsteer.schedulers.pbs.runner import Runner
from fairsteer.schedulers.pbs.shares import PLAIN_NAME, ShareFile
from fairsteer.schedulers.pbs.site import FORMULA, Server, Settings, formula_of, read_sched

LIMIT = "max_run_res.ngpus"
_LETTERS = {Kind.GROUP: "g", Kind.PROJECT: "p"}
_ENTRY = re.compile(r"\[\s*([gpo]):\s*([^=\]\s]+)\s*=\s*(\d+)\s*]")
_STARTED = rf"{GONE}|while job running|invalid for state"


class Values(Mapping[Knob, Value]):
    """PBS has no list of groups, projects or domains, so any such knob exists, and is unset until listed."""

    def __init__(
        self, listed: Mapping[Knob, Value], formula: Formula | None, shares: ShareFile | None
    ) -> None:
        self._listed, self._formula, self._shares = listed, formula, shares

    def __getitem__(self, knob: Knob) -> Value:
        if knob in self._listed:
            return self._listed[knob]
        if knob.kind in _LETTERS and knob.field == Field.GPU_CAP and PLAIN_NAME.fullmatch(knob.name):
            return None
        if self._formula and (knob.kind, knob.field) == (Kind.DOMAIN, Field.PRIORITY):
            return (self._formula.table or {}).get(domain_tag(knob.name))
        if self._shares and (knob.kind, knob.field) == (Kind.ENTITY, Field.FAIRSHARE):
            return self._shares.shares(knob.name)
        raise KeyError(knob)

    def __iter__(self) -> Iterator[Knob]:
        return iter(self._listed)

    def __len__(self) -> int:
        return len(self._listed)


def server_values(server: Server) -> dict[Knob, Value]:
    kinds, values = {letter: kind for kind, letter in _LETTERS.items()}, dict[Knob, Value]()
    for (letter, name), most in _limits(server.settings).items():
        if letter in kinds:
            values[Knob(kinds[letter], name, Field.GPU_CAP)] = most
    for name in server.execution_queues:
        queue = server.queues[name]
        values[Knob(Kind.QUEUE, name, Field.PRIORITY)] = queue.number("Priority")
        values[Knob(Kind.QUEUE, name, Field.GPU_CAP)] = _limits(queue).get(("o", "PBS_ALL"))
    return values


def _limits(settings: Settings) -> dict[tuple[str, str], int]:
    return {(letter, name): int(most) for letter, name, most in _ENTRY.findall(settings.text(LIMIT))}


def directive(knob: Knob, value: Value) -> str:
    """For qmgr. A limit is changed with += and -=, because = would drop everybody else's."""
    kind, name, field = knob
    if not PLAIN_NAME.fullmatch(name) or name in (ANY_OTHER, "PBS_ALL"):
        raise SchedulerError(f"{name!r} is not a name that can be passed to qmgr safely.")
    if (kind, field) == (Kind.QUEUE, Field.PRIORITY):
        return f"unset queue {name} Priority" if value is None else f"set queue {name} Priority = {value}"
    if field != Field.GPU_CAP or kind not in (Kind.QUEUE, *_LETTERS):
        raise SchedulerError(f"PBS has nothing like {knob}.")
    on, whom = (
        (f"queue {name}", "o:PBS_ALL") if kind == Kind.QUEUE else ("server", f"{_LETTERS[kind]}:{name}")
    )
    return f'set {on} {LIMIT} -= "[{whom}]"' if value is None else f'set {on} {LIMIT} += "[{whom}={value}]"'


def lift_cap(runner: Runner, knob: Knob) -> None:
    """OpenPBS does not save a -= that takes the last entry, so the cap would be back after a restart.

    Nor is `unset` safe for anything but that entry: with none, a restart loses the limits on other resources.
    """
    by_entry, server = directive(knob, None), Server.read(runner)
    on_queue = knob.kind == Kind.QUEUE
    settings = server.queues.get(knob.name, Settings()) if on_queue else server.settings
    is_last = server_values(server).get(knob) is not None and settings.text(LIMIT).count("[") == 1
    whole = f"unset {f'queue {knob.name}' if on_queue else 'server'} {LIMIT}"
    runner.tell("qmgr", "-c", whole if is_last else by_entry)


def write_formula(runner: Runner, sched_name: str, domains: Sequence[str], value: Value) -> None:
    server, sched = Server.read(runner), read_sched(runner, sched_name)
    formula, tags = formula_of(server, sched), [domain_tag(name) for name in domains]
    if formula.table is None:
        raise SchedulerError(f"{FORMULA} has no single term {EMPTY_TABLE}; see `fairsteer doctor`.")
    if value is None:
        table = {tag: points for tag, points in formula.table.items() if tag not in tags}
    else:
        table = formula.table | dict.fromkeys(tags, amount(value))
    named = "sched" if sched_name == "default" else f"sched {sched_name}"
    on = named if sched.text(FORMULA) else "server"
    runner.tell("qmgr", "-c", f'set {on} {FORMULA} = "{formula.with_table(table)}"')


def write_points(runner: Runner, job_ids: Sequence[str], value: Value) -> None:
    if odd := [name for name in job_ids if not JOB_ID.fullmatch(name)]:
        raise SchedulerError(f"{odd[0]!r} is not the id of a PBS job.")
    for first in range(0, len(job_ids), IDS_AT_ONCE):
        some = job_ids[first : first + IDS_AT_ONCE]
        runner.tell("qalter", "-l", f"{POINTS}={value or 0}", *some, harmless=_STARTED)
