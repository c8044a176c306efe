"""What `place` prints."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fairsteer.advisers.placement.energy import JOULES_PER_KWH
from fairsteer.advisers.placement.fleet import Fleet, Task
from fairsteer.advisers.placement.live import Scene, own_choice
from fairsteer.advisers.placement.queue import place_all
from fairsteer.advisers.placement.ranking import TERMS, Ranker, Ranking
from fairsteer.advisers.placement.rebalance import MOST_WAITING, Rebalancing, rebalance
from fairsteer.cli.clusters import Answer
from fairsteer.cli.views import paragraph
from fairsteer.model.classes import CLASSES, JobClass
from fairsteer.model.cluster import QueuedJob, Standing, prefer_knob
from fairsteer.model.hostlist import compress
from fairsteer.model.text import counted, listed
from fairsteer.model.times import show_duration
from fairsteer.reports.tables import text_table
from fairsteer.settings.advisers.placement import POOLS

_BETTER = {
    "time": "the job is expected to end sooner there",
    "energy": "it costs less energy",
    "load": "its load suits better",
    "misfit": "its pool fits the class better",
    "uncertainty": "it is the safer choice if the class is wrong",
}
_WHY = {"relieve": "relieves a node", "faster": "faster node", "empty": "empties a node"}
_KEY = """\
Less is better. Each of the five terms is shown times its weight. Expected time and energy are modelled.
Time, Energy   How much more than on the best candidate.
Load           How much of the node would be {}.
Misfit         How badly its pool fits the job's class.
Uncertainty    The misfit to expect if the class is wrong, times the doubt about it."""


def ranked(fleet: Fleet, task: Task, top: int) -> Answer:
    """A job that runs is ranked as if it had not started."""
    fleet = fleet.copy()
    fleet.take(task, task.on, -1)
    ranker = Ranker(fleet)
    ranking = ranker.rank(task)
    chosen = ranker.choose(task, ranking.nodes, ranking.scores).tolist()
    rows = [_row(ranker, ranking, place) for place in range(min(top, len(ranking.nodes)))]
    left_out = _left_out(fleet, task, len(ranking.nodes))
    said = [_request(task), *_stake(task, ranking.placed_as), *_verdict(ranker, task, ranking, chosen)]
    if reasons := [f"{count:,} {why.replace('_', ' ')}" for why, count in left_out.items() if count]:
        said.append(f"Nodes left out: {', '.join(reasons)}.")
    data: dict[str, Any] = _job(task) | {
        "placed_as": ranking.placed_as.value,
        "scoring": fleet.settings.scoring,
        "weights": dict(zip(TERMS, ranker.weights.tolist(), strict=True)),
        "margin": fleet.margin,
        "chosen": [fleet.names[node] for node in chosen],
        "candidates": len(ranking.nodes),
        "left_out": left_out,
        "ranking": rows,
        "explanation": said,
    }
    parts = ["\n".join(map(paragraph, said))]
    if rows:
        key = _KEY.format("left free" if fleet.settings.load == "pack" else "in use")
        if fleet.settings.scoring == "tchebycheff":
            key += (
                "\nScore          The largest gap from a term's best value, with a hundredth of all the gaps."
            )
        parts += [_table(rows, data["weights"]), key]
    return Answer(data, "\n\n".join(parts))


def with_preference(answer: Answer, scene: Scene, job: QueuedJob) -> Answer:
    own, preference = scene.snapshot.values.get(prefer_knob(job)), None
    if job.standing is Standing.RUNNING:
        said = f"It already runs, on {compress(job.detail.nodes)}."
    elif why := own_choice(job):
        said = f"The job_placement lever leaves it alone: {why}."
    elif preference := scene.preference(job):
        said = (
            f"While it waits, it should prefer the pool {preference.pool} (`Prefer={preference.features}`)."
        )
    else:
        said = "It needs no preference: no pool that a feature marks would serve it better."
    said += f" It now prefers {own}." if own else ""
    more = {
        "prefer": preference.features if preference else None,
        "explanation": [*answer.data["explanation"], said],
    }
    head, _, rest = answer.text.partition("\n\n")
    return Answer(answer.data | more, f"{head}\n{paragraph(said)}\n\n{rest}".rstrip())


def _job(task: Task) -> dict[str, Any]:
    found = task.prediction
    return {"job": task.name or None, "class": found.job_class.value, "confidence": found.confidence}


def _request(task: Task) -> str:
    gpus, cpus, memory = task.need
    parts = [counted(gpus, "GPU")] * bool(gpus) + [counted(cpus, "CPU")] * bool(cpus)
    size = " and ".join(parts + [f"{memory:,.3g} GB" if memory < 100 else f"{memory:,.0f} GB"] * bool(memory))
    where = "one node" if task.nodes == 1 else f"each of {task.nodes:,} nodes"
    found, name = task.prediction, f"Job {task.name}" if task.name else "The job"
    kind = f"Its class is {found.job_class} ({found.confidence:.0%} sure)."
    return f"{name} needs {size or 'room'} on {where}. {kind}"


def _stake(task: Task, placed_as: JobClass) -> list[str]:
    if placed_as is task.prediction.job_class:
        return []
    chance = task.prediction.probabilities[CLASSES.index(placed_as)]
    return [f"It is placed as {placed_as}: that is only {chance:.0%} likely, but has more time at stake."]


def _left_out(fleet: Fleet, task: Task, candidates: int) -> dict[str, int]:
    allowed = fleet.open if task.allowed is None else fleet.open & task.allowed
    masks = (fleet.open, allowed, fleet.room(task, fleet.size), fleet.room(task))
    counts = [len(fleet), *(int(mask.sum()) for mask in masks), candidates]
    names = ("closed", "not_allowed", "too_small", "too_busy", "in_an_unfit_pool")
    return dict(zip(names, (-np.diff(counts)).tolist(), strict=True))


def _verdict(ranker: Ranker, task: Task, ranking: Ranking, chosen: list[int]) -> list[str]:
    fleet = ranker.fleet
    if not chosen:
        could = np.count_nonzero(fleet.room(task, fleet.size)) >= task.nodes
        return [
            "There is no room for it now, so it would wait."
            if could
            else "The open nodes could never hold it."
        ]
    pools = listed(dict.fromkeys(POOLS[fleet.pool[node]] for node in chosen))
    said = [f"It should go to {compress([fleet.names[node] for node in chosen])}, in the pool {pools}."]
    mine = np.isin(ranking.nodes, chosen)
    first = int(mine.argmax())
    if ranking.relaxed[mine].any():
        said.append("Too few nodes that suit its class have room, so the others count too, with a penalty.")
    if ranking.in_margin.any():
        said.append(f"The pool gpu has a penalty, as {counted(fleet.margin, 'GPU')} there should stay free.")
    if first or not mine[: len(chosen)].all():
        said.append("Its nodes are all of one kind, since it would run at the pace of the slowest.")
    elif (worse := (~mine & (ranking.scores > ranking.scores[0] + 1e-9)).nonzero()[0]).size:
        gaps = ranker.weights * (ranking.terms[:, worse[0]] - ranking.terms[:, 0])
        if (ranking.relaxed | ranking.in_margin)[[0, worse[0]]].sum() != 1:
            best, other = (fleet.names[ranking.nodes[place]] for place in (0, worse[0]))
            said.append(f"{best} goes before {other} mainly because {_BETTER[TERMS[int(gaps.argmax())]]}.")
    return said


def _row(ranker: Ranker, ranking: Ranking, place: int) -> dict[str, Any]:
    fleet, node = ranker.fleet, ranking.nodes[place]
    relaxed, in_margin = bool(ranking.relaxed[place]), bool(ranking.in_margin[place])
    return {
        "node": fleet.names[node],
        "pool": POOLS[fleet.pool[node]].value,
        "score": float(ranking.scores[place]),
        "terms": dict(zip(TERMS, ranking.terms[:, place].tolist(), strict=True)),
        "penalty": fleet.settings.penalty * (relaxed or in_margin),
        "relaxed": relaxed,
        "in_margin": in_margin,
        "seconds": float(ranking.seconds[place]),
        "kwh": float(ranking.joules[place]) / JOULES_PER_KWH,
    }


def _table(rows: list[dict[str, Any]], weights: dict[str, float]) -> str:
    header = ["Node", "Pool", "Score", *map(str.capitalize, TERMS), "Penalty", "Expected", "kWh"]
    lines = []
    for row in rows:
        figures = [row["score"], *(weights[term] * row["terms"][term] for term in TERMS), row["penalty"]]
        ends = [show_duration(row["seconds"]), f"{row['kwh']:,.2f}"]
        lines.append([row["node"], row["pool"], *(f"{figure:z.3f}" for figure in figures), *ends])
    return text_table(header, lines, "<<" + ">" * (len(header) - 2))


def whole_queue(fleet: Fleet, tasks: Sequence[Task], high: float, top: int) -> Answer:
    """`top` cuts only the text."""
    running, waiting = [task for task in tasks if task.on], [task for task in tasks if not task.on]
    advice, rows = rebalance(fleet, running, waiting[:MOST_WAITING], high), list[dict[str, Any]]()
    for task, nodes in zip(waiting, place_all(fleet.copy(), waiting), strict=True):
        own = list(dict.fromkeys(POOLS[code].value for code in fleet.pool[nodes]))
        rows.append(_job(task) | {"nodes": [fleet.names[node] for node in nodes], "pools": own})
    pools = {pool.value: int(fleet.in_pool(pool).sum()) for pool in POOLS}
    data = {"pools": pools, "margin": fleet.margin, "placements": rows, **vars(advice)}
    data["moves"] = [move._asdict() for move in advice.moves]
    sizes = ", ".join(f"{count:,} {pool}" for pool, count in pools.items() if count)
    placed = sum(bool(row["nodes"]) for row in rows)
    jobs = f"{len(running):,} running, and {len(rows):,} waiting, of which {placed:,} would have room"
    parts = [f"Nodes by pool: {sizes}. Jobs: {jobs}."]
    if rows:
        lines = [
            [r["job"], r["class"], listed(r["pools"]) or "-", compress(r["nodes"]) or "no room"]
            for r in rows[:top]
        ]
        parts.append(text_table(["Job", "Class", "Pool", "Nodes"], lines, "<<<<") + _more(len(rows) - top))
    return Answer(data, "\n\n".join([paragraph(parts[0]), *parts[1:], *_rebalancing(advice, top)]))


def _more(count: int) -> str:
    return f"\nand {count:,} more; raise --top to see them" if count > 0 else ""


def _rebalancing(advice: Rebalancing, top: int) -> list[str]:
    lines = [
        [m.job, m.source, m.target, _WHY[m.why], *map(show_duration, (m.saved, m.cost, m.gain))]
        for m in advice.moves[:top]
    ]
    table = text_table(["Move", "From", "To", "Why", "Saves", "Costs", "Gain"], lines, "<<<<>>>")
    lists = {
        f"Shared and above {advice.high:.0%} load, with no move worth its cost": advice.overloaded,
        "Drain, and power down once the moves are made": advice.drain,
        "Power down": advice.power_down,
    }
    said = [f"{what}: {compress(nodes)}." for what, nodes in lists.items() if nodes]
    saves = f"That would save {advice.saved_watts:,.0f} W, as modelled."
    said += [
        saves if advice.drain or advice.power_down else "No node is spare.",
        "This is advice: nothing was changed.",
    ]
    moves = table + _more(len(advice.moves) - top) if lines else "No running job is worth moving."
    return [moves, "\n".join(map(paragraph, said))]
