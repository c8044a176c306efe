"""Writing stays safe when the scheduler, the data or fairsteer itself fails."""

from dataclasses import replace
from unittest import mock

import pytest

from fairsteer.actuation import restore, writer
from fairsteer.errors import InputError, SchedulerError, StoreError
from fairsteer.model.findings import Finding, Level
from fairsteer.model.knobs import Field, Kind, Knob
from fairsteer.model.times import HOUR
from fairsteer.store.journal import Journal
from support.stage import DOMAINS, Stage, cap, decision, priority, steering

AT_ONCE = {"max_step": "100%"}


class Killed(BaseException):
    pass


def statuses(store):
    return [entry.status for entry in store.journal.entries(action="steer")]


def test_shadow_mode_records_the_plan_and_writes_nothing(contended, store):
    cycle, _ = steering(contended, store, mode="shadow").cycle()
    assert (cycle.outcome, contended.writes, store.journal.entries()) == ("planned", [], [])
    with store.database.reading() as connection:
        assert connection.exec_driver_sql("SELECT count(*) FROM plan_changes").scalar() == 3


def test_a_preview_records_nothing(contended, store):
    assert steering(contended, store).preview().plan.changes
    assert (store.cycles.last(), store.policies.decisions(), contended.writes) == (None, [], [])


def test_the_intent_and_the_original_are_stored_before_the_write(contended, store):
    contended.values[priority("ai")] = 7
    seen, write = [], contended.write

    def watched(knobs, value):
        seen.append(
            (store.journal.open_entries()[-1].change.new, store.journal.holdings()[knobs[0]].original)
        )
        write(knobs, value)

    contended.write = watched
    steering(contended, store, guards=AT_ONCE).cycle()
    assert seen == [(1000, 7), (667, None), (333, None)]


@pytest.fixture(autouse=True)
def unhurried(monkeypatch):
    """The steps of a write must not depend on how busy the machine is."""
    monkeypatch.setattr(writer, "_ROUND", 3600)


@pytest.mark.parametrize("then", ["cycle", "release"])
@pytest.mark.parametrize("after", [False, True])
@pytest.mark.parametrize("step", range(22))
def test_a_crash_at_any_step_loses_no_original(contended, store, monkeypatch, step, after, then):
    contended.values[priority("mat")] = 7
    before, countdown = dict(contended.values), iter(range(step, -99, -1))

    def dying(function):
        def call(*args, **kwargs):
            now = next(countdown) == 0
            result = None if now and not after else function(*args, **kwargs)
            if now:
                raise Killed
            return result

        return call

    with monkeypatch.context() as patch, pytest.raises(Killed):
        for owner, name in [(contended, "read"), (contended, "write"), (Journal, "record")]:
            patch.setattr(owner, name, dying(getattr(owner, name)))
        for _ in range(2):
            steering(contended, store).cycle()

    daemon = steering(contended, store)
    if then == "cycle":
        assert all(daemon.cycle()[0].healthy for _ in range(2))
        assert [contended.values[priority(name)] for name in DOMAINS] == [1000, 667, 333]
    assert restore.release(daemon.writer).complete
    assert contended.values == before
    assert (store.journal.holdings(), store.journal.open_entries()) == ({}, [])
    applied = [(entry.change.knob, entry.change.new) for entry in store.journal.entries(status="applied")]
    assert applied == contended.writes


def test_the_reads_of_a_cycle_do_not_grow_with_what_it_writes(store):
    names = [f"d{n}" for n in range(40)]
    stage = Stage(names=names)
    for name in names:
        stage.waits(name)
    reads, read = [], stage.read
    stage.read = lambda knobs: reads.append(knobs) or read(knobs)
    policy = decision({name: {"share": 1, "accounts": [name]} for name in names})
    cycle, _ = steering(stage, store, policy=policy, guards=AT_ONCE).cycle()
    assert (cycle.outcome, len(stage.writes), len(reads)) == ("applied", 40, 3)


