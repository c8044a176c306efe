"""Stored tallies never give other figures than the records do, on either database."""

import random
from contextlib import closing
from unittest import mock

import pytest

from fairsteer.control.deviation import judge
from fairsteer.control.meter import Meter
from fairsteer.control.runs import AsOf
from fairsteer.model.jobs import RESERVATION, Job, Size
from fairsteer.model.jobtable import JobTable
from fairsteer.model.times import DAY, HOUR, Span
from fairsteer.policy.timeline import Timeline
from fairsteer.reports import clerk
from fairsteer.reports.books import Books
from fairsteer.reports.clerk import Clerk
from fairsteer.reports.records import RecordsInMemory
from fairsteer.store.database import Database
from fairsteer.store.imports import importing
from fairsteer.store.jobs import JobStore
from fairsteer.store.store import Store
from support.stage import START, Stage, decision, steering, stored
from support.stores import rows, settled


@pytest.mark.parametrize("seed", range(2))
def test_stored_tallies_give_what_the_records_give_whatever_happens(database, monkeypatch, seed):
    """Every cycle is compared with one worked out from scratch, from all the records in memory."""
    monkeypatch.setattr(clerk, "WORTH_KEEPING", 3)
    rules = {
        "count_reservations": True,
        "refund_node_failures": True,
        "scope": {"exclude_partitions": ["cpu"]},
    }
    stage, store, policy, draw = Stage(), Store(database, "c"), decision(**rules), random.Random(seed)
    daemon = steering(stage, store, policy=policy, mode="shadow")
    for step in range(45):
        stage.now += draw.randrange(HOUR, 9 * HOUR)
        for _ in range(6):
            something_happens(stage, store, draw)
        if step % 10 == 9:
            daemon = steering(stage, Store(database, "c"), policy=policy, mode="shadow")
        seen = daemon.preview()
        scratch = Clerk(RecordsInMemory("c", stored(JobStore(database, "c"))))
        books = Books([scratch], Timeline.of(policy), AsOf(stage.now))
        truth = judge(books.of(seen.term.policy, seen.term.span), seen.deviation.target)
        for figure in ("hours", "demand_hours", "estimated_hours", "unassigned_hours"):
            assert getattr(seen.deviation, figure) == pytest.approx(getattr(truth, figure)), (step, figure)
    assert 1 <= rows(database, "SELECT count(*) FROM tallies")[0][0] <= 12


def something_happens(stage, store, draw):
    account, gpus, kind = draw.choice(["ai", "mat", "bio", "stray"]), draw.randint(1, 4), draw.random()
    known = [job for job in stored(store.jobs) if job.end and job.start and job.state != RESERVATION]
    if kind < 0.3:
        stage.waits(account, gpus, since=draw.randrange(HOUR), partition=draw.choice(["gpu", "gpu", "cpu"]))
    elif kind < 0.5:
        stage.runs(account, gpus, since=draw.randrange(HOUR), limit=draw.choice([HOUR, DAY, None]))
    elif kind < 0.85 and stage.queue:
        queued = draw.choice(stage.queue)
        job = next(job for job in stage.records.values() if job.job_id == queued.job_id)
        ran = stage.now - job.start if job.start else 0
        state = draw.choice(["COMPLETED", "NODE_FAIL"]) if ran else "CANCELLED"
        stage.leaves(job, end=stage.now, elapsed=ran, state=state, reservation=draw.choice(["", "r"]))
    elif kind < 0.92:  # Somebody imports a record that accounting never gave.
        late = Job("c", f"late{draw.random()}", stage.now - draw.randrange(3 * DAY), account, size=Size(gpus))
        late = late._replace(start=late.submit, end=late.submit + 60, elapsed=60)
        JobStore(store.database, "c").save([late])
    elif kind < 0.98 and known:  # Or a correction.
        job = draw.choice(known)._replace(account=account)
        JobStore(store.database, "c").save([job])
    else:
        start = stage.now - 2 * DAY
        held = Job(
            "c", f"r{start}", start, account, start=start, end=stage.now, elapsed=2 * DAY, size=Size(1)
        )
        JobStore(store.database, "c").save([held._replace(state=RESERVATION, reservation="r")])


def test_a_save_in_the_middle_of_a_count_is_wholly_in_it_or_not_at_all(database, url, monkeypatch):
    monkeypatch.setattr(clerk, "WORTH_KEEPING", 1)
    jobs, span, now = JobStore(database, "c"), Span(START, START + 7 * DAY), AsOf(START + DAY)
    running = settled(2)._replace(end=None)
    jobs.save([settled(1), running])
    recent = jobs.recent

    def saved_meanwhile(since):
        with closing(Database.open(url)) as other:
            JobStore(other, "c").save([settled(2, gpus=5)])
        return recent(since)

    def hours():
        return Clerk(jobs, keeps=True).tally_now(Meter(), span, now)[0].column("hours").sum()

    with mock.patch.object(jobs, "recent", saved_meanwhile):
        assert hours() == 2
    assert hours() == 6


@pytest.mark.postgres
def test_counting_a_cluster_does_not_wait_for_an_import_into_it(postgres_url, monkeypatch):
    monkeypatch.setattr(clerk, "WORTH_KEEPING", 1)
    monkeypatch.setattr("fairsteer.store.database._TIMEOUT", 20)
    with closing(Database.open(postgres_url, create=True)) as database:
        jobs = JobStore(database, "c")
        jobs.save([settled(1)])
        with importing(database) as running:
            running.add(JobTable.of([settled(2)]))
            tally = Clerk(jobs, keeps=True).tally(Meter(), Span(START, START + DAY), AsOf(START + DAY))
        assert (tally.column("hours").sum(), rows(database, "SELECT count(*) FROM tallies")) == (1, [(0,)])
