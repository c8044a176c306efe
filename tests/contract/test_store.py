"""The same behaviour on SQLite and on a real PostgreSQL."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fairsteer.actuation.restore import release, rollback
from fairsteer.errors import StoreError
from fairsteer.model.jobs import Job, Size
from fairsteer.model.times import DAY, Span
from fairsteer.reports.records import RecordsInMemory
from fairsteer.store import bulk
from fairsteer.store.database import Database
from fairsteer.store.jobs import JobStore
from fairsteer.store.store import Store
from fairsteer.store.tables import metadata
from support import cli
from support.stage import START, Stage, decision, priority, steering, stored
from support.stores import rows


def test_the_migrations_make_the_tables_that_the_code_uses(database):
    with database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


names = st.text(st.characters(exclude_categories=["Cc", "Cs"]), max_size=6) | st.sampled_from(
    ['"', "\\.", "\\N", "NULL", "a,b", "a|b", "a\rb", "a\nb", "\ufeffa", " ", "%s", "?1"]
)


moments = st.none() | st.integers(START, START + 50)


sightings = st.builds(
    lambda **fields: Job("", **fields),
    job_id=st.sampled_from("123"),
    submit=st.sampled_from([START, START + 1]),
    account=names,
    user=names,
    blocked=st.booleans(),
    start=moments,
    end=moments,
    elapsed=st.floats(0, 1e7),
    timelimit=st.none() | st.floats(1, 1e7),
    size=st.builds(
        lambda **fields: Size(**fields), gpus=st.floats(0, 1e4), gpu_types=st.sampled_from(["", "a100=1"])
    ),
)


clusters = map(str, itertools.count())


@settings(max_examples=60, suppress_health_check=list(HealthCheck))
@given(st.lists(sightings, max_size=12))
def test_importing_twice_changes_nothing_and_agrees_with_reading_the_file(database, jobs):
    store = JobStore(database, next(clusters))
    jobs = [job._replace(cluster=store.cluster) for job in jobs]
    expected = {job.key: job for job in RecordsInMemory(store.cluster, jobs).jobs}

    assert store.save(jobs) == len(expected)
    assert store.save(jobs) == 0
    assert {job.key: job for job in stored(store)} == expected


@settings(max_examples=60, suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(st.lists(sightings, max_size=5), st.booleans(), st.booleans()), max_size=5))
def test_what_is_held_in_memory_and_counted_by_day_follows_every_save(database, saves):
    store = JobStore(database, next(clusters))
    for jobs, fresh, by_another in saves:
        store.recent(START + 25)
        (JobStore(database, store.cluster) if by_another else store).save(jobs, fresh=fresh)
        truth = RecordsInMemory(store.cluster, stored(JobStore(database, store.cluster)))
        recent = sorted(store.recent(START + 25), key=lambda job: job.key)
        assert recent == truth.jobs.overlapping(Span(START + 25, 2**40))
        assert store.activity() == truth.activity()


def test_many_records_come_back_as_they_went_in_and_only_changed_ones_count(database, monkeypatch):
    monkeypatch.setattr(bulk, "PIECE", 100)
    monkeypatch.setattr(bulk, "_COPY_BYTES", 10_000)
    store = JobStore(database, "c")
    jobs = [
        Job("c", f"{n:04}", START + n, f"a{n % 7}", start=START + n if n % 3 else None, elapsed=n / 7)
        for n in range(1234)
    ]
    assert (store.save(jobs[:700]), store.save(jobs), stored(store)) == (700, 534, jobs)
    jobs[::5] = [job._replace(end=START + 2000) for job in jobs[::5]]
    assert (store.save(jobs), stored(store)) == (247, jobs)
    assert len(list(store.overlapping(Span(0, 2**40)))) > 10


def test_an_older_dump_does_not_reopen_a_job_but_a_poll_does(database):
    store, running = JobStore(database, "c"), Job("c", "1", START, "a", start=START, elapsed=5)
    ended = running._replace(end=START + 9, elapsed=9)
    store.save([ended])
    assert (store.save([running]), stored(store)) == (0, [ended])
    assert (store.save([running], fresh=True), stored(store)) == (1, [running])


def test_cycles_policies_windows_and_the_journal_are_kept(database, url):
    stage, store = Stage(), Store(database, "c")
    for name in ("ai", "mat", "bio"):
        stage.ran(name, 10, hours=10)
        stage.waits(name)
    daemon = steering(stage, store)
    daemon.cycle()
    stage.now += 7 * DAY
    stage.ran("ai", 5)
    later = steering(stage, store, policy=decision({"all": {"share": 1, "accounts": ["*"]}}))
    later.cycle()

    first = "SELECT domain, round(100 * deviation) FROM deviations WHERE cycle_id = 1 ORDER BY domain"
    assert rows(database, first) == [("ai", -27), ("bio", 23), ("mat", 3)]
    assert rows(database, "SELECT domain, delivered_hours FROM latest_shares") == [("all", 5)]
    assert rows(database, "SELECT sum(hours) FROM usage_windows") == [(305,)]
    periods = cli.data("report", "--store", url)["periods"]
    assert [[domain["name"] for domain in period["domains"]] for period in periods] == [
        ["ai", "mat", "bio"],
        ["all"],
    ]
    rollback(later.writer, None, None)
    assert stage.values[priority("bio")] == 333
    release(later.writer)
    assert stage.values[priority("bio")] is None


def test_one_writer_at_a_time(database, url):
    other = Database.open(url)
    with (
        database.exclusive("c"),
        pytest.raises(StoreError, match="another fairsteer"),
        other.exclusive("c", 0.2),
    ):
        pytest.fail("both held the lock")
    with other.exclusive("c", 5):
        other.close()


def make_at_once(url, programs=3):
    with ThreadPoolExecutor(programs) as pool:
        return list(pool.map(lambda _: Database.open(url, create=True), range(programs)))


def test_two_programs_can_make_the_store_at_once(url):
    versions = [rows(database, "SELECT count(*) FROM alembic_version") for database in make_at_once(url)]
    assert versions == [[(1,)]] * 3


def test_racing_programs_all_get_a_sqlite_store_that_readers_do_not_block(tmp_path):
    for attempt in range(25):
        for database in make_at_once(f"sqlite:///{tmp_path}/{attempt}.db", 6):
            assert rows(database, "PRAGMA journal_mode") == [("wal",)]
            database.close()


def test_a_newer_store_and_a_foreign_database_are_refused(database, url):
    with database.transaction() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    assert "newer than this fairsteer" in cli.run("usage", "--store", url).err
    with database.engine.begin() as connection:
        connection.exec_driver_sql("DROP TABLE alembic_version")
    assert "another program's tables" in cli.refusal("usage", "--store", url)


@pytest.mark.postgres
def test_a_wrong_password_fails_without_showing_it(postgres_url):
    user, _, rest = postgres_url.rpartition("@")
    result = cli.run("usage", "--store", f"{user.rpartition(':')[0]}:hunter2@{rest}")
    assert (result.code, "hunter2" in result.err) == (1, False)
    assert "password authentication failed" in result.err
