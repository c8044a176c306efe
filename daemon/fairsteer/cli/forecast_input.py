"""What the `forecast` commands work on: a table of series, or the jobs of files or a store."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

import numpy as np

from fairsteer.advisers.bundle import Damaged, read_bundle
from fairsteer.advisers.extras import lacking
from fairsteer.advisers.forecast.answers import Loaded, stored_model, untrainable
from fairsteer.advisers.forecast.jobs import Quantity
from fairsteer.advisers.forecast.learned import KIND, LONGEST_HORIZON, model_of
from fairsteer.cli.output import tell, warn
from fairsteer.errors import InputError
from fairsteer.importers.series import read_series
from fairsteer.model.forecast import MODEL
from fairsteer.model.series import Series
from fairsteer.model.text import counted, hours_of
from fairsteer.model.times import DAY, MINUTE, parse_duration, show_duration, show_moment, to_epoch
from fairsteer.policy.schema import Policy
from fairsteer.policy.timeline import Timeline
from fairsteer.service.forecasting import history_until, last_submission
from fairsteer.service.sources import Sources
from fairsteer.settings.advisers.forecast import MOST_STEPS, Forecast
from fairsteer.store.store import Store

if TYPE_CHECKING:
    from fairsteer.advisers.forecast.training import Model

_TABLE_HORIZON = 32
_MOST_FIGURES = 500_000
"""Streams times steps ahead."""


@dataclass
class Given:
    sources: Sources
    table: Path | None
    step: int | None
    quantity: Quantity | None
    capacity: int | None
    as_of: datetime | None

    def __post_init__(self) -> None:
        sources = self.sources
        for_jobs = (sources.files, sources.store_url, sources.policy_file, sources.resource, self.quantity)
        if self.table and any((*for_jobs, sources.cluster_name, sources.columns)):
            raise InputError(
                "--series takes the place of jobs; leave out the files and the options about jobs"
            )
        if self.capacity and not self.table and self.quantity != "running":
            raise InputError(
                "--capacity bounds only what is running; add --quantity running, or leave it out"
            )
        if self.step is not None and not (self.step if self.table else MINUTE <= self.step <= DAY):
            raise InputError(f"--step {show_duration(self.step)} cannot be used; give one from 1m to 1d")

    @property
    def on_store(self) -> bool:
        return not self.table and not self.sources.files

    @cached_property
    def settings(self) -> Forecast:
        config = self.sources.configured if self.on_store or self.sources.config_file else None
        settings = (config and config.advisers.forecast) or Forecast()
        step = self.step or settings.step
        return settings.model_copy(update={"step": step, "history": min(settings.history, MOST_STEPS * step)})

    @cached_property
    def _timeline(self) -> Timeline | None:
        sources = self.sources
        known = sources.policy_file or (self.on_store and (sources.pool.decisions() or sources.configured))
        return sources.timeline if known else None

    @property
    def zone(self) -> ZoneInfo:
        return self._timeline.zone if self._timeline else self.sources.zone

    @cached_property
    def _end(self) -> int:
        if self.as_of:
            return to_epoch(self.as_of, self.zone)
        end = (self.sources.pool.polled_to() if self.on_store else None) or last_submission(
            self.sources.records
        )
        if end is None:
            raise InputError("there are no jobs to forecast from; name accounting files, or import some")
        return end - end % self.settings.step

    @property
    def policy(self) -> Policy | None:
        return self._timeline.term_at(self._end).policy if self._timeline else None

    @property
    def resource(self) -> str:
        return self.policy.resource if self.policy else self.sources.resource or "gpu"

    @property
    def subject(self) -> str:
        if self.table:
            return counted(len(self.series.names), "stream")
        amount = {"gpu": "GPUs", "cpu": "CPUs", "node": "Nodes"}.get(self.resource, "Billing units")
        what = {"running": f"{amount} running", "submitted": f"{hours_of(self.resource)} submitted"}
        said = what.get(self.quantity or "", f"{amount} running or waiting")
        return f"{said}, by {'domain' if self.policy else 'account'}"

    @cached_property
    def series(self) -> Series:
        try:
            return self._of_table(self.table) if self.table else self._of_jobs()
        finally:
            warn(self.sources.notes.warnings)

    def _of_table(self, path: Path) -> Series:
        series = read_series(path, self.zone, self.sources.notes, self.step)
        if self.as_of:
            known = -((series.start - self._end) // series.step)
            if known < 1:
                raise InputError(f"--as-of is before the first row of {path}; give a later moment")
            series = series.cut(0, known)
        return (
            replace(series, capacity=np.full_like(series.values, self.capacity)) if self.capacity else series
        )

    def _of_jobs(self) -> Series:
        sources = self.sources
        with sources.one_view():
            history = history_until(
                self._end, sources.records, self.policy, self.settings, sources.resource or "gpu"
            )
        if not history.names:
            raise InputError(
                f"no job had asked for any {self.resource} by {show_moment(self._end, self.zone)}; "
                "choose another --resource, or a later --as-of"
            )
        return history.series(self.quantity or "demand", self.capacity)

    def horizon(self, text: str | None, model: "Model | None") -> int:
        step = self.series.step
        most = min(LONGEST_HORIZON, _MOST_FIGURES // len(self.series.names))
        if text is None:
            usual = _TABLE_HORIZON if self.table else self.settings.steps_ahead
            return min(model.facts.horizon if model and self.table else usual, most)
        try:
            steps = int(text) if text.strip().isdecimal() else -(-parse_duration(text) // step)
        except ValueError:
            steps = 0
        if not 1 <= steps <= most:
            raise InputError(
                f"--horizon {text[:40]} cannot be used; give from 1 to {most:,} steps of "
                f"{show_duration(step)}, as a number or as a length of time such as 2d"
            )
        return steps

    def model(self, path: Path | None) -> Loaded:
        """A file that cannot be read is an error. One that is damaged only leaves the plain blend."""
        if path is None:
            stores = self.sources.pool.stores if self.on_store else []
            return stored_model(stores[0].advice.get(MODEL) if len(stores) == 1 else None)
        try:
            bundle = read_bundle(path, KIND)
            loaded = Loaded(None, why) if (why := lacking("torch")) else Loaded(model_of(bundle))
        except Damaged as error:
            loaded = Loaded(None, str(error))
        warn([loaded.why] if loaded.why else [])
        return loaded

    def store_to_keep(self, horizon: str | None) -> Store | None:
        """The daemon uses the store's model, so one made for anything else must not replace it."""
        if self.on_store and (horizon or self.step or self.as_of or self.sources.resource or self.quantity):
            raise InputError("the store keeps only the model that the daemon would train; add --output FILE")
        return self.sources.one_store() if self.on_store else None

    def announce_training(self) -> None:
        if not untrainable(self.series, self.settings.network.window):
            size = f"{counted(len(self.series.names), 'stream')} of {counted(self.series.length, 'step')}"
            tell(f"Training the network on {size}...")
