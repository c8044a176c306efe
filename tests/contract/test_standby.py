"""Of two daemons one writes, whenever the other stalls, dies or is cut off."""

import os
import random

import pytest
from sqlalchemy import update

from fairsteer.actuation import restore
from fairsteer.errors import StoreError, Superseded
from fairsteer.model.leases import SILENT_TURN
from fairsteer.store import tables
from support.pair import AFTER, LEASE
from support.stage import DOMAINS, priority
from support.stores import rows

sqlite_only = pytest.mark.parametrize("url", ["sqlite"], indirect=True)
postgres_only = pytest.mark.parametrize(
    "url", [pytest.param("postgres", marks=pytest.mark.postgres)], indirect=True
)


def stall(daemon, call, meanwhile):
    """Stops the daemon just before the first such call to the scheduler."""

    def before(name):
        if name == call:
            daemon.line.before = lambda name: None
            meanwhile()

    daemon.line.before = before


def test_the_second_stands_by_and_takes_over_at_once_after_a_clean_stop(site):
    a, b = site.daemon("a"), site.daemon("b")
    for _ in range(3):
        assert a.keep().leads and b.cycle() is None
        site.wait(LEASE // 2)
    assert b.log == ["standing by, as a leads"]
    assert (site.health().leader, site.health().standbys, site.store.cycles.last()) == ("a", ["b"], None)
    a.warden.leadership.resign()
    assert (b.cycle(), a.cycle(), site.health().leader) == ("applied", None, "b")


@sqlite_only
def test_a_dead_leader_is_replaced_at_once_on_its_host_and_after_its_lease_elsewhere(site):
    a, beside, b = site.daemon("a").keep(), site.daemon("a"), site.daemon("b")
    assert not beside.keep().leads
    a.die()
    assert not b.keep().leads and beside.keep().leads
    beside.die()
    site.wait(LEASE - 1)
    assert not b.keep().leads
    site.wait(1)
    assert b.keep().leads


@sqlite_only
def test_a_database_clock_that_is_set_back_does_not_keep_a_dead_leader(site):
    site.daemon("a").keep()
    site.skew = -86400
    b = site.daemon("b").keep()
    site.wait(LEASE + 1)
    assert b.keep().leads


@pytest.mark.parametrize("jump", [False, True], ids=["stalled", "clock jumped"])
def test_a_leader_that_was_replaced_mid_cycle_writes_and_records_nothing(site, jump):
    a, b = site.daemon("a"), site.daemon("b")

    def replaced():
        site.skew += jump * LEASE
        site.wait(0 if jump else LEASE)
        assert b.cycle() == "applied"

    stall(a, "inspect", replaced)
    assert (a.cycle(), a.line.writes, len(site.store.cycles.newest(9))) == (None, [], 1)
    site.assert_releases_exactly()


@sqlite_only
def test_a_stall_after_the_intent_ends_before_the_command(site):
    a = site.daemon("a")
    refresh = a.warden.mirror.refresh

    def slow(store, now, create=True):
        refresh(store, now, create=create)
        if store.journal.open_entries():
            assert site.health().last.outcome == "writing" and not site.health().problem
            site.wait(LEASE)
            assert site.health().last.outcome == "failed"

    a.warden.mirror.refresh = slow
    assert (a.cycle(), a.line.writes) == (None, [])


@sqlite_only
@pytest.mark.parametrize("released", [False, True])
def test_a_write_that_lands_after_its_successors_is_recognised_and_corrected(site, released):
    a, b = site.daemon("a", levers=["account_priority"]), site.daemon("b", levers=["account_priority"])
    assert a.cycle() == "applied"
    site.stage.ran("ai", 99, 40)

    def replaced():
        site.wait(LEASE)
        site.stage.ran("mat", 99, 40)
        assert [b.cycle(), b.cycle()] == ["applied"] * 2
        if released:
            restore.release(site.writer())
        wanted.update(site.stage.values)

    wanted = {}
    stall(a, "write", replaced)
    assert a.cycle() is None and site.stage.values != wanted
    assert site.store.cycles.newest(3)[-1].outcome == "failed"
    if not released:
        b.cycle(), b.cycle()
        assert site.stage.values == wanted
        late = site.store.journal.entries(action="landed late")
        assert late and all(entry.change.old == wanted[entry.change.knob] for entry in late)
    site.assert_releases_exactly()


def test_release_gets_past_a_stalled_leader(site):
    a = site.daemon("a")
    a.cycle()
    count = len(a.line.writes)
    stall(a, "read", lambda: (site.wait(LEASE), site.assert_releases_exactly()))
    assert (a.cycle(), len(a.line.writes)) == (None, count)


@sqlite_only
def test_a_command_waits_for_a_live_leader_and_a_stalled_command_is_passed_over(site):
    a = site.daemon("a").keep()
    with a.store.exclusive(a.warden.leadership.claim), pytest.raises(StoreError, match="another fairsteer"):
        site.store.exclusive(wait=0).__enter__()
    with pytest.raises(Superseded), site.store.exclusive():
        site.wait(SILENT_TURN + 1)
        assert a.cycle() == "applied"
        site.store.journal.record(holdings={priority("ai"): None})
    site.assert_releases_exactly()


@postgres_only
def test_a_successor_ends_the_transaction_that_a_stalled_leader_has_open(site):
    a, b = site.daemon("a"), site.daemon("b")
    a.cycle()
    with pytest.raises(StoreError), a.store.database.transaction() as connection:
        for table in (tables.clusters, tables.leases):
            connection.execute(update(table).values(cluster="c"))
        site.wait(LEASE)
        assert b.cycle() == "applied"


@postgres_only
def test_a_writer_that_has_lost_its_lock_notices_before_it_writes(site):
    a = site.daemon("a")
    here = "database = (SELECT oid FROM pg_database WHERE datname = current_database())"
    end = f"SELECT pg_terminate_backend(pid, 5000) FROM pg_locks WHERE locktype = 'advisory' AND {here}"
    stall(a, "read", lambda: rows(site.store.database, end))
    assert (a.cycle(), a.line.writes) == ("failed", [])
    assert a.cycle() == "applied"


@sqlite_only
def test_a_leader_that_is_stuck_or_failing_makes_way(site):
    a, b = site.daemon("a").keep(), site.daemon("b").keep()
    a.warden.keep(willing=False)
    assert b.keep().leads and not a.keep().leads
    b.warden.make_way("it fails")
    assert not b.keep().leads and not b.keep().leads and a.keep().leads


@sqlite_only
def test_a_running_daemon_stops_steering_a_store_that_a_newer_one_has_upgraded(site):
    a = site.daemon("a").keep()
    with site.store.database.transaction() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    assert (a.cycle(), a.line.writes) == ("failed", [])


def test_random_stalls_deaths_and_outages(site, url):
    """FAIRSTEER_INTERLEAVINGS asks for more rounds, each with a seed of its own."""
    for seed in range(int(os.environ.get("FAIRSTEER_INTERLEAVINGS", "1"))):
        play(site, random.Random(seed), 16 if "sqlite" in url else 6)


def play(site, rng, steps):
    """A stall just before `write` is the one window, and what it lets through must be undone too."""
    daemons = {host: site.daemon(host) for host in "ab"}

    def cycle(host):
        daemon, other = daemons[host], daemons["ab".replace(host, "")]
        calls, at, stalled = iter(range(99)), rng.randrange(12), []

        def before(name):
            if next(calls) == at:
                site.wait(LEASE)
                other.cycle()
                stalled.append(len(daemon.line.writes) + (name == "write"))

        daemon.line.before = before
        daemon.cycle()
        daemon.line.before = lambda name: None
        assert stalled in ([], [len(daemon.line.writes)])

    def outage(host):
        daemons[host].cut_off = True
        for each in rng.sample(list(daemons.values()), 2):
            each.cycle()
        site.wait(AFTER + 1)
        for each in rng.sample(list(daemons.values()), 2):
            rng.choice([each.cycle, each.watch])()
            each.watch()
        rng.choice([cycle, lambda _: None])(rng.choice("ab"))
        daemons[host].cut_off = False

    def restart(host):
        daemons[host].die()
        daemons[host] = site.daemon(host)

    for _ in range(steps):
        site.stage.ran(rng.choice(list(DOMAINS)), 99, rng.randrange(1, 20))
        site.wait(rng.choice([0, 5, 45]))
        rng.choice([cycle] * 3 + [outage, restart])(rng.choice("ab"))
        assert sum(daemon.keep().leads for daemon in daemons.values()) <= 1
    site.wait(LEASE)
    for daemon in daemons.values():
        daemon.keep().warden.leadership.resign()
    site.assert_releases_exactly()
    restore.resume(site.writer(), retake=False)
