"""The same behaviour on SQLite and on a real PostgreSQL."""

import itertools
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fairsteer.actuation.restore import release, rollback
from fairsteer.control.deviation import judge
from fairsteer.control.runs import AsOf
from fairsteer.errors import StoreError
from fairsteer.model.jobs import RESERVATION, Job, Size
from fairsteer.model.times import DAY, HOUR, Span
from fairsteer.policy.timeline import Timeline
from fairsteer.reports import clerk
from fairsteer.reports.books import Books
from fairsteer.reports.clerk import Clerk
from fairsteer.reports.records import RecordsInMemory
from fairsteer.store import bulk
from fairsteer.store.database import Database
from fairsteer.store.jobs import JobStore
from fairsteer.store.store import Store
from fairsteer.store.tables import metadata
from support import cli
from support.stage import START, Stage, decision, priority, steering, stored

HEADER = "job_id,user,account,submit,runtime,timelimit,gpus\n"
TRACE = HEADER + '1,u,"a\'; DROP TABLE jobs; --",2026-01-05T00:00Z,3600,7200,2\n'


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def url(request, tmp_path):
    return (
        f"sqlite:///{tmp_path}/s.db" if request.param == "sqlite" else request.getfixturevalue("postgres_url")
    )


@pytest.fixture
def database(url):
    opened = Database.open(url, create=True, durable=False)
    yield opened
    opened.close()


def rows(database, query):
    with database.reading() as connection:
        return [tuple(row) for row in connection.exec_driver_sql(query)]


def test_the_migrations_make_the_tables_that_the_code_uses(database):
    with database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


names = st.text(st.characters(exclude_categories=["Cc", "Cs"]), max_size=6) | st.sampled_from(
    ['"', "\\.", "\\N", "NULL", "a,b", "a\nb", "\ufeffa", " ", "%s", "?1"]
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


def test_import_makes_the_store_and_keeps_text_as_text(url, tmp_path):
    (tmp_path / "t.csv").write_text(TRACE)
    assert "no store is there yet" in cli.refusal("usage", "--store", url)
    assert [cli.data("import", tmp_path / "t.csv", "--store", url)["changed"] for _ in range(2)] == [1, 0]
    assert cli.data("usage", "--store", url)["rows"] == [
        {"name": "a'; drop table jobs; --", "jobs": 1, "hours": 2.0}
    ]


def with_a_bad_row(folder):
    good = "".join(f"{n},u,a,2026-01-05T00:00Z,60,60,1\n" for n in range(2, 70_000))
    (folder / "t.csv").write_text(f"{TRACE}{good}x,u,a,2026-01-05T00:00Z,long,60,1\n")
    return folder / "t.csv"


def test_a_strict_import_with_a_bad_row_stores_nothing(url, database, tmp_path):
    assert "line 70001" in cli.refusal("import", with_a_bad_row(tmp_path), "--store", url, "--strict")
    for table in ("jobs", "job_days", "clusters", "imports"):
        assert rows(database, f"SELECT count(*) FROM {table}") == [(0,)]


def test_a_rejected_row_is_kept_once_with_its_line(url, database, tmp_path):
    path = with_a_bad_row(tmp_path)
    assert [cli.data("import", path, "--store", url)["new"] for _ in range(2)] == [69_999, 0]
    (kept,) = cli.data("rejected", "--store", url)["rejected"]
    assert (kept["source"], kept["line"]) == (str(path), 70_001)
    assert kept["text"] == "x,u,a,2026-01-05T00:00Z,long,60,1"
    assert "runtime" in kept["problem"] and "'long'" in kept["problem"]


@pytest.mark.parametrize("seed", range(3))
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
    with database.transaction() as connection:
        connection.exec_driver_sql("DROP TABLE alembic_version")
    assert "another program's tables" in cli.refusal("usage", "--store", url)


@pytest.mark.postgres
def test_a_wrong_password_fails_without_showing_it(postgres_url):
    user, _, rest = postgres_url.rpartition("@")
    result = cli.run("usage", "--store", f"{user.rpartition(':')[0]}:hunter2@{rest}")
    assert (result.code, "hunter2" in result.err) == (1, False)
    assert "password authentication failed" in result.err


def test_a_file_that_is_no_database_is_left_alone(tmp_path):
    (tmp_path / "t.csv").write_text(TRACE)
    result = cli.run("import", tmp_path / "t.csv", "--store", tmp_path / "t.csv")
    assert (result.code, (tmp_path / "t.csv").read_text()) == (1, TRACE)
    assert "not a database" in result.err


DUMP = {
    "Cluster": "heron",
    "JobIDRaw": "10{n}",
    "JobID": "7_{n}",
    "Account": "a",
    "Submit": "2026-03-02T08:00:00",
    "Start": "2026-03-02T08:00:00",
    "End": "2026-03-02T09:0{n}:00",
    "AllocTRES": "gres/gpu=1",
}


def dump(path, without="", tasks=range(8)):
    cells = {name: cell for name, cell in DUMP.items() if name != without}
    path.write_text(
        "|".join(cells) + "\n" + "".join("|".join(cells.values()).format(n=n) + "\n" for n in tasks)
    )
    return path


@pytest.mark.parametrize(
    ("first", "second", "options", "fix"),
    [
        ("", "Cluster", (), "--cluster heron"),
        ("Cluster", "", (), "new store"),
        ("", "JobIDRaw", (), "JobIDRaw"),
        ("JobIDRaw", "", (), "JobIDRaw"),
        ("", "", ("--timezone", "Asia/Kolkata"), "--timezone"),
    ],
)
def test_jobs_that_would_count_twice_are_refused(url, tmp_path, first, second, options, fix):
    cli.text("import", dump(tmp_path / "one", first), "--store", url)
    again = ("import", dump(tmp_path / "two", second), "--store", url, *options)
    assert fix in cli.refusal(*again)
    assert cli.data("usage", "--store", url)["jobs"] == 8
    assert cli.data(*again, "--force")["new"] == 8


def test_dumps_that_merely_overlap_are_not_refused(url, tmp_path):
    cli.text("import", dump(tmp_path / "one", "Cluster", range(6)), "--store", url, "--cluster", "heron")
    assert cli.data("import", dump(tmp_path / "two"), "--store", url)["new"] == 2
