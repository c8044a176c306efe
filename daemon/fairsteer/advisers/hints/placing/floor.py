"""A cluster's nodes as columns, and which of them an intent is about."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

import numpy as np

from fairsteer.advisers.hints.placing.profiles import (
    LEVELS,
    Facts,
    Profile,
    network_named,
    place_named,
    profile_of,
    site_names,
    spellings,
    squeezed,
)
from fairsteer.model.cluster import Node
from fairsteer.model.hints import Intent, IntentName, Kind, SiteNames
from fairsteer.model.jobtable import Indices, Mask

NODE = "node"
SPREADS = {IntentName(f"spread_{level}s"): level for level in (NODE, *LEVELS)}
GATHERS = {IntentName.COLOCATE_GROUP: NODE, IntentName.NEAR_GROUP: "rack"}
OF_GROUP = SPREADS | GATHERS
"""The intents about a job's group, each with the level that it looks at."""
OF_JOBS = (IntentName.PREFER_JOBS, IntentName.AVOID_JOBS)


def avoids(intent: Intent) -> bool:
    return intent.name.startswith("avoid_")


def subject(intent: Intent) -> str:
    """Such as `racks`."""
    return intent.name.partition("_")[2]


def names_of(intent: Intent) -> tuple[str, ...]:
    return intent.value if isinstance(intent.value, tuple) else ()


def is_fixed(intent: Intent) -> bool:
    """Whether it depends on the nodes alone, and not on what runs."""
    return intent.name not in (*OF_GROUP, *OF_JOBS, IntentName.FINISH_WITHIN)


class Floor:
    """The nodes are in the order of their names, which decides ties."""

    def __init__(self, nodes: Iterable[Node], facts: Facts) -> None:
        self.nodes = sorted((node for node in nodes if node.name), key=lambda node: node.name)
        self.names = [node.name for node in self.nodes]
        self.number = {name.lower(): number for number, name in enumerate(self.names)}
        self.profiles = [profile_of(node, facts) for node in self.nodes]
        kinds = dict.fromkeys(self.profiles)
        self._kinds = {profile: number for number, profile in enumerate(kinds)}
        self._kind: Indices = np.array([self._kinds[profile] for profile in self.profiles], dtype=np.intp)
        self._matches: dict[tuple[object, ...], Mask] = {}

    def __len__(self) -> int:
        return len(self.nodes)

    @cached_property
    def site_names(self) -> SiteNames:
        return site_names(self.names, self._kinds)

    @cached_property
    def places(self) -> dict[str, Indices]:
        """For each level, the number of each node's place there. 0 is for those whose place is not known."""
        places = {NODE: np.arange(1, len(self) + 1)}
        for level in LEVELS:
            names = ["", *(getattr(profile, level) for profile in self.profiles)]
            places[level] = np.unique(np.array(names, dtype=str), return_inverse=True)[1][1:]
        return places

    @cached_property
    def features(self) -> dict[str, Mask]:
        """As the scheduler spells them."""
        masks: dict[str, Mask] = {}
        for number, node in enumerate(self.nodes):
            for feature in node.detail.features:
                if feature not in masks:
                    masks[feature] = self.none()
                masks[feature][number] = True
        return dict(sorted(masks.items()))

    def none(self) -> Mask:
        return np.zeros(len(self), np.bool_)

    def called(self, names: Iterable[str]) -> Mask:
        mask = self.none()
        mask[[self.number[name] for name in map(str.lower, names) if name in self.number]] = True
        return mask

    def listed(self, mask: Mask) -> list[str]:
        return [self.names[number] for number in np.flatnonzero(mask)]

    def where(self, test: Callable[[Profile], object]) -> Mask:
        return np.array([bool(test(profile)) for profile in self._kinds], dtype=np.bool_)[self._kind]

    def matching(self, intent: Intent) -> Mask:
        """The nodes that a fixed intent prefers or avoids."""
        if (key := (subject(intent), intent.value)) not in self._matches:
            self._matches[key] = self._match(intent)
        return self._matches[key]

    def unknown(self, intent: Intent) -> list[str]:
        """Those of its names that no node answers to."""
        return [name for name in names_of(intent) if not self.matching(intent._replace(value=(name,))).any()]

    def _match(self, intent: Intent) -> Mask:
        what, value = subject(intent), intent.value
        match intent.name.kind:
            case Kind.NAMES:
                return self._named(what, names_of(intent))
            case Kind.NAME:
                wanted = network_named(str(value))
                return self.where(lambda node: wanted in node.network_type or value in node.features)
            case Kind.NONE:
                return self.where(lambda node: getattr(node, what))
        return self.where(lambda node: getattr(node, what) >= _allowing_for_overhead(what, value))

    def _named(self, what: str, names: Sequence[str]) -> Mask:
        if what == "nodes":
            return self.called(names)
        if what == "gpu_types":
            wanted = set(map(squeezed, names))
            return self.where(lambda n: any(wanted & spellings(kind) for kind in n.gpu_types | n.features))
        level = what.removesuffix("s")
        places = {place_named(level, name) for name in names}
        return self.where(
            lambda n: place_named(level, getattr(n, level)) in places or n.features & set(names)
        )


def _allowing_for_overhead(what: str, value: object) -> float:
    """A node that is sold with 512 GB offers jobs a little less."""
    assert isinstance(value, int | float)
    return value * 0.93 if what in ("memory", "scratch") else value
