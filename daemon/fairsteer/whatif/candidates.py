"""The settings that `fairsteer tune` tries, and how one becomes a configuration or lines for a file."""

from collections.abc import Mapping
from functools import reduce
from itertools import zip_longest
from typing import Any

import yaml

from fairsteer.model.times import show_duration
from fairsteer.settings.config import Config

LEVERS = "levers"
CANDIDATES: dict[str, tuple[Any, ...]] = {
    "controller.long_wait": ("6h", "2d", "18h"),
    LEVERS: (("account_priority", "gpu_caps"), ("job_site_factor",), ("account_priority",)),
    "controller.hysteresis": ("0.2%", "4%", "1%"),
    "controller.starvation": ("2d", "7d"),
    "cycle": ("5m", "15m"),
}
"""Each setting's values, as a configuration spells them. A small budget keeps those that come first.

Each row holds the default, so that a site can be led back to it. Loans are the site's choice, not a
candidate. docs/tune.md repeats this table.
"""

Changes = Mapping[str, Any]
"""Values by their place in the configuration, such as `controller.hysteresis`."""


def candidates(present: Config, hard_ceiling: bool = False, levers: bool = True) -> list[Changes]:
    """Each changes one setting. Loans stay as they are, and so do the caps that hold a hard ceiling."""
    staying = {"loans", "gpu_caps"} if hard_ceiling else {"loans"}
    kept = [name for name in present.cluster.levers.chosen() if name in staying]
    rows = [
        [{key: tuple(dict.fromkeys([*value, *kept])) if key == LEVERS else value} for value in values]
        for key, values in CANDIDATES.items()
        if levers or key != LEVERS
    ]
    found, seen = [], [changed(present, {}).model_dump()]
    for changes in (changes for column in zip_longest(*rows) for changes in column if changes):
        if (settings := changed(present, changes).model_dump()) not in seen:
            found.append(changes)
            seen.append(settings)
    return found


def changed(config: Config, changes: Changes) -> Config:
    data = config.model_dump(exclude_none=True)
    (cluster,) = config.clusters
    return Config.model_validate(_written(data, config, changes, cluster))


def yaml_lines(present: Config, changes: Changes, cluster: str) -> str:
    """For the configuration of a site whose cluster has this name. `levers` is given whole."""
    if not changes:
        return ""
    return yaml.safe_dump(_written({}, present, changes, cluster), sort_keys=False, allow_unicode=True)


def _written(data: dict[str, Any], present: Config, changes: Changes, cluster: str) -> dict[str, Any]:
    for key, value in changes.items():
        *blocks, name = ["clusters", cluster, LEVERS] if key == LEVERS else key.split(".")
        block = reduce(lambda outer, inner: outer.setdefault(inner, {}), blocks, data)
        if key == LEVERS:
            own = present.cluster.levers.model_dump(mode="json", exclude_defaults=True)
            value = {lever: own.get(lever, {}) for lever in value}
        block[name] = value
    return data


def describe(changes: Changes) -> str:
    return ", ".join(f"{key.rpartition('.')[2]}: {_shown(value)}" for key, value in changes.items())


def _shown(value: Any) -> str:
    return "unset" if value is None else " + ".join(value) if isinstance(value, tuple) else str(value)


def present_values(config: Config) -> Changes:
    """Of the settings that are tried, spelt as their candidates are."""
    values: dict[str, Any] = {}
    for key, (example, *_) in CANDIDATES.items():
        value: Any = tuple(config.cluster.levers.chosen())
        if key != LEVERS:
            value = reduce(getattr, key.split("."), config)
        if isinstance(example, str) and isinstance(value, int | float):
            value = f"{100 * value:g}%" if example.endswith("%") else show_duration(value)
        values[key] = value
    return values
