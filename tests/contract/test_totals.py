"""Counts never go down, or Prometheus would take that for a restart and count everything again."""

from contextlib import nullcontext
from itertools import count

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fairsteer.model.cycles import Cycle, Outcome
from fairsteer.model.plan import Change, Entry, Status
from fairsteer.model.times import DAY, HOUR
from fairsteer.store import tables
from fairsteer.store.store import Store
from fairsteer.store.totals import Totals
from support.scrapes import contended
from support.stage import START, priority, steering

CLUSTERS = map(str, count())
LATER = {
    Status.INTENDED: [Status.APPLIED, Status.UNCONFIRMED, Status.OPEN, Status.SENT, Status.SKIPPED],
    Status.UNCONFIRMED: [Status.FAILED, Status.APPLIED],
    Status.FAILED: [Status.APPLIED],
    Status.OPEN: [Status.CLOSED],
}


def intended(at, lever):
    return Entry(
        0, at, None, "steer", "test", Status.INTENDED, Change(priority("ai"), 1, 2, lever, "ai", ""), ""
    )


def test_a_scrape_in_the_middle_of_a_write_counts_no_failure(database):
    stage, store, totals, seen = contended(), Store(database, "c"), Totals(), []
    write = stage.write
    stage.write = lambda knobs, value: (seen.append(totals.read(store, stage.now)), write(knobs, value))
    steering(stage, store).cycle()
    after = totals.read(store, stage.now)
    assert (seen[0].cycles, seen[0].writes, seen[0].unsettled) == ({}, {}, {("account_priority",): 2})
    assert after == ({("applied",): 1}, {("account_priority", "applied"): len(stage.writes)}, {}, stage.now)


def test_a_cycle_whose_writer_died_counts_once_the_next_turn_has_begun(database):
    store, totals, seen = Store(database, "c"), Totals(), []
    Store(database, "other").cycles.add(Cycle(START, "enforce", Outcome.STEADY, "", digest="d"))
    for outcome, digest in [(Outcome.WRITING, "d"), (Outcome.FAILED, None), (Outcome.STEADY, "d")] * 2:
        with store.exclusive() if digest else nullcontext():
            store.cycles.add(Cycle(START, "enforce", outcome, "", digest=digest))
        counts = totals.read(store, START).cycles
        seen.append((counts["failed",], counts["steady",]))
    assert seen == [(0, 0), (1, 0), (2, 1), (2, 1), (3, 1), (4, 2)]


@settings(max_examples=5, suppress_health_check=list(HealthCheck))
@given(st.randoms(use_true_random=True))
def test_counts_only_grow_and_equal_a_fresh_count(database, rng):
    store, totals, now, entries = Store(database, next(CLUSTERS)), Totals(), START, []
    before = totals.read(store, now)
    for _ in range(10):
        now += rng.choice([60, 900, 3 * HOUR])
        for index, entry in enumerate(entries):
            too_late = entry.status == Status.FAILED and entry.at < now - HOUR
            if entry.status in LATER and not too_late and rng.random() < 0.8:
                entries[index] = entry._replace(status=rng.choice(LATER[entry.status]))
        entries += store.journal.record([intended(now, rng.choice("ab")) for _ in range(3)], entries)
        counts = totals.read(store, now)
        assert counts.writes >= before.writes
        assert counts.writes.total() + counts.unsettled.total() == len(entries)
        before = counts
    assert totals.read(store, now + DAY) == Totals().read(store, now + DAY)


def test_a_store_that_was_put_back_from_a_backup_is_counted_anew(database):
    store, totals = Store(database, "c"), Totals()
    done = intended(START, "a")._replace(status=Status.APPLIED)
    *_, last = store.journal.record([done] * 3)
    assert totals.read(store, START).writes == {("a", "applied"): 3}
    with database.transaction() as connection:
        connection.execute(tables.journal.delete().where(tables.journal.c.id == last.id))
    store.journal.record([done._replace(at=START + 1, status=Status.SKIPPED)])
    assert totals.read(store, START).writes == {("a", "applied"): 2, ("a", "skipped"): 1}


def test_a_failed_write_counts_once_it_can_no_longer_land(database):
    store, totals = Store(database, "c"), Totals()
    store.journal.record([intended(START, "a")._replace(status=Status.FAILED)])
    assert totals.read(store, START + HOUR)[1:3] == ({}, {("a",): 1})
    assert totals.read(store, START + 3 * HOUR)[1:3] == ({("a", "failed"): 1}, {})
