"""From a configuration to a live scheduler and store."""

import getpass
import os
import time
from contextlib import closing
from functools import cache
from pathlib import Path

from fairsteer.actuation.mirror import Mirror
from fairsteer.actuation.writer import Writer
from fairsteer.errors import StoreDown
from fairsteer.model.knobs import Field, Kind
from fairsteer.model.plan import still_set
from fairsteer.model.text import counted, listed
from fairsteer.policy.load import load_policy
from fairsteer.policy.timeline import Decision
from fairsteer.schedulers.base import Scheduler
from fairsteer.schedulers.connect import open_cluster
from fairsteer.service.advising.registry import needs_details
from fairsteer.service.rescue import Rescuer
from fairsteer.service.steering import Steering
from fairsteer.settings.config import Config
from fairsteer.settings.safety import state_folder
from fairsteer.store.database import Database, fingerprint, parse_url
from fairsteer.store.jobs import cluster_names
from fairsteer.store.store import Store


def open_store(config: Config, *, create: bool = False) -> Store:
    return Store(Database.open(config.store, create=create), config.cluster_name)


def await_store(config: Config) -> Store:
    """As `open_store`, but one that is down is left for the daemon to open when it is back."""
    try:
        return open_store(config, create=True)
    except StoreDown:
        return Store(Database(parse_url(config.store)), config.cluster_name)


_mirror = cache(Mirror)
"""One for each place, since it remembers the receipts that it could not save."""


def open_mirror(config: Config) -> Mirror:
    folder = state_folder(config.state_dir, Path())
    return _mirror(folder.absolute(), config.cluster_name, fingerprint(config.store))


def check_store(config: Config, *, create: bool = False) -> None:
    Database.open(config.store, create=create).close()


def left_behind(store: Store) -> str:
    """What stays set on a cluster that the configuration does not name, if anything does."""
    knobs = [holding.knob for holding in still_set(store.journal.presumed())]
    if not knobs:
        return ""
    return (
        f"{counted(len(knobs), 'value')} still set ({listed(knobs)}); to restore, name the cluster in a "
        f"configuration with this store and run `fairsteer release --cluster {store.cluster}`"
    )


def held_elsewhere(config: Config) -> list[str]:
    with closing(Database.open(config.store)) as database:
        others = [name for name in cluster_names(database) if name not in config.cluster_names]
        held = {name: left_behind(Store(database, name)) for name in others}
    return [f"cluster {name} is not configured, and has {what}" for name, what in held.items() if what]


def open_scheduler(
    config: Config, store: Store | None = None, *, tasks: bool = False, detailed: bool = False
) -> Scheduler:
    """Site factors and details cost queries, so they are read only while fairsteer uses or holds some.

    `tasks` adds the names of array tasks and their restarts, which a cycle needs only for loans.
    """
    try:
        held = store.journal.holdings() if store else {}
    except StoreDown:
        return _reach(config, True, tasks, detailed=True)
    fields = {knob.field for knob in held if knob.kind == Kind.JOB}
    levers = config.cluster.levers
    wanted = bool(levers.job_site_factor or levers.workflow_deadlines) or Field.SITE_FACTOR in fields
    detailed = detailed or needs_details(config) or bool(fields - {Field.SITE_FACTOR})
    return _reach(config, wanted, tasks, detailed)


def _reach(config: Config, site_factors: bool, tasks: bool = False, detailed: bool = False) -> Scheduler:
    loans = tasks or config.cluster.levers.loans is not None
    return open_cluster(
        config.cluster_name, config.cluster, site_factors=site_factors, loans=loans, detailed=detailed
    )


def open_writer(config: Config) -> Writer:
    store = open_store(config)
    return Writer(
        _reach(config, site_factors=True, detailed=True), store, time.time, who(), open_mirror(config)
    )


def open_rescuer(config: Config, *, unasked: bool) -> Rescuer:
    """Makes no call."""
    scheduler, timeout = _reach(config, site_factors=True), config.cluster.timeout
    mirror = open_mirror(config)
    return Rescuer(lambda: open_store(config), scheduler, mirror, time.time, who(), timeout, unasked)


def open_steering(
    config: Config, actor: str, store: Store | None = None, decision: Decision | None = None
) -> Steering:
    decision = decision or load_policy(config.policy)
    store = store or open_store(config, create=True)
    return Steering(
        config, decision, open_scheduler(config, store), store, time.time, actor, open_mirror(config)
    )


def who() -> str:
    try:
        return os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):
        return f"uid {os.getuid()}"
