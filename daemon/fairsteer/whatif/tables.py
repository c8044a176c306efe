"""A comparison as text, as JSON and as CSV."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from textwrap import fill
from typing import Any, NamedTuple

from fairsteer.model.text import counted, printable
from fairsteer.model.times import HOUR, MINUTE, show_duration
from fairsteer.policy.timeline import Timeline
from fairsteer.reports.formats import short_moment
from fairsteer.reports.model import PeriodReport
from fairsteer.reports.tables import csv_table, text_table
from fairsteer.whatif.compare import Outcome, Question
from fairsteer.whatif.figures import OVERALL, Estimate, Result, figures_of
from fairsteer.whatif.strategies import STEERED

_WIDTH = 100
_KEY = """\
Attainable      The target, less what a domain did not ask for, plus its part of what others left.
Off target      How far a domain's delivered share is from its target, on average.
Off attainable  The same, from its attainable share: the part that a scheduler can help.
Waits           Of all jobs, scored period or not. One that gave up counts with the time it waited.
Wide            Jobs that ask for more GPUs than one node has."""


class _Column(NamedTuple):
    title: str
    figure: str
    scale: float = 1.0
    digits: int = 0

    def cell(self, value: Estimate, sign: str = "") -> str:
        if value.mean is None:
            return "-"
        text = f"{value.mean * self.scale:{sign}z,.{self.digits}f}"
        return text if value.margin is None else f"{text} ±{value.margin * self.scale:,.{self.digits}f}"


_MAIN = (
    _Column("Off target", "mae", 100, 2),
    _Column("Off attainable", "attainable_mae", 100, 2),
    _Column("Utilisation %", "utilisation", 100, 1),
    _Column("Finished a day", "finished_per_day", 1, 1),
    _Column("Jobs gave up", "gave_up"),
)
_SHARES = tuple(
    _Column(kind, f"{kind.lower()}_share", 100, 1) for kind in ("Target", "Attainable", "Delivered")
)
_STEERING = (
    *(_Column(name, name.lower()) for name in ("Cycles", "Writes", "Recalls")),
    _Column("GPU-hours lost %", "lost_share", 100, 2),
)
_ENERGY = (_Column("Energy, kWh", "energy_kwh"), _Column("CO2, kg", "carbon_kg"))
_PLANT_KEY = """
Completion      From when a job could start until it ended, of the jobs that did.
Fragmented      GPUs that lie free on partly used nodes, as a part of all GPUs.
Idle            Energy that is no job's. All energy is modelled, over the whole replay."""
_WAITS = {
    "Median": "wait_median",
    "95th pct": "wait_p95",
    "Mean": "wait_mean",
    "Wide median": "wide_wait_median",
    "Wide 95th": "wide_wait_p95",
    "Wide mean": "wide_wait_mean",
}


def comparison_text(question: Question, results: Sequence[Result]) -> str:
    numbers = {name: f"{number}: " for number, name in enumerate(question.policies, 1)}
    several = len(question.placements) > 1
    named = {
        numbers[r.policy] * (len(numbers) > 1) + r.strategy + f", {r.placement}" * several: r for r in results
    }
    longest = max(result.estimates[OVERALL]["wait_p95"].mean or 0 for result in results)
    unit, seconds = ("hours", HOUR) if longest >= 5 * HOUR else ("minutes", MINUTE)
    waits = [_Column(title, figure, 1 / seconds, 1) for title, figure in _WAITS.items()]
    parts = [
        _heading(question, results),
        "Overall (deviations in points of share)\n" + _overall(named, _MAIN),
        f"Waits, in {unit}\n" + _overall(named, waits),
    ]
    if len(results) > 1 and len(results[0].outcomes) > 1:
        first, *others = named
        later = {label: named[label] for label in others}
        parts += [
            f"Difference from {first}, repeat by repeat\n" + _overall(later, _MAIN, differences=True),
            f"Difference from {first} in waits, in {unit}\n" + _overall(later, waits, differences=True),
        ]
    if steered := {label: r for label, r in named.items() if r.estimates[OVERALL]["cycles"].mean}:
        parts.append("Steering\n" + _overall(steered, _STEERING))
    parts += [
        "Shares by domain, in %\n" + _by_domain(named, [*_SHARES, _MAIN[-1]]),
        f"Waits by domain, in {unit}\n" + _by_domain(named, waits),
    ]
    if mix := question.base.mix:
        parts += _plant(named, _ENERGY if mix.carbon else _ENERGY[:1])
    if len(results[0].outcomes) == 1 and len(_scored(results[0].outcomes[0])) > 1:
        parts.append("By period\n" + _by_period(named))
    return "\n\n".join([*parts, _KEY + _PLANT_KEY * bool(mix)])


