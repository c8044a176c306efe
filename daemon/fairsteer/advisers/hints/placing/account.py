"""What `hint explain` tells: what was understood, which nodes are best and why, and what is done."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from fairsteer.advisers.hints.placing.conflicts import Conflict, settled
from fairsteer.advisers.hints.placing.floor import OF_JOBS, Floor, avoids, is_fixed, subject
from fairsteer.advisers.hints.placing.options import Option, qsub_options, sbatch_options
from fairsteer.advisers.hints.placing.queue import Hinted, HintedQueue
from fairsteer.advisers.hints.placing.words import said, strength_word, thing
from fairsteer.model.cluster import excluded_knob, prefer_knob
from fairsteer.model.hints import LISTED, WEAK, Intent, IntentName
from fairsteer.model.hostlist import compress
from fairsteer.model.text import listed
from fairsteer.model.times import HOUR, iso, show_duration, show_moment

_LONGEST_LIST = 200
_NEEDS_NODES = (*LISTED, "gpu_memory", "network_speed", "low_carbon", "public_ip")


@dataclass(frozen=True)
class Account:
    hinted: Hinted
    queue: HintedQueue | None
    """None without a cluster."""
    scheduler: str
    top: int

    @property
    def _floor(self) -> Floor | None:
        return self.queue.floor if self.queue else None

    @cached_property
    def _settled(self) -> tuple[Sequence[Intent], Sequence[Conflict]]:
        if choice := self.hinted.choice:
            return [*choice.scores.intents, *(intent for intent, _ in choice.set_aside)], choice.conflicts
        return settled(self.hinted.reading.intents)

    @property
    def options(self) -> list[Option]:
        intents, choice = self._settled[0], self.hinted.choice
        on_pbs = self.scheduler == "pbs"
        return list(qsub_options(intents, self._floor, choice) if on_pbs else sbatch_options(intents, choice))

    @property
    def notes(self) -> list[str]:
        _, reading, choice, left_alone = self.hinted
        if reading.refusal or left_alone:
            return [f"The hint is not followed: {(reading.refusal or left_alone).rstrip('.')}."]
        if not choice:
            about_nodes = any(subject(intent) in _NEEDS_NODES for intent in reading.intents)
            return ["No node is known. Add --local, --nodes-file or --topology."] * about_nodes
        notes = [f'"{said(intent)}" is not followed: {why}.' for intent, why in choice.set_aside]
        if not choice.scores.order:
            return [*notes, "No node that takes jobs now is large enough for this one."]
        return notes + [note for intent in choice.scores.intents for note in self._about(intent)]

    def _about(self, intent: Intent) -> Iterator[str]:
        job, _, choice, _ = self.hinted
        assert self.queue and choice
        floor = self.queue.floor
        if intent.name is IntentName.FINISH_WITHIN:
            yield "A hint never raises priority, so a deadline only favours the nodes that have room now."
            if (
                job.timelimit
                and isinstance(intent.value, int | float)
                and job.timelimit > intent.value * HOUR
            ):
                yield f"The job's own time limit, {show_duration(job.timelimit)}, is past that deadline."
        elif intent.name in OF_JOBS and not choice.scores.fits[choice.scores.intents.index(intent)].any():
            whose = "" if self.queue.settings.others_jobs else " of yours"
            yield f'"{said(intent)}" changes nothing now: no such job{whose} runs.'
        elif is_fixed(intent) and (unknown := floor.unknown(intent)):
            yield f"This cluster is not known to have {thing(intent, len(unknown))} {listed(unknown)}."
        elif (
            is_fixed(intent)
            and not (choice.scores.candidates & (floor.matching(intent) ^ avoids(intent))).any()
        ):
            yield f'No node that this job can use is known to meet "{said(intent)}".'

    @property
    def nodes(self) -> list[dict[str, Any]]:
        choice, floor = self.hinted.choice, self._floor
        if not (choice and floor and choice.scores.intents):
            return []
        scores = choice.scores
        return [
            {
                "name": floor.names[node],
                "score": scores.points[node],
                "fits": {
                    it.name.value: round(float(fit), 3)
                    for it, fit in zip(scores.intents, scores.fits[:, node], strict=True)
                },
            }
            for node in scores.order[: self.top]
        ]

    @property
    def written(self) -> dict[str, Any] | None:
        """What the lever sets, on Slurm."""
        job, _, choice, _ = self.hinted
        if not (self.queue and choice) or self.scheduler == "pbs":
            return None
        values, lifted = self.queue.values(job, choice), self.queue.lifted_at(job)
        excluded = values.get(excluded_knob(job))
        return {
            "prefer": values.get(prefer_knob(job)),
            "excluded_nodes": excluded,
            "excluded_until": iso(lifted) if excluded and lifted else None,
        }

    def as_json(self) -> dict[str, Any]:
        conflicts = [
            {
                "intents": [c.first.name, c.second.name],
                "dropped": [i.name for i in c.dropped],
                "message": str(c),
            }
            for c in self._settled[1]
        ]
        return self.hinted.reading.to_json() | {
            "conflicts": conflicts,
            "notes": self.notes,
            "nodes": self.nodes,
            "set": self.written,
            "command": "qsub" if self.scheduler == "pbs" else "sbatch",
            "options": [{"arguments": list(option.words), "note": option.note} for option in self.options],
        }

    def sections(self) -> Iterator[tuple[str, list[str]]]:
        reading, command = self.hinted.reading, "qsub" if self.scheduler == "pbs" else "sbatch"
        understood = [
            f"{said(it)} ({strength_word(it)}, {it.confidence:.0%} sure)"
            + f', from "{it.words}"' * bool(it.words)
            for it in reading.intents
        ]
        yield "Understood", understood or ["no wish about placement"]
        yield "Not understood", [f'"{part}"' for part in reading.not_understood]
        yield "Conflicts", [str(conflict) for conflict in self._settled[1]]
        yield "Notes", self.notes
        yield "Best nodes", [f"{node['score']:>3}  {node['name']}: {self._why(node)}" for node in self.nodes]
        yield "Where the site carries out hints, the waiting job gets", list(self._set())
        yield f"The nearest {command} options", [f"{shlex.join(o.words)}  ({o.note})" for o in self.options]

    def _why(self, node: dict[str, Any]) -> str:
        assert self.hinted.choice
        verdicts: dict[str, list[str]] = {"meets": [], "partly meets": [], "misses": [], "breaks": []}
        for intent in self.hinted.choice.scores.intents:
            fit = node["fits"][intent.name]
            met = "meets" if fit == 1 or avoids(intent) else "partly meets" if fit else "misses"
            verdicts["breaks" if fit < 0 else met].append(f'"{said(intent)}"')
        return "; ".join(f"{verdict} {', '.join(wishes)}" for verdict, wishes in verdicts.items() if wishes)

    def _set(self) -> Iterator[str]:
        job, _, choice, _ = self.hinted
        if (written := self.written) is None or not (self.queue and choice and choice.scores.intents):
            return
        if written["prefer"]:
            yield f"Prefer={written['prefer']}, which Slurm drops whenever those nodes have no room"
        if written["excluded_nodes"]:
            lifted, wait = self.queue.lifted_at(job), show_duration(self.queue.settings.wait)
            until = (
                f"{show_moment(lifted)} UTC" if lifted and job.job_id != "0" else f"it has waited for {wait}"
            )
            nodes = compress(choice.excluded)
            yield f"ExcNodeList={nodes[:_LONGEST_LIST]}{'...' * (len(nodes) > _LONGEST_LIST)}, until {until}"
            weak = self.queue.settings.weak_wait
            if weak < self.queue.settings.wait and any(it.strength == WEAK for it in choice.scores.intents):
                yield f"What only a weak wish excludes is allowed after a wait of {show_duration(weak)}"
        if not (written["prefer"] or written["excluded_nodes"]):
            yield "nothing, as the job has waited long enough" if choice.excluded else "nothing"
