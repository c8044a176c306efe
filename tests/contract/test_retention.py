"""What retention drops, and all that must not change when it does."""

import threading
from contextlib import closing
from datetime import UTC, datetime
from functools import partial

import pytest
import yaml

from fairsteer.actuation.restore import pause, release, resume, rollback
from fairsteer.control.reconcile import BY_HAND
from fairsteer.errors import InputError
from fairsteer.model.knobs import Field, Kind, Knob
from fairsteer.model.loans import LOANS
from fairsteer.model.plan import Change, Entry, Status
from fairsteer.model.times import DAY
from fairsteer.publish.making import Request, make_report
from fairsteer.publish.revisions import delivered
from fairsteer.reports.records import RecordsInMemory
from fairsteer.service import pruning_daily, retention
from fairsteer.service.retention import Pruner
from fairsteer.service.sources import Sources
from fairsteer.settings.config import Config
from fairsteer.settings.retention import parse_age
from fairsteer.store import outbox, pruning, volumes
from fairsteer.store.database import Database
from fairsteer.store.reports import Kept, Marks, Parcel, ReportStore
from fairsteer.store.store import Store
from fairsteer.store.totals import Totals
from support import cli
from support.history import contents, steered
from support.stage import START, Stage, decision, priority, stored
from support.stores import rows

DAYS = (1, 16, 60)
WEEK = 7 * DAY


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(pruning, "BATCH", 10)
    monkeypatch.setattr(pruning, "JOB_BATCH", 2)
    monkeypatch.setattr(retention, "REST", 0)


@pytest.fixture
def lite(tmp_path):
    with closing(Database.open(str(tmp_path / "s.db"), create=True, durable=False)) as database:
        yield database


def configuration(cluster=None, **ages):
    return Config.model_validate({"clusters": {"c": cluster}, "retention": ages})


def prune(database, now, cluster=None, **ages):
    """By kind: how many went, and what held the rest back. A dry run must have said the same."""
    done = {}
    for cut in Pruner(configuration(cluster, **ages), database, now).cuts():
        foretold = cut.surplus.count()
        done[cut.what] = (sum(cut.surplus.drop()), cut.limit.why)
        assert (done[cut.what][0], cut.surplus.count()) == (foretold, 0)
    return done


def report(url, first=None, last=None):
    start, end = (
        None if day is None else datetime.fromtimestamp(START + day * DAY, UTC) for day in (first, last)
    )
    with closing(Sources(store_url=url)) as sources:
        return make_report(sources, Request(start, end, replay=False))


def test_by_default_only_detail_goes_and_no_report_or_counter_changes(database, url):
    stage, store, _ = steered(database, DAYS)
    untouched = ("cycles", "cycle_domains", "plan_changes", "clusters")
    before = report(url, 0, 7), Totals().read(store, stage.now), contents(database, *untouched)

    assert prune(database, stage.now)["cycle_detail"] == (6, "")

    assert (report(url, 0, 7), Totals().read(store, stage.now), contents(database, *untouched)) == before
    assert rows(database, "SELECT DISTINCT cycle_id FROM cycle_domains ORDER BY 1") == [
        (3,),
        (6,),
        (7,),
        (8,),
        (9,),
    ]
    assert rows(database, "SELECT min(cycle_id) FROM plan_changes") == [(7,)]
    assert len(store.cycles.newest(99)) == 9


def test_the_shortest_ages_keep_what_steering_and_undoing_need(database, url):
    stage, store, loop = steered(database, DAYS)
    pause(loop.writer, "a note")
    resume(loop.writer, retake=False)
    knob = Knob(Kind.JOB, "1", Field.SITE_FACTOR)
    unsettled = store.journal.record(
        [
            Entry(0, START, None, "notice", "test", Status.OPEN, Change(knob, 1, 2, LOANS, "ai", ""), ""),
            Entry(0, START, None, "steer", "test", Status.INTENDED, Change(knob, 1, 2, "x", "ai", ""), ""),
            Entry(0, START, None, BY_HAND, "test", Status.NOTED, Change(knob, 1, 2, "x", "ai", ""), ""),
            Entry(0, START, None, "pause", "test", Status.NOTED, None, "old"),
        ]
    )
    stage.now += 2 * WEEK
    store.jobs.save([stage.ran("ai", 1)])
    totals, held = Totals(), store.journal.holdings()
    counts = totals.read(store, stage.now)

    done = prune(database, stage.now, **dict.fromkeys(("cycles", "journal", "usage_windows"), "1d"))

    assert done["cycles"] == (8, "the open period")
    assert done["journal"][0] > 0 and done["usage_windows"][0] > 0
    assert totals.read(store, stage.now) == Totals().read(store, stage.now) == counts
    assert set(unsettled) <= set(store.journal.entries()) and store.journal.holdings() == held
    assert len(store.cycles.positions(store.cycles.last())) == 3
    assert sum("were dropped under `retention." in said for said in report(url, 0, 7).warnings) == 2
    assert rollback(loop.writer, None, None).changes
    assert release(loop.writer).complete
    assert {knob: value for knob, value in stage.values.items() if knob.kind != Kind.JOB} == Stage().values


