"""What a hint can ask of a node, as far as its size and its features tell."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from fairsteer.model.cluster import Node
from fairsteer.model.hints import SiteNames

LEVELS = ("rack", "zone", "region")
Facts = Mapping[str, Mapping[str, Any]]
"""By a node's name, the fields of its `Profile` that a file gives."""

_PLACE = re.compile(r"(rack|zone|region)(?:[-_:.]+|(?=\d))(.+)")
_BARE_RACK = re.compile(r"r\d+")
_GPU_MEMORY = re.compile(r"(?:vram|gpu[-_]?mem(?:ory)?|gmem)[-_:]?(\d+)(?:gb?)?")
_SIZE = re.compile(r"(\d+)gb?")
_SPEED = re.compile(r"(?:(?:net|ib|eth|opa)[-_:]?(\d+)(?:g|gb|gbe|gbps|gbit)?|(\d+)(?:gbe|gbps|gbit))")
_TPUS = re.compile(r"tpus?(?:[-_:](\d+))?")
_INFINIBAND = {"qdr": 40.0, "fdr": 56.0, "edr": 100.0, "hdr100": 100.0, "hdr": 200.0, "ndr": 400.0}
_NETWORKS = {
    **dict.fromkeys(("ib", "infiniband", *_INFINIBAND), "infiniband"),
    **dict.fromkeys(("eth", "ethernet", "gbe"), "ethernet"),
    **dict.fromkeys(("opa", "omnipath"), "omnipath"),
    **{name: name for name in ("roce", "slingshot", "nvlink", "efa")},
}
_SWITCHES = {
    "ssd": {"ssd", "nvme", "localssd"},
    "public_ip": {"publicip"},
    "low_carbon": {"lowcarbon", "green", "renewable"},
}
_LEAST_GPU_MEMORY = {
    "p100": 12,
    "t4": 16,
    "v100": 16,
    "a10": 24,
    "a30": 24,
    "l4": 24,
    "3090": 24,
    "4090": 24,
    "a100": 40,
    "a40": 48,
    "a6000": 48,
    "l40": 48,
    "l40s": 48,
    "h100": 80,
    "gh200": 96,
    "h200": 141,
    "b200": 180,
    "mi210": 64,
    "mi250x": 64,
    "mi300x": 192,
}
"""In GB, of the smallest device of each model that a job can be given, short of a slice."""


class Profile(NamedTuple):
    """Names are in lower case. What is not known is empty, 0 or false."""

    rack: str = ""
    zone: str = ""
    region: str = ""
    gpu_types: frozenset[str] = frozenset()
    gpus: float = 0.0
    cpus: float = 0.0
    tpus: float = 0.0
    memory: float = 0.0
    gpu_memory: float = 0.0
    scratch: float = 0.0
    network_speed: float = 0.0
    network_type: frozenset[str] = frozenset()
    ssd: bool = False
    public_ip: bool = False
    low_carbon: bool = False
    features: frozenset[str] = frozenset()


def squeezed(name: str) -> str:
    return re.sub(r"[-_.: ]", "", name.lower())


def network_named(name: str) -> str:
    return _NETWORKS.get(squeezed(name), squeezed(name))


@lru_cache(maxsize=4096)
def spellings(name: str) -> frozenset[str]:
    """Every run of its words, so that `a100` finds `nvidia_a100-80gb` and `a10` does not."""
    words = re.split(r"[-_.: ]+|(?<=[gr]tx)(?=\d)", name.lower())[:8]
    return frozenset("".join(words[a:b]) for a in range(len(words)) for b in range(a + 1, len(words) + 1))


def place_named(level: str, name: str) -> str:
    """`rack-r012`, `r12` and `12` are one rack."""
    return re.sub(rf"^(?:{level})?(?:{level[0]}?0*(?=\d))?(?=.)", "", squeezed(name))


def profile_of(node: Node, facts: Facts) -> Profile:
    size, detail = node.size, node.detail
    shown = _by_features(detail.features, frozenset(size.typed_gpus()))
    sized = shown._replace(gpus=size.gpus, cpus=size.cpus, memory=detail.memory, scratch=detail.scratch)
    profile = sized._replace(**facts.get(node.name.lower(), {}))
    known = [_gpu_memory(name) for name in profile.gpu_types]
    return profile if profile.gpu_memory else profile._replace(gpu_memory=max(known, default=0.0))


@lru_cache(maxsize=1024)
def _by_features(spelt: tuple[str, ...], gpu_types: frozenset[str]) -> Profile:
    features = [feature.lower() for feature in spelt]
    words, plain = {word for name in features for word in _parts(name)}, set(map(squeezed, features))
    places = {"rack": bare} if (bare := next(filter(_BARE_RACK.fullmatch, features), "")) else {}
    places |= {found[1]: found[2] for name in features if (found := _PLACE.fullmatch(name))}
    models = {name for name in features if spellings(name) & _LEAST_GPU_MEMORY.keys()}
    speeds = [*_numbers(_SPEED, features), *(_INFINIBAND[word] for word in words & _INFINIBAND.keys())]
    marked: dict[str, Any] = {name: bool(marks & (plain | words)) for name, marks in _SWITCHES.items()}
    marked |= places
    return Profile(
        gpu_types=gpu_types | models,
        tpus=max(_numbers(_TPUS, features), default=0.0),
        gpu_memory=max(_numbers(_GPU_MEMORY, features), default=0.0),
        network_speed=max(speeds, default=0.0),
        network_type=frozenset(_NETWORKS[word] for word in words | plain if word in _NETWORKS),
        features=frozenset(features),
        **marked,
    )


def _parts(feature: str) -> list[str]:
    """`ib200` holds `ib`, and `100gbe` holds `gbe`. `no-ssd` holds nothing."""
    words = [*re.split(r"[-_.:]", feature), *re.findall("[a-z]+", feature)]
    return [] if {"no", "non", "without", *LEVELS} & set(words) else words


def _numbers(pattern: re.Pattern[str], names: Iterable[str]) -> list[float]:
    found = filter(None, map(pattern.fullmatch, names))
    return [float(next(filter(None, each.groups()), 1)) for each in found]


def _gpu_memory(gpu_type: str) -> float:
    """A slice such as `1g.10gb` has its size last."""
    stated = _numbers(_SIZE, re.split(r"[-_.:]", gpu_type))
    models = [_LEAST_GPU_MEMORY[word] for word in spellings(gpu_type) & _LEAST_GPU_MEMORY.keys()]
    return stated[-1] if stated else float(max(models, default=0))


def site_names(names: Iterable[str], profiles: Iterable[Profile]) -> SiteNames:
    distinct = set(profiles)
    places = {f"{level}s": frozenset(getattr(each, level) for each in distinct) - {""} for level in LEVELS}
    return SiteNames(
        nodes=frozenset(name.lower() for name in names),
        **places,
        features=frozenset(name for each in distinct for name in each.features),
        gpu_types=frozenset(name for each in distinct for name in each.gpu_types),
    )