def _plant(named: dict[str, Result], energy: Sequence[_Column]) -> list[str]:
    completion = _Column("Mean completion, h", "completion_mean", 1 / HOUR, 2)
    more = [_Column("Idle, kWh", "idle_kwh"), _Column("Fragmented %", "fragmentation", 100, 1)]
    return [
        "Placement, and modelled energy\n" + _overall(named, [completion, *energy, *more]),
        "Completion and modelled energy by domain\n" + _by_domain(named, [completion, *energy]),
    ]


def _heading(question: Question, results: Sequence[Result]) -> str:
    trial, repeats = question.base, len(results[0].outcomes)
    said = [f"{counted(len(trial.jobs), 'job')} on {counted(trial.nodes, 'node')}"]
    said[0] += f" with {trial.capacity:,} GPUs" if trial.mix else f" of {counted(trial.gpus_per_node, 'GPU')}"
    said[0] += "." if question.load == 1 else f", scaled to {question.load:g} times the load."
    if trial.mix:
        after = trial.mix.machines.power_down_after
        said.append(
            "Nodes stay on." if after is None else f"An empty node stays on for {show_duration(after)}."
        )
        said += [f"Placement is {question.placements[0]}."] * (len(question.placements) == 1)
    if trial.patience:
        said.append(f"A job gives up after waiting {show_duration(trial.patience)}.")
    if trial.config.cluster.levers.loans:
        saves = f"every {show_duration(trial.checkpoint)}" if trial.checkpoint else "at no point"
        said.append(f"{100 * trial.opt_in:g}% of jobs allow a recall; they save their work {saves}.")
    if repeats > 1:
        over = [counted(len(question.shifts), "shift"), counted(question.seeds, "seed")]
        said.append(f"Each figure is the mean of {repeats} replays ({', '.join(over)}) ± its 95% interval.")
    elif question.shifts[0]:
        said.append(f"Jobs are moved later by {show_duration(question.shifts[0])}.")
    site = trial.scheduling
    said.append(f"Backfill looks at {site.depth} jobs and keeps room for {site.reservations}.")
    lines = [" ".join(said)]
    for number, name in enumerate(question.policies, 1):
        outcome = next(result for result in results if result.policy == name).outcomes[0]
        span = f"from {short_moment(outcome.score.scored_from)} to {short_moment(outcome.score.scored_to)}"
        label = f"Policy {number}" if len(question.policies) > 1 else "Policy"
        zone = Timeline.of(question.policies[name]).zone.key
        which = " in the first replay" * (repeats > 1)
        lines.append(f"{label}: {printable(name)}, scored {span} ({zone}){which}.")
        if set(question.strategies) & set(STEERED):
            config = question.config(name)
            levers = " and ".join(config.cluster.levers.chosen())
            lines[-1] += f" Steered with {levers}, every {show_duration(config.cycle)}."
    return "\n".join(fill(line, _WIDTH, break_on_hyphens=False, break_long_words=False) for line in lines)


def _table(
    front: str, columns: Sequence[_Column], rows: Callable[[Sequence[_Column]], list[list[str]]]
) -> str:
    """One that is too wide for a terminal comes in two halves."""
    text = text_table([front, *(column.title for column in columns)], rows(columns))
    if len(columns) < 4 or max(map(len, text.splitlines())) <= _WIDTH:
        return text
    half = (len(columns) + 1) // 2
    return "\n\n".join(_table(front, part, rows) for part in (columns[:half], columns[half:]))


def _overall(named: dict[str, Result], columns: Sequence[_Column], differences: bool = False) -> str:
    def cells(result: Result, some: Sequence[_Column]) -> list[str]:
        figures = (result.differences if differences else result.estimates)[OVERALL]
        return [column.cell(figures[column.figure], "+" * differences) for column in some]

    return _table("Strategy", columns, lambda some: [[label, *cells(r, some)] for label, r in named.items()])


