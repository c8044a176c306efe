"""The configuration: the staff's file."""

import os
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PrivateAttr, model_validator

from fairsteer.errors import InputError
from fairsteer.model.text import listed
from fairsteer.settings.advisers import Advisers
from fairsteer.settings.approval import Approval
from fairsteer.settings.fields import (
    Duration,
    Fraction,
    Name,
    PositiveDuration,
    Section,
    Version,
    lower,
    one_or_more,
    written,
)
from fairsteer.settings.levers import NOT_ON, Levers
from fairsteer.settings.pbs import Pbs
from fairsteer.settings.reports import Reports
from fairsteer.settings.retention import Retention
from fairsteer.settings.safety import Failsafe, Standby, state_folder
from fairsteer.settings.slurm import Slurm
from fairsteer.settings.yamlfile import Misplaced, read_yaml, suggest

DEFAULT_CONFIG = Path("fairsteer.yaml")
DEFAULT_STORE = "sqlite:///fairsteer.db"

Mode = Annotated[Literal["shadow", "enforce"], BeforeValidator(lower)]


class Polling(Section):
    """How accounting is read."""

    backfill: Duration = written("0s")
    """History to read, beyond the open period and what the policy looks back on."""
    chunk: PositiveDuration = written("7d")
    """The widest time range of one query. Keep it within slurmdbd's `MaxQueryTimeRange`."""
    overlap: Duration = written("1h")
    """How far each poll reaches back before the previous one."""
    rescan: Duration = written("7d")
    """How far back one poll a day reaches, for records that came very late or were edited."""


class Cluster(Section):
    """One cluster, under its `ClusterName`, or the name of its PBS server."""

    scheduler: Annotated[Literal["slurm", "pbs"], BeforeValidator(lower)] = "slurm"
    """The scheduler that it runs. `pbs` is OpenPBS or PBS Professional."""
    mode: Mode | None = None
    """Replaces the configuration's `mode` for this cluster."""
    accounting_database: Annotated[Name, BeforeValidator(lower)] | None = None
    """A label of your choice for its slurmdbd. Two clusters may steer a QOS of the same name only if both
    have a label and the labels differ."""
    slurm: Slurm = Slurm()
    pbs: Pbs = Pbs()
    polling: Polling = Polling()
    levers: Levers = Levers()
    topology: Annotated[tuple[Path, ...], BeforeValidator(one_or_more)] = ()
    """For hints: Slurm's `topology.conf`, tables of nodes, or both. They add to what node features tell."""
    accept_preemption: bool = False
    """Steer even where priority decides who is preempted, so that steering can get running jobs killed."""

    @model_validator(mode="after")
    def _fits_the_scheduler(self) -> Self:
        here, other = self.scheduler, "slurm" if self.scheduler == "pbs" else "pbs"
        if getattr(self, other) != type(self).model_fields[other].default:
            raise Misplaced((other,), f"this block has no effect without `scheduler: {other}` beside it")
        for name in self.levers.chosen():
            if (nearest := NOT_ON[here].get(name)) is not None:
                fix = f"use {nearest}" if nearest else "remove it"
                raise Misplaced(
                    ("levers", name), f"this lever needs `scheduler: {other}`; with {here}, {fix}"
                )
        if here == "pbs" and self.levers.named_qos():
            raise Misplaced(("levers", "gpu_caps", "qos"), "PBS has no QOS; remove this")
        return self

    @property
    def timeout(self) -> int:
        return self.pbs.timeout if self.scheduler == "pbs" else self.slurm.timeout


class Controller(Section):
    """How domains are put in order."""

    strategy: Literal["steer", "paper"] = "steer"
    """`steer` works toward the period's totals. `paper` allocates window by window."""
    hysteresis: Fraction = written("1%")
    """How much more in need a domain must be to overtake another."""
    long_wait: PositiveDuration = written("18h")
    """Domains that are short of their due, and have a job that has waited longer, go first, oldest first."""
    starvation: PositiveDuration = written("7d")
    """A domain goes first once the same job has been its oldest waiting one for this long."""
    window: PositiveDuration = written("4h")
    """The length of a usage window."""
    cap_k: float | None = Field(default=None, ge=1, le=2)
    """For `paper`: deviations above mean demand at which a claim is capped. Tuned when left out."""


class Guards(Section):
    """Bounds that every plan keeps."""

    max_writes: int = Field(default=200, ge=1)
    """The most values written in one cycle."""
    max_step: Annotated[Fraction, Field(gt=0)] = written("50%")
    """The furthest a value moves in one cycle, as a part of its lever's `top` or of the site's own value,
    whichever is larger. For a cap, it is a part of all GPUs."""
    max_data_age: PositiveDuration = written("10m")
    """Nothing is written on an older view of the cluster."""
    max_backlog: int = Field(default=500, ge=0)
    """Nothing is written while more records than this wait to reach accounting."""