def test_jobs_go_a_period_at_a_time_and_are_not_fetched_again(database, url):
    stage, store, loop = steered(database, (1, 2, 30, 60))
    everything, kept = stored(store.jobs), report(url, 28, 35)

    assert prune(database, stage.now, jobs="30d")["jobs"] == (6, "")

    left = stored(store.jobs)
    assert left == [job for job in everything if (job.end or stage.now) > START + 21 * DAY]
    assert store.jobs.activity() == RecordsInMemory("c", left).activity()
    with database.reading() as connection:
        spines = volumes.spines(connection, "c")
        assert sum(len(volumes.records_of(connection, "c", spine)) for spine in spines) == 6
    assert report(url, 28, 35).periods == kept.periods
    with pytest.raises(
        InputError, match=r"jobs from before 2026-02-02 \(UTC\) were dropped under `retention.jobs`"
    ):
        report(url, 0, 7)
    across = report(url, 0, 35)
    assert across.periods == kept.periods and "so the report begins there" in across.warnings[0]
    assert "hours before then are missing" in cli.data("usage", "--store", url)["warnings"][0]

    stage.now += DAY
    assert loop.cycle()[0].healthy and len(stored(store.jobs)) == len(left)
    store.jobs.save(everything)
    assert report(url, 0, 7).periods[0].delivered_hours == 90


def history_without_a_daemon(database, policy):
    stage, store = Stage(), Store(database, "c")
    for day in range(1, 120, 3):
        stage.now = START + day * DAY
        stage.ran(("ai", "mat")[day % 2], day)
    store.jobs.save(stage.records.values())
    store.policies.put_in_force(policy, START)
    return stage.now


BLEND = {name: {"priority": 1, "accounts": [name]} for name in ("ai", "mat")}


@pytest.mark.parametrize(
    ("policy", "polling", "first_day", "why"),
    [
        (decision(), {}, 98, "the controller's outlook"),
        (decision(), {"backfill": "50d"}, 63, "polling.backfill"),
        (
            decision(BLEND, blend={"priority": 1, "usage": 1, "lookback": "60d"}),
            {},
            49,
            "what the policy looks back on",
        ),
        (decision(period="month", carry_over={"fraction": "50%"}), {}, 86, "what the policy looks back on"),
    ],
)
def test_jobs_stay_while_something_needs_them(lite, monkeypatch, policy, polling, first_day, why):
    monkeypatch.setattr(pruning, "JOB_BATCH", 100)
    now = history_without_a_daemon(lite, policy)
    assert prune(lite, now, {"polling": polling}, jobs="1d")["jobs"][1] == why
    assert Store(lite, "c").jobs.dropped_before() == START + first_day * DAY


def test_a_period_that_stays_keeps_the_targets_that_dropped_jobs_gave_it(lite):
    now = history_without_a_daemon(
        lite, decision(BLEND, blend={"priority": 1, "usage": 1, "lookback": "30d"})
    )
    before = report(lite.name, 56, 63)
    assert prune(lite, now, jobs="60d")["jobs"][0] == 16
    assert report(lite.name, 56, 63).periods == before.periods


def test_a_few_old_jobs_that_come_back_do_not_revise_a_kept_report(lite):
    now, jobs = history_without_a_daemon(lite, decision()), Store(lite, "c").jobs
    first, (period,) = stored(jobs)[0], report(lite.name, 28, 35).periods
    span, hours = (START + 28 * DAY, START + 35 * DAY), delivered(period)
    kept = Kept("closed", "n", ["c"], *span, span[1], span[1], period.policy, "gpu", "UTC", hours, 0, 0)
    ReportStore(lite, ["c"]).keep([Parcel(kept, {}, [])], Marks(now, now))
    assert period.delivered_hours and prune(lite, now, jobs="60d")["jobs"][0] == 16

    jobs.save([first])

    assert report(lite.name, 112, 119).revisions == []
    assert "count only those that were imported again" in report(lite.name, 28, 35).warnings[0]
    assert "imported again" not in " ".join(report(lite.name, 56, 63).warnings)