def test_when_writing_is_slow_a_hand_edit_made_meanwhile_is_seen(contended, store):
    write = contended.write

    def edited_meanwhile(knobs, value):
        write(knobs, value)
        if len(contended.writes) == 2:
            contended.values[priority("bio")] = 5

    contended.write = edited_meanwhile
    with mock.patch.object(writer, "_ROUND", 0):
        _, written = steering(contended, store, guards=AT_ONCE).cycle()
    assert [entry.status for entry in written.entries] == ["applied", "applied", "skipped"]
    assert contended.values[priority("bio")] == 5


def test_a_hand_edit_made_while_the_store_keeps_a_write_waiting_is_seen(contended, store, monkeypatch):
    record = Journal.record

    def slow(journal, new=(), *args, **kwargs):
        if new and new[0].change.knob == priority("ai"):
            contended.values[priority("ai")] = 5
            monkeypatch.setattr(writer, "_ROUND", 0)
        return record(journal, new, *args, **kwargs)

    monkeypatch.setattr(Journal, "record", slow)
    steering(contended, store, guards=AT_ONCE).cycle()
    assert [entry.status for entry in store.journal.entries()] == ["skipped", "applied", "applied"]
    assert (contended.values[priority("ai")], priority("ai") in store.journal.holdings()) == (5, False)


def test_a_write_that_claims_success_but_does_not_take_is_a_failure(contended, store):
    contended.write = lambda knobs, value: None
    daemon = steering(contended, store, guards=AT_ONCE)
    cycle, _ = daemon.cycle()
    assert (cycle.outcome, statuses(store)) == ("failed", ["unconfirmed"])
    assert "it reads back as unset" in cycle.verdict
    daemon.cycle()
    assert statuses(store) == ["failed", "unconfirmed"]


def test_a_write_that_times_out_and_lands_later_is_still_undone(contended, store):
    before = dict(contended.values)

    def hangs(knobs, value):
        raise SchedulerError("no answer")

    contended.write = hangs
    daemon = steering(contended, store, guards=AT_ONCE)
    daemon.cycle()
    del contended.write
    contended.values[priority("ai")] = 1000

    assert restore.release(daemon.writer).complete
    assert (contended.values, statuses(store)) == (before, ["applied"])


def test_an_edit_between_planning_and_writing_is_not_overwritten(contended, store):
    def edits(snapshot, reach):
        contended.values[priority("mat")] = 5
        return []

    contended.inspect = edits
    steering(contended, store, guards=AT_ONCE).cycle()
    assert (contended.values[priority("mat")], statuses(store)) == (5, ["applied", "skipped", "applied"])


def test_nothing_is_written_when_the_intent_cannot_be_stored(contended, store, monkeypatch):
    def full(self, connection, entries):
        raise StoreError("disk full")

    monkeypatch.setattr(Journal, "_add", full)
    cycle, _ = steering(contended, store).cycle()
    assert (cycle.verdict, contended.writes, store.journal.holdings()) == ("failed: disk full", [], {})


def lagging(stage):
    stage.backlog = 501


def all_down(stage):
    stage.nodes = [node._replace(up=False) for node in stage.nodes]


def hidden_jobs(stage):
    stage.now += HOUR
    stage.records.clear()


def slow(stage):
    def inspect(snapshot, reach):
        stage.now += HOUR
        return []

    stage.inspect = inspect


def clock_behind(stage):
    stage.now -= HOUR


def clock_ahead(stage):
    seen = replace(stage.snapshot(), clock_ahead=2 * HOUR - 1)
    stage.snapshot, stage.now = lambda: seen, stage.now + seen.clock_ahead


