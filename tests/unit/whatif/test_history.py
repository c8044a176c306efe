"""What becomes of accounting records on their way into a replay."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairsteer.errors import InputError
from fairsteer.model.jobs import RESERVATION, Job, Size
from fairsteer.model.jobtable import JobTable
from fairsteer.model.times import DAY, HOUR, Span
from fairsteer.reports.records import RecordsInMemory
from fairsteer.whatif.history import read_history
from fairsteer.whatif.scale import loaded, repeated, shifted

T = 1_767_571_200


def waits(job_id, at=0, gpus=1, **more):
    fields = {"user": "ann", "eligible": T + at, "timelimit": 10.0 * HOUR, "size": Size(gpus)}
    return Job("c", job_id, T + at, more.pop("account", "a"), **fields | more)


def ran(job_id, at=0, seconds=HOUR, **more):
    return waits(
        job_id, at, **{"start": T + at + 50, "end": T + at + 50 + seconds, "elapsed": seconds} | more
    )


def history(*jobs, **more):
    return read_history([RecordsInMemory("c", jobs)], **more)


def test_a_job_that_ran_is_submitted_again_with_its_hold_its_nodes_and_the_time_it_took():
    (job,) = history(ran("1", eligible=T + 20, elapsed=3000.5, suspended=599.5, size=Size(4, nodes=2))).jobs
    assert (job.submit, job.eligible, job.start, job.end) == (T, T + 20, None, None)
    assert (job.runtime, job.elapsed, job.suspended, job.size) == (3001, 0, 0, Size(4, nodes=2))


def test_jobs_that_never_ran_get_their_owners_mean_within_their_limit_and_leave_when_they_left():
    read = history(
        ran("1", seconds=2 * HOUR),
        ran("2", seconds=4 * HOUR),
        ran("3", seconds=9 * HOUR, user="bob"),
        waits("4", end=T + DAY, state="CANCELLED"),
        waits("5", timelimit=600.0),
        waits("6", user="new"),
        waits("7", runtime=77.0, end=T + 5),
    )
    assert [(job.runtime, job.end) for job in read.jobs[3:]] == [
        (3 * HOUR, T + DAY),
        (600, None),
        (5 * HOUR, None),
        (77, T + 5),
    ]
    assert (read.counts["estimated"], read.counts["withdrawn"]) == (3, 2)


def test_running_jobs_get_the_rest_estimated_and_runaways_their_limit():
    read = history(
        ran("1", seconds=4 * HOUR), ran("2", end=None), ran("3", seconds=50 * HOUR, end=None, state="RUNNING")
    )
    assert [job.runtime for job in read.jobs] == [4 * HOUR, 4 * HOUR, 10 * HOUR]
    assert read.counts["running"] == 1
    assert any(warning.startswith("runaway job 3") for warning in read.warnings)


def test_what_is_no_demand_for_gpus_is_left_out_but_keeps_its_id():
    read = history(
        waits("held", eligible=None),
        waits("blocked", blocked=True),
        waits("begins-in-years", eligible=T + 900 * DAY),
        waits("brief", end=T + 60),
        ran("cpu", 7, gpus=0),
        ran("reserved", state=RESERVATION),
        ran("kept"),
    )
    assert read.jobs.texts("job_id") == ["kept"]
    assert read.ids == ["held", "blocked", "begins-in-years", "brief", "cpu", "kept"]
    assert np.nan_to_num(read.at_once).tolist() == [0, 0, 0, 0, T + 7, 0]
    counts = {name: count for name, count in read.counts.items() if count}
    assert counts == {"held": 3, "brief": 1, "no_gpus": 1, "reservations": 1}


def test_a_limit_never_cuts_a_job_short_and_none_is_made_up():
    read = history(ran("1", timelimit=60.0), ran("2", timelimit=None), ran("3"))
    assert [job.timelimit for job in read.jobs] == [HOUR, None, 10 * HOUR]
    assert (read.counts["limit_raised"], read.counts["no_limit"]) == (1, 1)


def test_the_runs_of_a_requeued_job_are_one_job_but_an_id_used_again_is_another():
    read = history(
        ran("7", 9000), ran("8"), ran("7", state="REQUEUED"), ran("8", DAY), ran("7#2"), waits("9", tasks=3)
    )
    assert read.ids == ["7", "8", "8", "7#2", "9"]
    assert read.origin.tolist() == [0, 1, 0, 2, 3, 4, 4, 4]
    assert len(set(read.jobs.texts("job_id"))) == 8
    assert read.counts["later_runs"] == 1


def test_a_range_takes_the_jobs_submitted_within_it():
    read = history(ran("1", seconds=DAY), ran("2", 100), ran("3", 200), span=Span(T + 100, T + 200))
    assert read.ids == ["2"]


def test_what_cannot_be_replayed_is_refused():
    with pytest.raises(InputError, match=r"several clusters \(c, d\).*--cluster"):
        read_history([RecordsInMemory(name, [ran("1")]) for name in "cd"])
    with pytest.raises(InputError, match="asks for a GPU"):
        history(ran("1", gpus=0))
    with pytest.raises(InputError, match="at most 5,000,000 jobs"):
        history(waits("1", tasks=6_000_000))
    with pytest.raises(InputError, match="widen"):
        history(ran("1"), span=Span(T + DAY, T + 2 * DAY))


def mixed(count=900):
    random = np.random.default_rng(1)
    return JobTable.of(
        waits(str(n), n // 100 * DAY, account="abc"[n % 3], runtime=float(random.lognormal(8, 1.2) // 1 + 1))
        for n in range(count)
    )


JOBS = mixed()


@settings(max_examples=20)
@given(st.floats(0.5, 3), st.integers(0, 99))
def test_load_scales_each_accounts_jobs_and_hours_where_they_are(load, seed):
    jobs = loaded(JOBS, load, seed)
    assert len(set(jobs.texts("job_id"))) == len(jobs)
    for account in "abc":
        before, after = (t.where(t.among("account", [account])).numbers("runtime") for t in (JOBS, jobs))
        assert abs(len(after) - load * len(before)) <= 1
        assert abs(after.sum() - load * before.sum()) <= before.max()
    bursts = Counter(jobs.numbers("submit").tolist())
    assert list(bursts.values()) == pytest.approx([100 * load] * 9, abs=25)


def test_load_follows_its_seed():
    ids = [loaded(JOBS, 0.7, seed).texts("job_id") for seed in (1, 1, 2)]
    assert ids[0] == ids[1] != ids[2]


@settings(max_examples=40)
@given(st.lists(st.tuples(st.sampled_from(["1", "1#2", "1#3", "1#2#2"]), st.integers(1, 3)), min_size=1))
def test_copies_never_share_an_id(rows):
    jobs = repeated(JobTable.of(waits(name) for name, _ in rows), np.array([count for _, count in rows]))
    assert len(set(jobs.texts("job_id"))) == len(jobs) == sum(count for _, count in rows)


def test_a_shift_moves_cancellations_too():
    moved = shifted(JobTable.of([waits("1", end=T + 9), waits("2")]), 5)
    assert [(job.submit, job.eligible, job.end) for job in moved] == [
        (T + 5, T + 5, T + 14),
        (T + 5, T + 5, None),
    ]
