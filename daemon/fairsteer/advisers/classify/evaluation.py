"""Trains on the earlier jobs and scores every method on the later ones."""

from typing import NamedTuple

import numpy as np

from fairsteer.advisers.classify.features import Features, Submissions
from fairsteer.advisers.classify.model import Classifier, in_pieces
from fairsteer.advisers.classify.rules import NO_RECORD, TrackRecord, heavy_class
from fairsteer.advisers.classify.scores import Guesses, Scores
from fairsteer.advisers.classify.training import train
from fairsteer.control.outcomes import UNKNOWN
from fairsteer.model.jobtable import Indices
from fairsteer.settings.advisers.classify import Classify

LAST_JOB = "last_job"
EARLIER = 0.8


class Evaluation(NamedTuple):
    model: Classifier
    rows: Indices
    """The later jobs."""
    guesses: dict[str, Guesses]
    scores: dict[str, Scores]


def usual_split(submit: Indices) -> int:
    """By the sorted submit times alone, so that no outcome can move it."""
    return int(submit[int(EARLIER * len(submit))])


def later_jobs(jobs: Submissions, split: int) -> Indices:
    return np.flatnonzero((jobs.submit >= split) & (jobs.label != UNKNOWN))


def evaluate(jobs: Submissions, split: int, settings: Classify) -> Evaluation:
    """There must be `later_jobs`."""
    model, rows = train(jobs, split, settings), later_jobs(jobs, split)
    guesses = model.guesses_for(jobs, rows)
    guesses[LAST_JOB] = as_last_job(jobs, jobs.known_by(split)[-settings.most_jobs :], rows)
    scores = {method: Scores.of(jobs.label[rows], found) for method, found in guesses.items()}
    return Evaluation(model, rows, guesses, scores)


def as_last_job(jobs: Submissions, earlier: Indices, rows: Indices) -> Guesses:
    """The baseline: the class of the user's last finished job, and without one a long job."""
    last, record = jobs.last_finished(), NO_RECORD

    def answers(some: Indices) -> tuple[Indices, Features]:
        features = jobs.features(some)
        return np.where(last[some] == UNKNOWN, heavy_class(features), last[some]), features

    if len(earlier):
        record = TrackRecord.of(*answers(earlier), jobs.label[earlier])
    return Guesses.joined([record.guesses(*answers(some)) for some in in_pieces(rows)])