def doubled(stage):
    for _ in range(3):
        stage.runs("ai", 99, since=600)


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (lagging, "501 records have not reached accounting"),
        (all_down, "no node in scope is up"),
        (hidden_jobs, "accounting lacks 3 of 3 running jobs"),
        (slow, "the view of the cluster is 1h old"),
        (clock_behind, "clock is behind"),
        (clock_ahead, "this machine's clock is 2h ahead of Slurm's;"),
        (doubled, "of 100 that exist"),
    ],
)
def test_nothing_is_written_on_stale_or_implausible_data(contended, store, fault, said):
    fault(contended)
    cycle, _ = steering(contended, store, ["account_priority", "job_site_factor"]).cycle()
    assert (cycle.outcome, contended.writes) == ("withheld", [])
    assert said in cycle.verdict


def test_a_pause_takes_hold_between_two_writes(contended, store):
    daemon, write = steering(contended, store, guards=AT_ONCE), contended.write

    def then_pause(knobs, value):
        write(knobs, value)
        store.journal.set_paused("now", daemon.writer.entry("pause", "noted"))

    contended.write = then_pause
    daemon.cycle()
    assert len(contended.writes) == 1


@pytest.mark.parametrize("how", ["removed", "barred"])
def test_a_lever_that_is_no_longer_usable_hands_its_values_back(contended, store, how):
    before = dict(contended.values)
    steering(contended, store).cycle()
    if how == "barred":
        contended.findings = [Finding(Level.HARM, "preemption", "it could kill", lever="account_priority")]
    steering(contended, store, [] if how == "removed" else ["account_priority"]).cycle()
    assert (contended.values, store.journal.holdings()) == (before, {})


def test_a_hand_edit_is_kept_until_it_is_retaken_and_then_is_the_original(contended, store):
    daemon = steering(contended, store, guards=AT_ONCE)
    daemon.cycle()
    contended.values[priority("ai")] = None
    daemon.cycle()
    contended.values[priority("ai")] = 5
    daemon.cycle()
    assert contended.values[priority("ai")] == 5

    assert restore.resume(daemon.writer, retake=True) == [priority("ai")]
    daemon.cycle()
    assert contended.values[priority("ai")] == 1000
    restore.release(daemon.writer)
    assert contended.values[priority("ai")] == 5


def test_partitions_that_all_go_back_at_once_are_set_again(contended, store):
    knobs = [Knob(Kind.PARTITION, name, Field.PRIORITY) for name in DOMAINS]
    levers = {"partition_priority": {"partitions": {name: name for name in DOMAINS}}}
    daemon = steering(contended, store, levers, guards=AT_ONCE)
    daemon.cycle()
    contended.values |= dict.fromkeys(knobs, 1)
    daemon.cycle()
    assert [contended.values[knob] for knob in knobs] == [1000, 667, 333]


def test_an_account_that_is_missing_for_a_while_keeps_its_original(contended, store):
    contended.values[priority("ai")] = 7
    daemon = steering(contended, store, guards=AT_ONCE)
    daemon.cycle()
    del contended.values[priority("ai")]
    daemon.cycle()
    contended.values[priority("ai")] = 1000
    restore.release(daemon.writer)
    assert contended.values[priority("ai")] == 7


def test_rollback_undoes_one_change_only_while_it_is_the_latest(contended, store):
    daemon = steering(contended, store)
    first = daemon.cycle()[1].entries[0]
    second = daemon.cycle()[1].entries[0]
    assert first.change.knob == second.change.knob == priority("ai")

    assert "undo the later change first" in restore.rollback(daemon.writer, first.id, None).left[0]
    restore.rollback(daemon.writer, second.id, None, dry_run=True)
    assert contended.values[priority("ai")] == 1000
    for entry in (second, first):
        restore.rollback(daemon.writer, entry.id, None)
    assert [contended.values[priority(name)] for name in DOMAINS] == [None, 667, 333]
    with pytest.raises(InputError, match="no change 999 has been applied"):
        restore.rollback(daemon.writer, 999, None)


