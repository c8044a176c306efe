"""Backing up, restoring and upgrading, within each kind of store and between the two."""

import gzip
import hashlib
import math
import shutil
import signal
from contextlib import closing
from dataclasses import replace

import pytest
from sqlalchemy import JSON, insert

from fairsteer.actuation.mirror import Mirror
from fairsteer.actuation.restore import release, resume
from fairsteer.actuation.writer import Writer
from fairsteer.errors import InputError
from fairsteer.model.plan import Change
from fairsteer.model.times import DAY
from fairsteer.store import backup, schema, volumes
from fairsteer.store.database import Database
from fairsteer.store.store import Store
from fairsteer.store.upkeep import AsFound
from support import cli
from support.history import contents, steered
from support.stage import START, priority, steering
from support.stores import rows, settled

CHANGED_BY_RESTORING = (*backup.LEFT_OUT, "clusters", "journal", "leases")
AWKWARD = {str: 'a\t\\N "é"\n😀', int: 1, float: 0.1 + 0.2, bool: True, bytes: bytes(range(256))}


def of_format(url, version):
    """A store that the migrations built, with a row in each table."""
    database = AsFound.open(url, create=True, durable=False)
    with database.migrating() as connection:
        schema.migrate(connection, version)
        for table in schema.tables_of(connection):
            if table.name not in ("jobs", "job_days", "volumes"):
                connection.execute(insert(table), {column.name: sample(column) for column in table.c})
    return closing(database)


def sample(column):
    if column.name in ("cap", "cluster"):
        return {"cap": math.inf, "cluster": "c"}[column.name]
    return {"z": [1.5, None], "a": "é"} if isinstance(column.type, JSON) else AWKWARD[column.type.python_type]


