"""Labels, and that features hold only what was known at submission."""

import random

import numpy as np
import pytest

from fairsteer.advisers.classify.fates import BRIEF, COUNTED, FAILED, LONG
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


def any_fate(job, draw, now=0):
    """It keeps what had happened to it before `now`."""
    if job.end is not None and job.end < now:
        return job
    if job.start is not None and job.start < now:
        end = now + draw.choice([0, 1, 600, DAY])
        state = draw.choice(["COMPLETED", "FAILED", "CANCELLED"])
        return job._replace(end=draw.choice([end, end, None]), elapsed=end - job.start, state=state)
    start = max(job.submit, now) + draw.choice([0, 0, 0, 60, DAY])
    seconds = draw.choice([0, 1, 60, 120, 540, 600, 601, HOUR, 3 * DAY])
    state = draw.choice(["COMPLETED", "FAILED", "CANCELLED"])
    job = job._replace(start=start, end=start + seconds, elapsed=seconds, state=state)
    return job._replace(**draw.choice([{}] * 6 + [{"end": None}, {"start": None, "elapsed": 0}]))


def any_jobs(draw, count=150):
    """Many come and end in the same second."""
    submit, found = START, []
    for number in range(count):
        submit += draw.choice([0, 0, 1, 60, 60, 60, 300, 540, HOUR, DAY])
        job = ran(number, submit, 0, user=draw.choice("ab"), gpus=draw.choice([0, 1, 8]))
        found.append((any_fate(job, draw), draw.choice(["", "one", "two"])))
    return found


def known_at(named, job_id):
    jobs = submissions(named)
    features = jobs.features(np.flatnonzero(jobs.jobs.among("job_id", [job_id])))
    return np.append(features.numbers, features.fates)


def as_recorded(job, now):
    if job.end is not None and job.end < now:
        return job
    if job.start is None or job.start >= now:
        return job._replace(start=None, end=None, elapsed=0, state="PENDING")
    return job._replace(end=None, elapsed=now - job.start, state="RUNNING")


@pytest.mark.parametrize("seed", range(20))
def test_nothing_that_came_after_a_submission_changes_its_features(seed):
    draw = random.Random(seed)
    named, at = any_jobs(draw), draw.randrange(60, 140)
    now = named[at][0].submit
    changed = [(any_fate(job, draw, now), name) for job, name in named[: at + 1]]
    later = [(any_fate(job._replace(user="a"), draw), "one") for job, _ in named[at + 1 :: 2]]
    recent = [(job, name) for job, name in named if (job.end or now) >= now - HISTORY]
    live = [(as_recorded(job, now), name) for job, name in named[: at + 1]]
    expected = known_at(named, str(at))
    for other in (changed + later, recent, live, draw.sample(named, len(named))):
        np.testing.assert_array_equal(known_at(other, str(at)), expected)


@pytest.mark.parametrize("seed", range(3))
def test_fates_are_those_of_a_plain_count(seed):
    jobs = submissions(any_jobs(random.Random(seed)))
    fates, records = jobs.features(np.arange(len(jobs))).fates, list(jobs.jobs)
    certain = []
    for row, job in enumerate(records):
        if job.start is not None:
            over = job.end is not None and job.elapsed <= 600
            fate = (FAILED if job.state == "FAILED" else BRIEF) if over else LONG
            certain.append((job.end if over else job.start + 600, row, job.user, fate))
    for row, job in enumerate(records):
        for name, last, within in (("user.last_10", 10, HISTORY), ("user.just_now", 3, 300)):
            mine = [
                f for at, _, user, f in sorted(certain) if user == job.user and 0 < job.submit - at <= within
            ]
            assert fates[row, COUNTED.index(name)].tolist() == [mine[-last:].count(f) for f in range(3)]


def test_a_job_that_still_runs_counts_as_long_the_more_the_longer_it_has_run():
    def long_after(seconds):
        jobs = submissions([(ran(1, START, DAY), ""), (ran(2, START + seconds, 9), "")])
        return jobs.features(np.array([1])).fates[
            0, [*map(COUNTED.index, ("size.latest", "size.last_1"))], LONG
        ]

    partly, surely = np.transpose([long_after(seconds) for seconds in (0, 30, 300, 601)])
    assert partly[0] == 0 < partly[1] < partly[2] < partly[3] == 1
    assert surely.tolist() == [0, 0, 0, 1]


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