def test_a_clock_that_leaps_ahead_takes_no_history(lite):
    now = history_without_a_daemon(lite, decision())
    assert prune(lite, now + 3000 * DAY, jobs="1y")["jobs"][0] == 0


def test_the_newest_report_and_those_not_yet_delivered_stay(database):
    history_without_a_daemon(database, decision())
    shelf, kept = (
        ReportStore(database, ["c"]),
        Kept("closed", "n", ["c"], 0, START, 0, 0, "d", "gpu", "UTC", {}, 0, 0),
    )
    statuses = (outbox.Status.SENT, outbox.Status.PENDING, outbox.Status.FAILED)
    sent = [outbox.Delivery(status, "mail", "a@b", "", {}, START, status) for status in statuses]
    shelf.keep([Parcel(kept, {("", "json"): b"{}"}, [each]) for each in sent], Marks(START, START))

    assert prune(database, START + 200 * DAY)["deliveries"][0] == 1
    assert prune(database, START + 200 * DAY, reports="30d")["reports"][0] == 1
    assert [each.id for each in shelf.kept()] == sorted(shelf.contents()) == [2, 3]
    assert prune(database, START + 200 * DAY, jobs="1d")["jobs"] == (0, "a report that is due")


def test_the_command_shows_what_would_go_and_then_drops_it(lite, tmp_path):
    history_without_a_daemon(lite, decision())
    config = tmp_path / "fairsteer.yaml"
    config.write_text(
        yaml.safe_dump({"store": "s.db", "clusters": {"c": None}, "retention": {"jobs": "60 days"}})
    )
    before = contents(lite)
    assert "jobs c 2026-03-02 16" in " ".join(cli.text("store", "prune", "-c", config, "--dry-run").split())
    assert contents(lite) == before
    assert {row["what"]: row["count"] for row in cli.data("store", "prune", "-c", config)["pruned"]}[
        "jobs"
    ] == 16
    assert len(contents(lite)["jobs"]) == len(before["jobs"]) - 16


def test_the_daemon_prunes_only_while_it_leads(lite, monkeypatch):
    history_without_a_daemon(lite, decision())
    monkeypatch.setattr(pruning_daily, "FIRST_AFTER", 0.01)
    leading, asked, jobs = threading.Event(), [], Store(lite, "c").jobs
    companion = pruning_daily.DailyPruning(lambda name: asked.append(name) or leading.is_set())
    companion.configure(configuration(jobs="60d").model_copy(update={"store": lite.name}))
    try:
        cli.wait_for(lambda: len(asked) > 2)
        assert len(stored(jobs)) == 40
        leading.set()
        cli.wait_for(lambda: len(stored(jobs)) == 24)
    finally:
        companion.stop()


def test_an_age_that_could_be_a_slip_is_refused():
    assert [*map(parse_age, ("Forever", "90 days", "2w", "5y", "1 Year"))] == [
        None,
        90 * DAY,
        2 * WEEK,
        1830 * DAY,
        366 * DAY,
    ]
    for slip in ("6m", "6 months", "0d", "0y", 30, "never", "12h", "-1d", False):
        with pytest.raises(ValueError, match="at least a day"):
            parse_age(slip)


def test_what_a_cycle_asks_of_the_journal_does_not_grow_with_it(lite):
    journal, steps, knob = Store(lite, "c").journal, [], priority("ai")
    write = Entry(0, START, 1, "steer", "test", Status.APPLIED, Change(knob, 1, 2, "x", "ai", ""), "")
    recall = write._replace(change=write.change._replace(lever=LOANS))
    last = journal.record([write, recall] * 1000)[-1].id
    questions = {
        "the newest": lambda: journal.entries(1),
        "pending": lambda: journal.pending(START + DAY),
        "of a knob": lambda: journal.of_knob(knob, last),
        "open notices": lambda: journal.loans(Status.OPEN),
        "recalls": lambda: journal.loans(Status.APPLIED, since=START + 1),
        "spared": lambda: journal.loans(Status.INTENDED, Status.FAILED, Status.SKIPPED, since=START + 1),
    }
    with lite.pinned(), lite.reading() as connection:
        for name, ask in questions.items():
            connection.connection.set_progress_handler(partial(steps.append, name), 500)
            ask()
    assert set(steps) == set()
