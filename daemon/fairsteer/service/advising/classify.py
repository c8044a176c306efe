"""The daemon's part in job classes. It only stores advice: no share, order or limit depends on a class."""

from dataclasses import replace

from fairsteer.advisers.bundle import Damaged, unpack
from fairsteer.advisers.classify.drift import renewed
from fairsteer.advisers.classify.features import Submissions
from fairsteer.advisers.classify.history import HISTORY
from fairsteer.advisers.classify.model import KIND, RULES, Classifier
from fairsteer.advisers.classify.queue import as_record, predictions, request_of, usual_classes
from fairsteer.model.advice import Advice
from fairsteer.model.classes import ADVICE, Classes
from fairsteer.model.cluster import QueuedJob, Standing
from fairsteer.model.jobtable import JobTable
from fairsteer.model.sightings import places
from fairsteer.model.times import HOUR, Span
from fairsteer.service.advising.chore import Chore, Work
from fairsteer.settings.advisers.classify import Classify, Labels
from fairsteer.settings.config import Config
from fairsteer.store.requests import RequestStore
from fairsteer.store.store import Store

MODEL = "class_model"


def chores(config: Config) -> list[Chore]:
    settings = config.advisers.classify
    return (
        [Chore(MODEL, keep_trained, settings.check, RULES), Chore(ADVICE, classify_queue)] if settings else []
    )


def stored_model(store: Store) -> Classifier | None:
    """None too for one that is damaged, which the next check replaces."""
    advice = store.advice.get(MODEL)
    try:
        return Classifier.of_bundle(unpack(advice.content, KIND)) if advice else None
    except Damaged:
        return None


def learning_starts(store: Store, now: int, settings: Classify) -> int:
    """No further back than it takes to have `most_jobs`."""
    since, count = now - settings.learn_from, 0
    for day, submitted in sorted(store.jobs.activity().submitted.items(), reverse=True):
        count += submitted * (day <= now)
        if count >= settings.most_jobs:
            return max(since, day)
    return since


def stored_jobs(store: Store, span: Span, labels: Labels, waiting: JobTable | None = None) -> Submissions:
    """Those of `span` and their history. `waiting` take the place of their own records."""
    since = span.start - HISTORY
    jobs = JobTable.joined(store.jobs.overlapping(Span(since, span.end + 1)))
    if waiting:
        jobs = JobTable.joined([jobs.where(places(jobs, waiting) < 0), waiting])
    return Submissions(jobs, labels, RequestStore(store.database, store.cluster).since(since))


def keep_trained(work: Work) -> Advice | None:
    settings = work.config.advisers.classify or Classify()
    since = learning_starts(work.store, work.now, settings)
    jobs = stored_jobs(work.store, Span(since, work.now), settings.labels)
    model = renewed(stored_model(work.store), jobs, work.now, settings, since)
    return _advice(MODEL, work.now, model, model.bundle().packed()) if model else None


def _advice(name: str, now: int, model: Classifier, content: bytes) -> Advice:
    note = model.note[:1].upper() + model.note[1:]
    return Advice(
        name, now, model.in_use, note, model.since or None, model.until or None, model.scores, content
    )


def classify_queue(work: Work) -> Advice:
    """A job keeps its class for as long as the model stays, so that what follows from it is steady."""
    store, labels = work.store, (work.config.advisers.classify or Classify()).labels
    model = stored_model(store)
    if model is None or model.labels != labels:
        model = Classifier(labels, "")
    before, last = Classes(), store.advice.get(ADVICE)
    if last and (last.in_use, last.until) == (model.in_use, model.until or None):
        before = Classes.from_bytes(last.content)
    waiting = {job.handle: job for job in reversed(work.snapshot.queue) if job.standing != Standing.RUNNING}
    found = before._replace(jobs={handle: p for handle, p in before.jobs.items() if handle in waiting})
    new = {handle: job for handle, job in waiting.items() if handle not in found.jobs}
    if new or not last or last.made // HOUR != work.now // HOUR:
        fresh = _classes(work, model, new)
        found = fresh._replace(jobs={**found.jobs, **fresh.jobs})
    return _advice(ADVICE, work.now, replace(model, note="", scores={}), found.to_bytes())


def _classes(work: Work, model: Classifier, new: dict[str, QueuedJob]) -> Classes:
    """A job that has waited for longer than `HISTORY` is taken to have come that long ago."""
    store, oldest = work.store, work.now - HISTORY
    still_open = store.jobs.still_open().arrow.sort_by("submit")
    recorded = dict(zip(still_open["job_id"].to_pylist(), still_open["submit"].to_pylist(), strict=True))
    wanted, requests = {}, []
    for handle, job in new.items():
        submit = max(job.detail.submit or recorded.get(job.job_id) or work.now, oldest)
        wanted[handle] = as_record(job, store.cluster, submit)
        requests.append(request_of(job, submit))
    RequestStore(store.database, store.cluster).add(requests)
    span = Span(min([work.now, *(job.submit for job in wanted.values())]), work.now)
    jobs = stored_jobs(store, span, model.labels, JobTable.of(wanted.values()))
    usual = (usual_classes(jobs, by, oldest) for by in ("user", "account"))
    return Classes(predictions(model, jobs, wanted), *usual)