@pytest.mark.parametrize("hidden", [("accounts", "jobs"), ()])
def test_a_partial_view_costs_no_original_and_no_history(contended, store, hidden):
    before, daemon = (
        dict(contended.values),
        steering(contended, store, ["account_priority", "job_site_factor"]),
    )
    daemon.cycle()
    marks, whole = store.jobs.marks(), dict(vars(contended))
    vars(contended).update(
        hidden=hidden, accounts={}, values={}, queue=[], records={}, now=contended.now + HOUR
    )

    assert daemon.cycle()[0].outcome == "failed"
    assert store.jobs.marks() == marks
    with pytest.raises(SchedulerError, match="so nothing was done"):
        restore.release(daemon.writer, force=True)

    vars(contended).update(whole)
    restore.release(daemon.writer)
    assert contended.values == before


def test_release_remembers_a_missing_account_unless_forced(contended, store):
    daemon = steering(contended, store)
    daemon.cycle()
    del contended.values[priority("ai")]
    assert "no longer exists" in restore.release(daemon.writer).left[0]
    assert list(store.journal.holdings()) == [priority("ai")]
    restore.release(daemon.writer, force=True)
    assert store.journal.holdings() == {}


def test_a_write_that_lands_after_it_was_given_up_is_still_undone(contended, store):
    before, daemon = dict(contended.values), steering(contended, store, guards=AT_ONCE)
    contended.write = lambda knobs, value: None
    daemon.cycle()
    del contended.write
    restore.release(daemon.writer)
    assert (statuses(store), store.journal.holdings()) == (["failed"], {})
    contended.values[priority("ai")] = 1000

    restore.release(daemon.writer)
    assert (contended.values, statuses(store)) == (before, ["applied"])


def refusing(stage, account):
    write = stage.write
    stage.write = lambda knobs, value: write([knob for knob in knobs if knob.name != account], value)


def test_a_restore_that_failed_and_then_worked_is_not_taken_for_a_late_write(contended, store):
    contended.values |= {priority(name): value for value, name in enumerate(DOMAINS)}
    before, daemon = dict(contended.values), steering(contended, store)
    daemon.cycle()
    refusing(contended, "ai")
    assert not restore.release(daemon.writer).complete
    assert [contended.values[priority(name)] for name in DOMAINS] == [500, 1, 2]
    del contended.write
    for _ in range(3):
        assert restore.release(daemon.writer).complete
        assert (contended.values, store.journal.holdings()) == (before, {})


def test_rollback_finishes_a_cycle_before_it_goes_further_back(contended, store):
    daemon = steering(contended, store)
    daemon.cycle()
    after_one = dict(contended.values)
    daemon.cycle()
    refusing(contended, "mat")
    assert not restore.rollback(daemon.writer, None, None).complete
    del contended.write
    assert restore.rollback(daemon.writer, None, None).complete
    assert contended.values == after_one


def test_rollback_passes_over_a_cycle_whose_jobs_have_gone_and_stops_at_a_release(contended, store):
    before, daemon = dict(contended.values), steering(contended, store, ["job_site_factor"], guards=AT_ONCE)
    daemon.cycle()
    late = contended.waits("ai")
    daemon.cycle()
    contended.leaves(late, end=contended.now)
    restore.rollback(daemon.writer, None, None)
    assert contended.values == before

    restore.resume(daemon.writer, retake=False)
    daemon.cycle()
    restore.release(daemon.writer)
    with pytest.raises(InputError, match="no change left"):
        restore.rollback(daemon.writer, None, None)


def test_a_cap_that_stays_while_nothing_is_written_is_named(contended, store):
    steering(contended, store, ["gpu_caps"], guards=AT_ONCE).cycle()
    cycle, _ = steering(contended, store, ["gpu_caps"], mode="shadow").cycle()
    assert f"GPU caps stay in force (bio at {contended.values[cap('bio')]})" in cycle.verdict