def assert_keeps(before, database):
    after = contents(database)
    for name, old in before.items():
        assert repr(
            [{key: row[key] for key in old[0]} for row in after[name]] if old else after[name]
        ) == repr(old)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A small backup."""
    folder = tmp_path_factory.mktemp("saved")
    with of_format(str(folder / "s.db"), "head") as database:
        Store(database, "c").jobs.save(map(settled, range(50)))
        backup.back_up(database, folder / "b.gz", START)
    return folder / "b.gz"


@pytest.mark.parametrize("version", schema.versions()[:-1])
def test_a_store_of_every_earlier_format_is_upgraded_with_its_rows(url, version):
    with of_format(url, version) as database:
        before = contents(database)
        assert cli.data("store", "upgrade", "--store", url)["from"] == version
        assert database.format() == schema.versions()[-1]
        assert_keeps(before, database)


def test_an_old_store_is_backed_up_as_it_is_and_the_backup_is_upgraded(url, tmp_path):
    old, file = str(tmp_path / "old.db"), tmp_path / "b.gz"
    with of_format(old, "0001") as database:
        before = contents(database, *CHANGED_BY_RESTORING)
        assert "store upgrade` brings it to" in cli.text("store", "info", "--store", old)
        assert not cli.data("store", "upgrade", "--store", old, "--dry-run")["upgraded"]
        cli.text("store", "backup", file, "--store", old)
        assert database.format() == "0001"
    with closing(Database.open(url, create=True)) as database:
        assert cli.data("store", "restore", file, "--store", url)["format"] == "0001"
        assert database.format() == schema.versions()[-1]
        assert_keeps(before, database)
        assert rows(database, "SELECT count(*) FROM latest_shares") == [(1,)]


def test_an_upgrade_that_fails_leaves_the_store_as_it_was(url):
    with of_format(url, "0001") as database:
        with database.transaction() as connection:
            connection.exec_driver_sql("CREATE INDEX journal_by_lever ON journal (lever)")
        before = contents(database)
        result = cli.run("store", "upgrade", "--store", url)
        assert result.code == 1 and "journal_by_lever" in result.err
        assert (database.format(), contents(database)) == ("0001", before)


@pytest.mark.postgres
def test_a_site_moves_to_postgresql_and_back(postgres_url, saved, tmp_path):
    back, file = str(tmp_path / "back.db"), tmp_path / "pg.gz"
    cli.text("store", "restore", saved, "--store", postgres_url)
    cli.text("store", "backup", file, "--store", postgres_url)
    cli.text("store", "restore", file, "--store", back)
    with closing(Database.open(str(saved.with_name("s.db")))) as source:
        before = contents(source, *CHANGED_BY_RESTORING)
    for url in (postgres_url, back):
        with closing(Database.open(url)) as database, database.transaction() as connection:
            assert_keeps(before, database)
            assert sum(spine.records for spine in volumes.spines(connection, "c")) == 50
            for table in (
                table for table in schema.tables_of(connection) if table.autoincrement_column is not None
            ):
                row = {column.name: sample(column) for column in table.c if column.name != "id"}
                assert connection.scalar(insert(table).returning(table.c.id), row) > 1


def test_a_backup_is_of_one_moment(database, tmp_path, monkeypatch):
    store, read = Store(database, "c"), backup._read
    numbers = iter(range(1, 99))
    store.jobs.save([settled(0)])

    def read_while_another_writes(connection, table):
        if table.name in ("job_days", "jobs"):
            store.jobs.save([settled(next(numbers))])
        return read(connection, table)

    monkeypatch.setattr(backup, "_read", read_while_another_writes)
    assert backup.back_up(database, tmp_path / "b.gz", START).rows["jobs"] == 1
    assert rows(database, "SELECT count(*) FROM jobs") == [(3,)]


def test_a_backup_that_fails_leaves_the_earlier_one(saved, tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    file, store = shutil.copy(saved, tmp_path / "b.gz"), saved.with_name("s.db")
    assert "is not a backup, so it is not replaced" in cli.refusal("store", "backup", store, "--store", store)
    monkeypatch.setattr(backup, "_read", full_disk)
    assert "No space left" in cli.refusal("store", "backup", file, "--store", store)
    assert (list(tmp_path.iterdir()), file.read_bytes()) == ([file], saved.read_bytes())


def test_a_backup_never_takes_the_place_of_a_file_that_the_store_uses(saved):
    store = saved.with_name("s.db")
    for ending in ("-wal", "-shm", "-journal", ".d511c529.lock"):
        assert "the store's own files" in cli.refusal("store", "backup", f"{store}{ending}", "--store", store)


def test_a_backup_that_is_told_to_stop_leaves_no_file(saved, tmp_path, monkeypatch):
    monkeypatch.setattr(backup, "_read", lambda *_: signal.raise_signal(signal.SIGTERM))
    before = signal.signal(signal.SIGTERM, signal.SIG_IGN)
    try:
        result = cli.run("store", "backup", tmp_path / "b.gz", "--store", saved.with_name("s.db"))
    finally:
        signal.signal(signal.SIGTERM, before)
    assert (result.code, list(tmp_path.iterdir())) == (130, [])


def test_an_unset_shell_variable_does_not_name_the_default_store(saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for command in (("store", "restore", saved), ("store", "prune"), ("release",)):
        assert "leave --store out" in cli.refusal(*command, "--store", "")
    assert list(tmp_path.iterdir()) == []


def edited(content, old, new, sealed=True):
    *lines, seal = gzip.decompress(content).splitlines(keepends=True)
    body = b"".join(lines).replace(old, new, 1)
    return gzip.compress(
        body + (b'{"sha256":"%s"}\n' % hashlib.sha256(body).hexdigest().encode() if sealed else seal)
    )


NEWEST = f'"{schema.versions()[-1]}"'.encode()
FAULTS = [
    (lambda good: b"", "not a backup"),
    (lambda good: b"SQLite format 3\0", "not a backup"),
    (lambda good: good[: len(good) // 2], "cut short"),
    (lambda good: good[:-1], "cut short"),
    (lambda good: gzip.compress(gzip.decompress(good).rpartition(b'{"sha256"')[0]), "cut short"),
    (lambda good: good[:-6] + bytes([good[-6] ^ 1]) + good[-5:], "damaged"),
    (lambda good: good + good, "damaged"),
    (lambda good: edited(good, b"3600.0", b"7200.0", sealed=False), "checksum does not match"),
    (lambda good: edited(good, NEWEST, b'"9999"'), "format (9999) is newer"),
    (lambda good: edited(good, b'_backup":1', b'_backup":2'), "a newer fairsteer"),
    (lambda good: edited(good, b'"table":"jobs"', b'"table":"other"'), "do not fit"),
]


@pytest.mark.parametrize(("spoil", "said"), FAULTS)
def test_a_bad_backup_is_refused_and_no_store_is_made(saved, tmp_path, spoil, said):
    (tmp_path / "b.gz").write_bytes(spoil(saved.read_bytes()))
    assert said in cli.refusal("store", "restore", tmp_path / "b.gz", "--store", tmp_path / "new.db")
    assert not (tmp_path / "new.db").exists()


def test_a_restore_is_whole_or_nothing_and_never_into_a_store_in_use(url, saved, tmp_path):
    (tmp_path / "bad.gz").write_bytes(edited(saved.read_bytes(), b'["c","49"', b'["c","48"'))
    assert cli.run("store", "restore", tmp_path / "bad.gz", "--store", url).code == 1
    assert "no store is there yet" in cli.refusal("store", "info", "--store", url)
    assert cli.data("store", "restore", saved, "--store", url)["paused"] == ["c"]
    with closing(Database.open(url)) as database:
        paused = Store(database, "c").jobs.marks().paused
    assert paused.startswith("restored from") and paused.endswith(f"and before that: {AWKWARD[str]}")
    assert "not empty" in cli.refusal("store", "restore", saved, "--store", url)
    sizes = {table["name"]: table for table in cli.data("store", "info", "--store", url)["tables"]}
    assert sizes["jobs"]["rows"] == 50 and sizes["jobs"]["bytes"] > 0


def test_an_old_backup_does_not_make_fairsteers_later_values_the_sites(tmp_path):
    file, url = tmp_path / "b.gz", str(tmp_path / "new.db")
    with closing(Database.open(str(tmp_path / "lost.db"), create=True, durable=False)) as database:
        stage, _, loop = steered(database, [1])
        backup.back_up(database, file, stage.now)
        at_backup, stage.now = dict(stage.values), stage.now + DAY
        stage.ran("ai", 100, hours=20)
        loop.cycle()
    assert stage.values != at_backup
    assert "release --force" in cli.text("store", "restore", file, "--store", url)

    with closing(Database.open(url)) as database:
        loop, written = steering(stage, Store(database, "c")), len(stage.writes)
        assert (loop.cycle()[0].outcome, len(stage.writes)) == ("paused", written)
        for retake in (False, True):
            with pytest.raises(InputError, match="differs from the restored backup"):
                resume(loop.writer, retake)
        assert release(loop.writer, force=True).complete
        assert [stage.values[priority(name)] for name in ("ai", "mat", "bio")] == [None] * 3
        resume(loop.writer, retake=False)
        assert loop.cycle()[1].entries


def test_originals_that_the_backup_lacks_come_from_the_state_folder(tmp_path):
    file, url, mirror = tmp_path / "b.gz", str(tmp_path / "new.db"), Mirror(tmp_path / "state", "c", "0" * 8)
    with closing(Database.open(str(tmp_path / "lost.db"), create=True, durable=False)) as database:
        stage, store, _ = steered(database, [1], mode="shadow")
        backup.back_up(database, file, stage.now)
        before, writer = dict(stage.values), Writer(stage, store, lambda: stage.now, "test", mirror)
        with store.exclusive():
            change = Change(priority("ai"), None, 500, "account_priority", "ai", "")
            writer.write([change], stage.snapshot(), "steer", cycle=3)
    assert stage.values != before
    cli.text("store", "restore", file, "--store", url)
    with closing(Database.open(url)) as database:
        assert release(replace(writer, store=Store(database, "c"))).complete
    assert stage.values == before


COMMANDS = (
    "status|history|plan|apply|pause|resume|release|rollback|usage|report|rejected|explain ai|reports list"
)
COMMANDS += "|run --cycles 1|store info|store upgrade|store prune|store backup new.gz|store restore b.gz"


def test_a_newer_store_is_refused_by_every_command(saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(saved, "b.gz")
    (tmp_path / "fairsteer.yaml").write_text("{mode: enforce, store: s.db, clusters: {c: }}")
    (tmp_path / "policy.yaml").write_text("{period: week, domains: {ai: {share: 1, accounts: [ai]}}}")
    with of_format("s.db", "head") as database:
        with database.transaction() as connection:
            connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
        before = contents(database)
        for command in COMMANDS.split("|"):
            result = cli.run(*command.split())
            assert result.code and "is newer than this fairsteer" in " ".join(result.err.split()), command
        assert contents(database) == before


def test_a_running_daemon_stops_writing_once_another_has_upgraded_the_store(database):
    stage, _, loop = steered(database, [1])
    with database.transaction() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    before, written, stage.now = contents(database), len(stage.writes), stage.now + DAY
    stage.ran("ai", 100, hours=20)
    assert "is newer than this fairsteer" in loop.cycle()[0].verdict
    assert (contents(database), len(stage.writes)) == (before, written)
