"""Intents as a person would say them."""

from fairsteer.advisers.hints.placing.floor import OF_JOBS, Floor, avoids, names_of, subject
from fairsteer.model.hints import STRONG, WEAK, Intent, IntentName, Kind
from fairsteer.model.text import listed

_SAID = {
    IntentName.COLOCATE_GROUP: "keep the group on one node",
    IntentName.NEAR_GROUP: "keep the group close in the network",
    IntentName.PREFER_GPUS: "prefer nodes with {} or more GPUs",
    IntentName.PREFER_TPUS: "prefer nodes with {} or more TPUs",
    IntentName.PREFER_CPUS: "prefer nodes with {} or more CPUs",
    IntentName.PREFER_MEMORY: "prefer nodes with {} GB of memory",
    IntentName.PREFER_GPU_MEMORY: "prefer GPUs with {} GB of memory",
    IntentName.PREFER_SCRATCH: "prefer nodes with {} GB of scratch",
    IntentName.PREFER_NETWORK_SPEED: "prefer a network of {} Gbit/s",
    IntentName.PREFER_NETWORK_TYPE: "prefer the network {}",
    IntentName.PREFER_SSD: "prefer nodes with an SSD",
    IntentName.PREFER_PUBLIC_IP: "prefer nodes with a public address",
    IntentName.PREFER_LOW_CARBON: "prefer nodes on low-carbon power",
    IntentName.FINISH_WITHIN: "finish within {} h",
}


def thing(intent: Intent, count: int = 1) -> str:
    plural = subject(intent).replace("gpu_", "GPU ")
    return plural.removesuffix("s") if count == 1 else plural


def said(intent: Intent) -> str:
    if intent.name.kind is Kind.NAMES:
        names = names_of(intent)
        return f"{'avoid' if avoids(intent) else 'prefer'} {thing(intent, len(names))} {listed(names)}"
    value = f"{intent.value:,.10g}" if isinstance(intent.value, int | float) else intent.value
    return _SAID.get(intent.name, f"spread the group over {subject(intent)}").format(value)


def said_in_public(intent: Intent, floor: Floor) -> str:
    """For the journal and the dashboard. A name that no node answers to is only its writer's text."""
    if intent.name.kind is Kind.NAME and not floor.matching(intent).any():
        return said(intent._replace(value="that it names"))
    if intent.name.kind is Kind.NAMES and (intent.name in OF_JOBS or floor.unknown(intent)):
        return f"{'avoid' if avoids(intent) else 'prefer'} certain {thing(intent, 2)}"
    return said(intent)


def strength_word(intent: Intent) -> str:
    return {WEAK: "weak", STRONG: "strong"}.get(intent.strength, "plain")
