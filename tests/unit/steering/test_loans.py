"""Notices and recalls, under the daemon's real cycle and a real store."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairsteer.actuation import restore
from fairsteer.actuation.recalls import open_notices
from fairsteer.control.loans import plan_loans
from fairsteer.control.meter import Meter
from fairsteer.control.queue import Queue
from fairsteer.errors import InputError, SchedulerError, Superseded
from fairsteer.model.cluster import Node, Standing
from fairsteer.model.cycles import Outcome
from fairsteer.model.jobs import Size
from fairsteer.model.leases import Claim
from fairsteer.model.loans import Run
from fairsteer.model.plan import Position
from fairsteer.model.times import DAY, HOUR, MINUTE
from fairsteer.policy.matching import Matcher
from fairsteer.service.explain import Explainer
from fairsteer.service.steering import Steering
from fairsteer.settings.config import Config
from fairsteer.settings.levers import Loans
from support.stage import START, Stage, cap, decision, steering

GRACE = 5 * MINUTE
POLICY = decision().term_at(Stage().now).policy


class Crash(BaseException):
    pass


def daemon(stage, store, loans=(), **config):
    return steering(stage, store, {"account_priority": {}, "loans": {"qos": "loan"} | dict(loans)}, **config)


def journal(store):
    return [(e.action, e.status, e.change.knob.name) for e in store.journal.entries(lever="loans")]


@pytest.fixture
def lent(stage):
    """bio fills the cluster. Job 2 is on loan and would make room for job 3, of ai."""
    stage.runs("bio", 92, since=3 * HOUR, limit=24 * HOUR)
    stage.borrows("bio", 8)
    stage.waits("ai", 8)
    return stage


@pytest.fixture
def noticed(lent, store):
    """The next cycle would recall job 2."""
    daemon(lent, store).cycle()
    lent.now += GRACE
    assert [wanted.job.job_id for wanted in daemon(lent, store).preview().loans.recall] == ["2"]
    return lent


@pytest.mark.parametrize("state", ["lent", "noticed"])
def test_a_leader_whose_lease_runs_out_at_the_last_moment_touches_no_job(request, store, state):
    stage, expired = request.getfixturevalue(state), []
    before, read_job = list(stage.signals), stage.read_job
    stage.read_job = lambda job_id: (expired.append(job_id == "2"), read_job(job_id))[1]
    with pytest.raises(Superseded):
        daemon(stage, store).cycle(claim=Claim(0, lambda: not any(expired)))
    assert (stage.signals, stage.requeued) == (before, [])


def test_a_recall_follows_the_grace_time_once_and_across_restarts(lent, store):
    assert "1 notice" in daemon(lent, store).cycle()[0].verdict
    lent.now += GRACE - 1
    assert "1 job under notice" in daemon(lent, store).cycle()[0].verdict
    assert (lent.signals, lent.requeued) == ([("2", "URG")], [])
    lent.now += 1
    assert "1 recall" in daemon(lent, store).cycle()[0].verdict
    daemon(lent, store).cycle()
    assert lent.requeued == ["2"]
    assert journal(store) == [("notice", "closed", "2"), ("recall", "applied", "2")]
    told = " ".join(Explainer(store).job("2", lent, Config.model_validate({"clusters": {"c": {}}})).sentences)
    assert told.startswith("Yes: it ran on loaned GPUs") and "job 3" not in told
    assert "it was given notice: to start another job: bio has" in told and "fairsteer requeued it" in told


def test_the_grace_time_counts_from_the_signal_and_the_journal_comes_first(lent, store):
    def slow(job, name):
        assert journal(store) == [("notice", "intended", "2")]
        lent.now += 50

    lent.signal = slow
    daemon(lent, store).cycle()
    assert [notice.at for notice in open_notices(store.journal)] == [lent.now]


def test_a_notice_can_be_silent(lent, store):
    daemon(lent, store, {"signal": "None"}).cycle()
    assert (lent.signals, journal(store)) == ([], [("notice", "open", "2")])


@pytest.mark.parametrize("hindrance", ["shadow", "paused", "backlog", "no priority lever", "off"])
def test_nothing_is_recalled_while_fairsteer_may_not_write(noticed, store, hindrance):
    each = daemon(noticed, store, mode="shadow" if hindrance == "shadow" else "enforce")
    if hindrance == "paused":
        restore.pause(each.writer, "test")
    elif hindrance == "backlog":
        noticed.backlog = 10_000
    elif hindrance != "shadow":
        each = steering(
            noticed, store, ["account_priority"] if hindrance == "off" else {"loans": {"qos": "loan"}}
        )
    each.cycle()
    assert (noticed.requeued, len(noticed.signals)) == ([], 1)


@pytest.mark.parametrize(
    "change",
    [{"start": 1}, {"qos": "normal"}, {"requeueable": False}, {"restarts": 1}, {"standing": Standing.READY}],
)
def test_a_job_that_changed_since_the_snapshot_is_spared(noticed, store, change):
    read = noticed.read_job
    noticed.read_job = lambda job_id: read(job_id)._replace(**change if job_id == "2" else {})
    daemon(noticed, store).cycle()
    assert (noticed.requeued, journal(store)[-1]) == ([], ("recall", "skipped", "2"))


def test_nothing_is_recalled_for_a_job_that_started_since_the_snapshot(noticed, store):
    read = noticed.read_job
    noticed.read_job = lambda job_id: read(job_id)._replace(standing=Standing.RUNNING)
    daemon(noticed, store).cycle()
    assert (noticed.requeued, journal(store)[-1]) == ([], ("lapse", "noted", "2"))


def test_nothing_is_recalled_on_a_view_that_grew_stale_or_when_a_priority_did_not_take(noticed, store):
    read, write = noticed.read_job, noticed.write
    noticed.write = lambda knobs, value: None
    assert daemon(noticed, store).cycle()[0].outcome == Outcome.FAILED

    def slow(job_id):
        noticed.now += 11 * MINUTE
        return read(job_id)

    noticed.read_job, noticed.write = slow, write
    assert daemon(noticed, store).cycle()[0].outcome == Outcome.WITHHELD
    assert noticed.requeued == []


@pytest.mark.parametrize("trouble", [Crash(), SchedulerError("no answer")])
@pytest.mark.parametrize("landed", [True, False])
def test_a_run_is_tried_once_whatever_goes_wrong(noticed, store, trouble, landed):
    requeue, tries = noticed.requeue, []

    def troubled(job):
        tries.append(journal(store)[-1])
        if landed:
            requeue(job)
        raise trouble

    noticed.requeue = troubled
    try:
        assert daemon(noticed, store).cycle()[0].healthy == landed
    except Crash:
        assert journal(store)[-1] == ("recall", "intended", "2")
    for _ in range(3):
        noticed.now += GRACE
        daemon(noticed, store).cycle()
    assert tries == [("recall", "intended", "2")]
    assert journal(store)[1:] == [("recall", "applied" if landed else "failed", "2")]


def test_no_recall_follows_a_signal_that_failed(lent, store):
    def refuse(job, name):
        raise SchedulerError("denied")

    lent.signal = refuse
    for _ in range(3):
        daemon(lent, store).cycle()
        lent.now += GRACE
    assert (lent.requeued, journal(store)) == ([], [("notice", "failed", "2")])


def test_a_notice_lapses_when_it_is_not_needed(noticed, store):
    noticed.alter("3", standing=Standing.BLOCKED)
    _, written = daemon(noticed, store).cycle()
    assert [(e.action, e.detail) for e in written.entries] == [("lapse", "its GPUs are no longer needed")]
    assert not open_notices(store.journal)


def test_an_old_notice_is_given_again(noticed, store):
    noticed.now += HOUR
    daemon(noticed, store).cycle()
    assert (noticed.requeued, len(noticed.signals)) == ([], 2)
    assert [action for action, _, _ in journal(store)] == ["notice", "lapse", "notice"]


@pytest.mark.parametrize("undo", [restore.release, lambda w, **how: restore.rollback(w, None, None, **how)])
def test_undoing_drops_notices_and_says_that_a_recall_stays(noticed, store, undo):
    each = daemon(noticed, store)
    assert undo(each.writer, dry_run=True).dropped == ["2"] and open_notices(store.journal)
    assert undo(each.writer).dropped == ["2"] and not open_notices(store.journal)
    restore.resume(each.writer, retake=False)
    for _ in range(2):
        assert noticed.requeued == []
        each.cycle()
        noticed.now += GRACE
    assert undo(each.writer).left == ["a recall cannot be undone: job 2 was stopped and queued again"]
    assert undo(each.writer).left == []


def test_rollback_of_a_recall_by_number_is_declined(noticed, store):
    each = daemon(noticed, store)
    recall = each.cycle()[1].entries[-1]
    result = restore.rollback(each.writer, recall.id, None)
    assert not result.changes and "cannot be undone" in result.left[0]
    with pytest.raises(InputError, match="no change 999"):
        restore.rollback(each.writer, 999, None)


def test_a_qos_outside_the_scope_is_found(lent, store):
    found = daemon(lent, store, policy=decision(scope={"qos": ["normal"]})).preview().findings
    assert [f.blocks for f in found if f.check == "loan-scope"] == [True]


def plan(stage, notices=(), **rules):
    """ai is short of its due, mat is 10 hours past its own and bio 1,000."""
    blank = Position._make([0] * len(Position._fields))
    positions = [
        blank._replace(domain=name, rank=rank, short=not lent, lent_hours=lent, waiting_jobs=1)
        for name, rank, lent in (("ai", 1, 0), ("mat", 2, 10), ("bio", 3, 1000))
    ]
    queue = Queue(stage.snapshot(), Meter.of(POLICY, "c"), Matcher(POLICY, stage.accounts))
    return plan_loans(queue, positions, notices, Loans(qos="loan", **rules), 5 * MINUTE, {})


def ids(wanted):
    return [each.job.job_id for each in wanted]


def test_just_enough_is_taken_of_the_jobs_that_could_run_on_for_longest():
    stage = Stage(gpus=20)
    stage.borrows("ai", 4, HOUR), stage.borrows("mat", 4, 20 * HOUR)
    old, young = stage.borrows("bio", 4, 9 * HOUR), stage.borrows("bio", 4)
    stage.borrows("bio", 1, 21 * HOUR)
    stage.waits("ai", 7)
    assert ids(plan(stage).notify) == [young.job_id]
    stage.waits("ai", 4)
    assert ids(plan(stage).notify) == [young.job_id, old.job_id]
    assert ids(plan(stage, recalls_per_cycle=1).notify) == [young.job_id]


def test_a_domain_gives_back_no_more_than_it_is_over_by_nor_a_job_about_to_end():
    stage = Stage(gpus=12)
    first, _ = stage.borrows("mat", 4), stage.borrows("mat", 4)
    stage.borrows("bio", 4, 23 * HOUR)
    for _ in range(3):
        stage.waits("ai", 4)
    assert ids(plan(stage).notify) == [first.job_id]


@pytest.mark.parametrize(("days_left", "recalled"), [(5, False), (0.1, True)])
def test_a_domain_that_the_rest_of_the_period_can_put_right_keeps_its_jobs(stage, store, days_left, recalled):
    stage.now = START + 7 * DAY - round(days_left * DAY)
    for name, gpus in {"ai": 60, "mat": 30, "bio": 15}.items():
        stage.ran(name, gpus, hours=40)
        for _ in range(9):
            stage.alter(stage.waits(name, 4, since=HOUR).job_id, timelimit=DAY)
    stage.runs("ai", 96), stage.borrows("bio", 4, since=HOUR)
    assert bool(daemon(stage, store).preview().loans.notify) == recalled


@pytest.mark.parametrize(
    "waiter", [{"gpus": 2}, {"gpus": 7}, {"gpus": 6, "partition": "ai"}, {"gpus": 6, "account": "mat"}]
)
def test_nothing_is_taken_that_would_not_start_a_job_of_a_domain_behind(waiter):
    stage = Stage(gpus=10)
    stage.runs("bio", 4), stage.borrows("bio", 4)
    stage.waits(**{"account": "ai"} | waiter)
    assert not plan(stage).notify


def test_a_job_that_never_takes_the_room_made_for_it_gets_it_only_twice(stage, store):
    stage.runs("bio", 92, since=3 * HOUR, limit=DAY), stage.borrows("bio", 8), stage.waits("ai", 8)
    for _ in range(12):
        before = len(stage.requeued)
        daemon(stage, store).cycle()
        if len(stage.requeued) > before:
            stage.alter(stage.requeued[-1], standing=Standing.BLOCKED)
            stage.borrows("bio", 8)
        stage.now += GRACE
    assert len(stage.requeued) == 2


class TestRoomThatWouldNotBeUsed:
    @pytest.fixture
    def stage(self):
        stage = Stage(gpus=8)
        for _ in range(6):
            stage.borrows("bio", 1)
        return stage

    def test_an_array_is_served_up_to_its_throttle(self, stage):
        tasks = [stage.runs("ai", 1), stage.runs("ai", 1), stage.waits("ai", 1, tasks=3)]
        for job in tasks:
            stage.alter(job.job_id, handle="9")
        assert len(plan(stage).notify) == 1

    def test_a_domain_is_served_up_to_its_cap(self, stage):
        stage.runs("ai", 2), stage.waits("ai", 1, tasks=5)
        stage.values[cap("ai")] = 4
        assert len(plan(stage).notify) == 2

    @pytest.mark.parametrize(("points", "taken"), [(1, 2), (3, 0)])
    def test_nothing_is_taken_while_the_scheduler_would_give_it_to_a_borrower(self, stage, points, taken):
        stage.waits("ai", 4, priority=2), stage.waits("bio", 4, priority=points)
        assert len(plan(stage).notify) == taken

    def test_idle_gpus_of_another_partition_are_no_room(self, stage):
        stage.nodes.append(Node("other", ("elsewhere",), Size(gpus=8)))
        stage.waits("ai", 4)
        assert len(plan(stage).notify) == 2


def test_jobs_without_a_limit_can_make_room_together():
    stage = Stage(gpus=8)
    stage.borrows("mat", 4, timelimit=None), stage.borrows("mat", 4, timelimit=None), stage.waits("ai", 8)
    assert len(plan(stage).notify) == 2


def test_nothing_is_recalled_under_paper(lent, store):
    result = daemon(lent, store, controller={"strategy": "paper"}).preview()
    assert not result.loans.notify and "loan-strategy" in [finding.check for finding in result.findings]


def test_nothing_is_recalled_while_another_cluster_is_unread(lent, store):
    levers = {"account_priority": {}, "loans": {"qos": "loan"}}
    config = Config.model_validate({"mode": "enforce", "clusters": {"c": {"levers": levers}, "d": {}}})
    assert (
        not Steering(config.on("c"), decision(), lent, store, lambda: lent.now, "test").preview().loans.notify
    )
    assert daemon(lent, store).preview().loans.notify


def test_jobs_that_make_room_together_wait_for_the_last_notice():
    stage = Stage(gpus=8)
    stage.borrows("bio", 4), stage.borrows("bio", 4), stage.waits("ai", 8)
    first, second = plan(stage).notices_after(stage.now)
    stage.now += GRACE
    assert not plan(stage, [first]).recall and plan(stage, [first]).standing == (first,)
    assert ids(plan(stage, [first, second]).recall) == ["1", "2"]


RUNNING = st.tuples(
    st.sampled_from(["ai", "mat", "bio"]),
    st.integers(1, 4),
    st.sampled_from([0, HOUR - GRACE, HOUR, 5 * HOUR]),
    st.fixed_dictionaries(
        {},
        optional={"qos": st.just("normal"), "requeueable": st.booleans(), "restarts": st.integers(0, 3)},
    ),
)


@settings(max_examples=150)
@given(st.lists(RUNNING, min_size=1, max_size=10), st.lists(st.integers(1, 6), min_size=1, max_size=4))
def test_every_recall_keeps_the_promises(running, waiting):
    stage = Stage(gpus=sum(gpus for _, gpus, _, _ in running))
    for account, gpus, since, fields in running:
        stage.borrows(account, gpus, since, **fields)
    width = {stage.waits("ai", gpus).job_id: gpus for gpus in waiting}
    notices, first_notice = (), {}
    for _ in range(5):
        step = plan(stage, notices, recalls_per_cycle=3)
        first_notice |= {Run.of(each.job): stage.now for each in step.notify}
        notices = step.notices_after(stage.now)
        assert len(notices) + len(step.recall) <= 3
        for job, *_ in step.recall:
            assert (job.qos, job.requeueable) == ("loan", True) and job.restarts < 2 and job.account != "ai"
            assert job.start + HOUR <= first_notice[Run.of(job)] <= stage.now - GRACE
            stage.requeue(job)
        idle = stage.nodes[0].size.gpus - sum(job.size.gpus for job in stage.queue if job.start)
        assert sum(width[waiter] for waiter in {each.waiter for each in step.recall}) <= idle
        stage.now += 3 * MINUTE
