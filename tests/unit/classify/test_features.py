"""Labels, and that features hold only what was known at submission."""

import random

import numpy as np
import pytest

from fairsteer.advisers.classify.features import Submissions
from fairsteer.advisers.classify.history import HISTORY
from fairsteer.control.outcomes import ABNORMAL, AI, COMPUTE, LIGHT, UNKNOWN, classes_of
from fairsteer.model.jobs import RESERVATION, Size
from fairsteer.model.jobtable import JobTable
from fairsteer.model.times import DAY, HOUR
from fairsteer.settings.advisers.classify import Labels
from support.classes import ran, submissions
from support.stage import START


@pytest.mark.parametrize(
    ("job", "expected"),
    [
        (ran(1, START, 600, "FAILED", gpus=8), ABNORMAL),
        (ran(1, START, 5, "OUT_OF_MEMORY"), ABNORMAL),
        (ran(1, START, 601, "FAILED"), AI),
        (ran(1, START, 5, "NODE_FAIL"), LIGHT),
        (ran(1, START, 600, cpus=16), LIGHT),
        (ran(1, START, 5, gpus=2), AI),
        (ran(1, START, 5, gpus=0, cpus=17), COMPUTE),
        (ran(1, START, 601, gpus=0), COMPUTE),
        (ran(1, START, 601)._replace(size=Size(shards=2)), AI),
        (ran(1, START, 601, "RUNNING")._replace(end=None), AI),
        (ran(1, START, 600, "RUNNING")._replace(end=None), UNKNOWN),
        (ran(1, START, 0, "FAILED")._replace(start=None), UNKNOWN),
        (ran(1, START, DAY, RESERVATION), UNKNOWN),
    ],
)
def test_a_job_is_labelled_by_what_it_did(job, expected):
    assert classes_of(JobTable.of([job]), Labels()).tolist() == [expected]


def test_a_site_edits_the_rules():
    labels = Labels(failed_states="timeout", failed_within="1h", short="2h", small_gpus=4)
    jobs = [ran(1, START, HOUR, "TIMEOUT"), ran(2, START, HOUR, "FAILED", gpus=4), ran(3, START, 3 * HOUR)]
    assert classes_of(JobTable.of(jobs), labels).tolist() == [ABNORMAL, LIGHT, AI]


def any_fate(job, draw, not_before=0):
    start = job.submit + draw.choice([0, 0, 60, DAY])
    seconds = max(draw.choice([0, 1, 60, 120, HOUR, 3 * DAY]), not_before - start)
    state = draw.choice(["COMPLETED", "FAILED", "CANCELLED"])
    job = job._replace(start=start, end=start + seconds, elapsed=seconds, state=state)
    return job._replace(**draw.choice([{}] * 6 + [{"end": None}, {"start": None, "elapsed": 0}]))


def any_jobs(draw, count=150):
    """Many come and end in the same second."""
    submit, found = START, []
    for number in range(count):
        submit += draw.choice([0, 0, 60, 60, HOUR, DAY])
        job = ran(number, submit, 0, user=draw.choice("ab"), gpus=draw.choice([0, 1, 8]))
        found.append((any_fate(job, draw), draw.choice(["", "one", "two"])))
    return found


def numbers_at(named, job_id):
    jobs = submissions(named)
    return jobs.features(np.flatnonzero(jobs.jobs.among("job_id", [job_id]))).numbers


@pytest.mark.parametrize("seed", range(12))
def test_nothing_that_came_after_a_submission_changes_its_features(seed):
    draw = random.Random(seed)
    named, at = any_jobs(draw), draw.randrange(60, 140)
    now = named[at][0].submit
    changed = [
        (job if job.end is not None and job.end < now else any_fate(job, draw, now), name)
        for job, name in named[: at + 1]
    ]
    later = [(any_fate(job._replace(user="a"), draw), "one") for job, _ in named[at + 1 :: 2]]
    recent = [(job, name) for job, name in named if (job.end or now) >= now - HISTORY]
    expected = numbers_at(named, str(at))
    for other in (changed + later, recent, draw.sample(named, len(named))):
        np.testing.assert_array_equal(numbers_at(other, str(at)), expected)


@pytest.mark.parametrize("seed", range(3))
def test_history_is_that_of_a_plain_count(seed):
    jobs = submissions(any_jobs(random.Random(seed)))
    features, records, last = jobs.features(np.arange(len(jobs))), list(jobs.jobs), jobs.last_finished()
    for row, job in enumerate(records):
        mine = [(j.end, n) for n, j in enumerate(records) if j.user == job.user and j.start and j.end]
        over = [n for end, n in sorted(mine) if end < job.submit]
        assert last[row] == (jobs.label[over[-1]] if over else UNKNOWN)
        week = [records[n] for n in over if records[n].end >= job.submit - HISTORY]
        assert np.expm1(features["user.ended_week"][row]) == pytest.approx(len(week), abs=1e-3)
        if week:
            sizes = [np.log1p(j.size.gpus) + np.log1p(j.size.cpus) for j in week[-10:]]
            assert features["user.request_variance"][row] == pytest.approx(np.var(sizes), abs=5e-3)
            assert features["user.failed_10"][row] == pytest.approx(
                np.mean([j.state == "FAILED" for j in week[-10:]])
            )


def test_a_label_is_learnt_from_only_once_it_is_certain():
    waited = ran(4, START + HOUR, 9)._replace(submit=START)
    jobs = [ran(1, START, 99), ran(2, START, 100, "FAILED"), ran(3, START, DAY), waited]
    found = Submissions(JobTable.of(jobs), Labels())
    known = [found.known_by(START + seconds).tolist() for seconds in (100, 600, 601, 2 * HOUR)]
    assert known == [[0], [0, 1], [0, 1, 2], [0, 1, 2, 3]]