def _nested(groups: dict[str, dict[str, list[str]]], alone: bool) -> list[list[str]]:
    """Each group's name over a row for each strategy, or on the row of a strategy that is alone."""
    rows = []
    for name, members in groups.items():
        for place, (label, cells) in enumerate(members.items()):
            if not alone and not place:
                rows.append([name, *[""] * len(cells)])
            rows.append([name if alone else f"  {label}", *cells])
    return rows


def _by_domain(named: dict[str, Result], columns: Sequence[_Column]) -> str:
    def rows(some: Sequence[_Column]) -> list[list[str]]:
        groups: dict[str, dict[str, list[str]]] = {}
        for label, result in named.items():
            for domain, figures in result.estimates.items():
                if domain != OVERALL:
                    groups.setdefault(domain, {})[label] = [c.cell(figures[c.figure]) for c in some]
        return _nested(groups, len(named) == 1)

    return _table("Domain", columns, rows)


def _scored(outcome: Outcome) -> list[PeriodReport]:
    return [period for period in outcome.score.periods if outcome.score.is_scored(period)]


def _by_period(named: dict[str, Result]) -> str:
    columns, groups = _MAIN[:3], dict[str, dict[str, list[str]]]()
    for label, result in named.items():
        for period in _scored(result.outcomes[0]):
            cells = [column.cell(Estimate(getattr(period, column.figure))) for column in columns]
            groups.setdefault(short_moment(period.start), {})[label] = cells
    groups = dict(sorted(groups.items()))
    return text_table(["From", *(column.title for column in columns)], _nested(groups, len(named) == 1))


def comparison_json(question: Question, results: Sequence[Result]) -> dict[str, Any]:
    trial = question.base
    return {
        "nodes": trial.nodes,
        "gpus_per_node": trial.gpus_per_node,
        "patience": trial.patience,
        "load": question.load,
        "shifts": list(question.shifts),
        "seeds": question.seeds,
        "cycle": trial.config.cycle,
        "levers": trial.config.cluster.levers.chosen(),
        "opt_in": trial.opt_in,
        "checkpoint": trial.checkpoint,
        "backfill_depth": trial.scheduling.depth,
        "reservations": trial.scheduling.reservations,
        "user_fairshare": trial.scheduling.user_fairshare,
        "results": [_result_json(result) for result in results],
    }


def _result_json(result: Result) -> dict[str, Any]:
    def block(domain: str) -> dict[str, Any]:
        own, less = result.estimates[domain], result.differences.get(domain, {})
        return {name: value.mean for name, value in own.items()} | {
            "intervals": {name: value.interval for name, value in own.items() if value.interval},
            "differences": {name: value.mean for name, value in less.items()},
            "difference_intervals": {name: value.interval for name, value in less.items() if value.interval},
        }

    return {
        "strategy": result.strategy,
        "policy": result.policy,
        **({"placement": result.placement, "energy_basis": "modelled"} if result.placement else {}),
        **block(OVERALL),
        "domains": [{"name": name, **block(name)} for name in result.estimates if name != OVERALL],
        "runs": [_run_json(outcome) for outcome in result.outcomes],
    }


def _run_json(outcome: Outcome) -> dict[str, Any]:
    score, figures = outcome.score, figures_of(outcome.score)
    return {
        "shift": outcome.run.shift,
        "seed": outcome.run.seed,
        "scored_from": score.scored_from,
        "scored_to": score.scored_to,
        **figures.pop(OVERALL),
        "domains": [{"name": name, **own} for name, own in figures.items()],
        "periods": [{"scored": score.is_scored(period)} | asdict(period) for period in score.periods],
    }


def comparison_csv(results: Sequence[Result]) -> str:
    """A row for each figure. The domain is empty for those of the whole cluster."""

    def cells(value: Estimate) -> list[float | None]:
        return [value.mean, *(value.interval or (None, None))]

    def rows(result: Result) -> Iterator[list[object]]:
        for domain, figures in result.estimates.items():
            for name, value in figures.items():
                less = result.differences.get(domain, {}).get(name, Estimate(None))
                row = [result.policy, result.strategy, domain, name, *cells(value), *cells(less)]
                yield [*row, result.placement] if result.placement else [*row]

    header = ["policy", "strategy", "domain", "figure", "value", "low", "high"]
    header += ["difference", "difference_low", "difference_high"] + ["placement"] * bool(results[0].placement)
    return csv_table(header, (row for result in results for row in rows(result)))
