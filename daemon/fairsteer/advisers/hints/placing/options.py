"""The options of sbatch and qsub that come nearest to a hint."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fairsteer.advisers.hints.placing.floor import Floor, avoids, is_fixed, names_of, subject
from fairsteer.advisers.hints.placing.placer import Choice
from fairsteer.model.hints import Intent, IntentName, Kind
from fairsteer.model.hostlist import compress

_HARD = "The job will not start without it"
_OWN_NAME = "The site must have given its nodes this name"
_SBATCH = {
    IntentName.PREFER_GPUS: ("--gpus-per-node={}", "Gives the job GPUs, which a hint never does"),
    IntentName.PREFER_CPUS: ("--cpus-per-task={}", "Gives the job CPUs, which a hint never does"),
    IntentName.PREFER_MEMORY: ("--mem={}G", "Gives the job memory, which a hint never does"),
    IntentName.PREFER_SCRATCH: ("--tmp={}G", _HARD),
    IntentName.COLOCATE_GROUP: ("--nodes=1", "For the tasks of one job"),
    IntentName.NEAR_GROUP: ("--switches=1", "For the nodes of one job"),
    IntentName.SPREAD_NODES: ("--spread-job", "For the tasks of one job"),
    IntentName.FINISH_WITHIN: ("--deadline=now+{}minutes", "Slurm removes a job that cannot make it"),
}
_CHUNK = {
    IntentName.PREFER_GPUS: "ngpus={}",
    IntentName.PREFER_CPUS: "ncpus={}",
    IntentName.PREFER_MEMORY: "mem={}gb",
}
_OWN_CHUNK = {
    IntentName.PREFER_GPU_TYPES: "gpu_type={}",
    IntentName.PREFER_RACKS: "rack={}",
    IntentName.PREFER_ZONES: "zone={}",
    IntentName.PREFER_REGIONS: "region={}",
    IntentName.PREFER_GPU_MEMORY: "gpu_mem={}gb",
    IntentName.PREFER_SCRATCH: "scratch={}gb",
    IntentName.PREFER_NETWORK_TYPE: "network={}",
    IntentName.PREFER_SSD: "ssd=True",
}
_PLACE = {
    IntentName.COLOCATE_GROUP: "pack",
    IntentName.SPREAD_NODES: "scatter",
    IntentName.NEAR_GROUP: "group=rack",
}
_BY_FEATURE = (IntentName.PREFER_NETWORK_TYPE, IntentName.PREFER_SSD)


class Option(NamedTuple):
    words: tuple[str, ...]
    """Each is one argument of the command."""
    note: str


def _value(intent: Intent) -> object:
    if isinstance(intent.value, int | float):
        return math.ceil(intent.value * (60 if intent.name.kind is Kind.HOURS else 1))
    return names_of(intent)[0] if names_of(intent) else intent.value


def sbatch_options(intents: Sequence[Intent], choice: Choice | None) -> Iterator[Option]:
    """With no `choice`, the site's features can only be guessed."""
    if choice:
        prefer, excluded = choice.prefer, choice.excluded
    else:
        prefer = _guessed(intents)
        excluded = [n for each in intents if each.name is IntentName.AVOID_NODES for n in names_of(each)]
    if prefer:
        yield Option((f"--prefer={prefer}",), "Soft" if choice else f"Soft. {_OWN_NAME}")
    if excluded:
        yield Option((f"--exclude={compress(excluded)}",), "Unlike a hint, it is never lifted")
    for intent in intents:
        if intent.name in _SBATCH:
            option, note = _SBATCH[intent.name]
            yield Option((option.format(_value(intent)),), note)
        elif intent.name is IntentName.PREFER_NODES and not choice:
            yield Option((f"--nodelist={compress(names_of(intent))}",), _HARD)


def _guessed(intents: Sequence[Intent]) -> str:
    named = [each for each in intents if is_fixed(each) and not avoids(each) and subject(each) != "nodes"]
    parts = ["|".join(names_of(each)) for each in named if names_of(each)]
    parts += [str(each.value or subject(each)) for each in named if each.name in _BY_FEATURE]
    return "&".join(f"({part})" if "|" in part and len(parts) > 1 else part for part in parts)


def qsub_options(intents: Sequence[Intent], floor: Floor | None, choice: Choice | None) -> Iterator[Option]:
    """PBS has no soft form and cannot exclude a node, and a chunk takes one value for each resource."""
    host = _host(intents, floor, choice)
    forms = _CHUNK if host else _CHUNK | _OWN_CHUNK
    asked = [
        _known(each, floor) if each.name in _OWN_CHUNK else each for each in intents if each.name in forms
    ]
    chunk = [forms[each.name].format(_value(each)) for each in asked if each] + [f"host={host}"] * bool(host)
    own = [forms[each.name].partition("=")[0] for each in asked if each and each.name in _OWN_CHUNK]
    if chunk:
        defined = f". The site must define {', '.join(own)}, perhaps under another name" if own else ""
        yield Option(("-l", ":".join(["select=1", *chunk])), _HARD + defined)
    if place := [_PLACE[each.name] for each in intents if each.name in _PLACE]:
        yield Option(("-l", f"place={':'.join(sorted(place, reverse=True))}"), "For the chunks of one job")


def _host(intents: Sequence[Intent], floor: Floor | None, choice: Choice | None) -> str:
    """Naming one good host is the only way to stay off others."""
    if floor and choice and choice.scores.order and any(avoids(each) for each in intents):
        return floor.names[choice.scores.order[0]]
    return next((names_of(each)[0] for each in intents if each.name is IntentName.PREFER_NODES), "")


def _known(intent: Intent, floor: Floor | None) -> Intent | None:
    """Without the names that the cluster lacks, for which a job would wait for ever."""
    if floor is None or not (unknown := floor.unknown(intent)):
        return intent
    names = tuple(name for name in names_of(intent) if name not in unknown)
    return intent._replace(value=names) if names else None
