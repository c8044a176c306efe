"""The jobs, the settings and the model that a `classify` command was given."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np

from fairsteer.advisers.bundle import read_bundle
from fairsteer.advisers.classify.evaluation import later_jobs, usual_split
from fairsteer.advisers.classify.features import Submissions
from fairsteer.advisers.classify.model import KIND, Classifier
from fairsteer.advisers.classify.training import train
from fairsteer.cli.output import tell, warn
from fairsteer.control.outcomes import UNKNOWN
from fairsteer.errors import InputError
from fairsteer.importers.requests import Requests
from fairsteer.model.jobtable import Indices, JobTable
from fairsteer.model.sightings import latest
from fairsteer.model.text import counted, listed
from fairsteer.model.times import Span, show_moment, to_epoch
from fairsteer.service.advising.classify import learning_starts, stored_jobs, stored_model
from fairsteer.service.sources import Sources
from fairsteer.settings.advisers.classify import Classify, Labels
from fairsteer.settings.yamlfile import read_yaml


@dataclass
class Given:
    jobs: Submissions
    settings: Classify
    model: Classifier | None
    since: int
    """Jobs before this are there only as history."""
    name: str
    zone: ZoneInfo
    warnings: list[str]

    @classmethod
    def read(
        cls,
        sources: Sources,
        labels: Path | None,
        model_file: Path | None = None,
        *,
        predicting: bool = False,
    ) -> "Given":
        if labels and model_file:
            raise InputError("a model keeps the label rules that it was trained with; leave out --labels")
        model = Classifier.of_bundle(read_bundle(model_file, KIND), model_file) if model_file else None
        if predicting and not (model or labels or sources.files):
            model = stored_model(sources.one_store())
        settings = sources.classify
        if model or labels:
            rules = model.labels if model else read_yaml(labels or Path()).validate(Labels)
            settings = settings.model_copy(update={"labels": rules})
        jobs, since = _jobs(sources, settings)
        name = listed(sources.files, 3) if sources.files else sources.store_name
        if not len(jobs):
            raise InputError(f"{name}: there is no job to classify; name accounting files that hold some")
        given = cls(jobs, settings, model, since, name, sources.zone, [])
        given.warn(*sources.notes.warnings)
        if jobs.jobs.distinct("state") == [""]:
            given.warn(f"{name}: no job has a state, so none is known to have failed; add a state column")
        return given

    def warn(self, *warnings: str) -> None:
        self.warnings += warnings
        warn(warnings)

    @property
    def now(self) -> int:
        """Just after all that the records tell."""
        return int(self.jobs.jobs.last.max()) + 1

    def need_outcomes(self) -> None:
        if (self.jobs.label == UNKNOWN).all():
            raise InputError(
                f"{self.name}: the class of no job is known yet; add jobs that have run and ended"
            )

    def split(self, stated: datetime | None) -> int:
        """Where the last fifth has yet to run, it is that of the jobs that have."""
        self.need_outcomes()
        moment = to_epoch(stated, self.zone) if stated else usual_split(self.jobs.submit)
        if len(later_jobs(self.jobs, moment)):
            return moment
        ran = self.jobs.submit[self.jobs.label != UNKNOWN]
        if stated:
            last = show_moment(int(ran[-1]), self.zone)
            raise InputError(f"--split leaves no job to test on; the last that ran was submitted at {last}")
        return usual_split(ran)

    def chosen(self, ids: Sequence[str], start: datetime | None) -> Indices:
        jobs, submit = self.jobs.jobs, self.jobs.submit
        if missing := sorted(set(ids) - set(jobs.distinct("job_id") if ids else ())):
            raise InputError(f"--job {listed(missing)}: not in {self.name}; give an id as accounting has it")
        if ids or start:
            wanted = jobs.among("job_id", ids) if ids else np.ones(len(jobs), np.bool_)
            wanted = wanted & (submit >= (to_epoch(start, self.zone) if start else 0))
            if not wanted.any():
                raise InputError(
                    f"--from leaves no job; the last came at {show_moment(submit[-1], self.zone)}"
                )
            return np.flatnonzero(wanted)
        waiting = ~jobs.has("start") & ~jobs.has("end")
        unseen = submit >= (self.model.until if self.model else usual_split(submit))
        return np.flatnonzero(next(m for m in (waiting, unseen, submit >= usual_split(submit)) if m.any()))

    def model_for(self, rows: Indices) -> Classifier:
        """Without one given, one that is trained on nothing that came after a job whose class is known."""
        told = self.jobs.submit[rows][self.jobs.label[rows] != UNKNOWN]
        if self.model is None:
            tell("Training on the earlier jobs...")
            return train(self.jobs, int(told[0]) if len(told) else self.now, self.settings, self.since)
        if seen := int(((told >= self.model.since) & (told < self.model.until)).sum()):
            self.warn(
                f"the model may have been trained on {counted(seen, 'job')} of these, which flatters it"
            )
        return self.model


def _jobs(sources: Sources, settings: Classify) -> tuple[Submissions, int]:
    if sources.files:
        sources.requests = Requests()
        jobs = latest(JobTable.joined(sources.read_files()))
        return Submissions(jobs, settings.labels, sources.requests.table()), 0
    store = sources.one_store()
    now = (store.jobs.extent() or Span(0, 0)).end
    since = learning_starts(store, now, settings)
    return stored_jobs(store, Span(since, now), settings.labels), since