class Config(Section):
    """The configuration. Paths are relative to its file."""

    version: Version = 1
    """The version of this file's format."""
    mode: Mode = "shadow"
    """`shadow` plans and records. `enforce` also writes to the scheduler."""
    policy: Path = written("policy.yaml")
    """The policy file."""
    store: str = DEFAULT_STORE
    """`sqlite:///FILE` or `postgresql://USER@HOST/DATABASE`. Keep the password in `~/.pgpass`."""
    state_dir: Path | None = None
    """A folder on this host for the copy of what is set, which the fail safe needs when the store is down.
    By default `$STATE_DIRECTORY`, or else `fairsteer-state` beside the configuration."""
    cycle: PositiveDuration = written("15m")
    """The time from one cycle to the next."""
    clusters: dict[Name, Cluster] = Field(min_length=1)
    """The clusters to steer. Shares are judged over all of them together."""
    controller: Controller = Controller()
    guards: Guards = Guards()
    standby: Standby = Standby()
    failsafe: Failsafe = Failsafe()
    reports: Reports = Reports()
    retention: Retention = Retention()
    approval: Approval = Approval()
    advisers: Advisers = Advisers()
    _chosen: str | None = PrivateAttr(default=None)
    _general_mode: Mode | None = PrivateAttr(default=None)

    @model_validator(mode="after")
    def _clusters_apart(self) -> Self:
        for (first, one), (second, other) in combinations(self.clusters.items(), 2):
            if first.lower() == second.lower():
                message = f"this is cluster {first} again, since case is ignored in the name; keep one"
                raise Misplaced(("clusters", second), message)
            labels = {one.accounting_database, other.accounting_database}
            shared = sorted(one.levers.named_qos().keys() & other.levers.named_qos().keys())
            if shared and (len(labels) == 1 or None in labels):
                raise Misplaced(
                    ("clusters", second, "levers", other.levers.named_qos()[shared[0]]),
                    f"cluster {first} also steers QOS {listed(shared)}. Clusters on one slurmdbd share their "
                    "QOS, so each would overwrite the other. Give each cluster its own QOS; or, if each has "
                    "its own slurmdbd, give each a different `accounting_database`",
                )
        return self

    def model_post_init(self, _: Any) -> None:
        """A lone cluster is chosen already, so its own `mode` holds however the configuration was made."""
        if len(self.clusters) == 1 and self.cluster.mode:
            object.__setattr__(self, "mode", self.cluster.mode)

    @property
    def cluster_names(self) -> list[str]:
        return [name.lower() for name in self.clusters]

    def on(self, name: str) -> Self:
        """The same configuration with one cluster chosen, and with the `mode` that holds there."""
        if name.lower() not in self.cluster_names:
            known = listed(self.cluster_names, 20)
            raise InputError(f"cluster {name!r} is not in the configuration, which names {known}")
        view = self.model_copy()
        view._chosen, view._general_mode = name.lower(), self._general_mode or self.mode
        return view.model_copy(update={"mode": view.cluster.mode or view._general_mode})

    @property
    def cluster_name(self) -> str:
        if self._chosen is None and len(self.clusters) > 1:
            known = listed(self.cluster_names, 20)
            raise InputError(f"the configuration names several clusters ({known}); add --cluster NAME")
        return self._chosen or self.cluster_names[0]

    @property
    def cluster(self) -> Cluster:
        return list(self.clusters.values())[self.cluster_names.index(self.cluster_name)]


def config_path(given: Path | None) -> Path:
    return given or Path(os.environ.get("FAIRSTEER_CONFIG") or DEFAULT_CONFIG)


def _way_to(cluster: dict[str, Any]) -> dict[str, Any]:
    way = {key: cluster.get(key) for key in ("scheduler", "slurm", "pbs")}
    if isinstance(way["pbs"], dict):
        way["pbs"] = {key: value for key, value in way["pbs"].items() if not str(key).startswith("member")}
    return way


def load_config(path: Path, *, essentials: Sequence[str] | None = None) -> Config:
    """With `essentials`, reads only the store, the clusters' names and how to reach the clusters listed, so
    that no other fault can keep anybody from pausing or releasing."""
    if not path.exists():
        raise InputError(f"{path}: no such configuration; name one with --config, or run `fairsteer init`")
    document = read_yaml(path)
    data = document.data
    if essentials is not None and isinstance(clusters := data.get("clusters"), dict):
        reach = {
            name: (_way_to(c) if isinstance(c, dict) else c) if str(name).lower() in essentials else {}
            for name, c in clusters.items()
        }
        # A misspelt `store` stays an error, or the default store would be taken for the real one.
        near_store = {key: value for key, value in data.items() if key == "store" or suggest(key, ["store"])}
        folder = {"state_dir": data["state_dir"]} if isinstance(data.get("state_dir"), str) else {}
        data = near_store | folder | {"clusters": reach}
    config = document.validate(Config, data)
    store = config.store
    if ":" not in store or store.startswith("sqlite:///"):
        store = f"sqlite:///{path.parent / store.removeprefix('sqlite:///')}"
    paths = {"policy": path.parent / config.policy, "reports": config.reports.within(path.parent)}
    paths["state_dir"] = state_folder(config.state_dir, path.parent)
    clusters = {
        name: cluster.model_copy(update={"topology": tuple(path.parent / file for file in cluster.topology)})
        for name, cluster in config.clusters.items()
    }
    return config.model_copy(update=paths | {"store": store, "clusters": clusters})
