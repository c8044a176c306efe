"""The store follows accounting, however it is read and whatever it later says."""

import pytest

from fairsteer.errors import SchedulerError
from fairsteer.model.cluster import Standing
from fairsteer.model.times import DAY, HOUR
from fairsteer.service.polling import SETTLING, Poller
from fairsteer.settings.config import Polling
from support.stage import START, decision, steering, stored


def hours(daemon):
    return daemon.preview().deviation.hours.tolist()


def test_a_poll_reads_only_what_is_new_and_repeating_it_changes_nothing(contended, store):
    daemon = steering(contended, store)
    daemon.preview()
    before = stored(store.jobs)
    daemon.preview()
    assert stored(store.jobs) == before

    contended.now += 300
    contended.windows.clear()
    daemon.preview()
    assert contended.windows == [(contended.now - 300 - HOUR, contended.now + 1)]


def test_history_is_read_in_bounded_windows_and_resumes_after_a_failure(stage, store):
    for days in range(60):
        stage.ran("ai", 1, ago=days * DAY)
    polling, read = {"backfill": "61d", "chunk": "5d"}, stage.jobs_between

    def fails_once(start, end):
        if len(stage.windows) == 6:
            del stage.jobs_between
            raise SchedulerError("lost")
        return read(start, end)

    stage.jobs_between = fails_once
    first, _ = steering(stage, store, cluster={"polling": polling}).cycle()
    assert first.healthy
    assert "backfill" in [finding.check for finding in first.findings]
    second, _ = steering(stage, store, cluster={"polling": polling}).cycle()
    assert "backfill" not in [finding.check for finding in second.findings]
    assert len(stored(store.jobs)) == 60
    assert max(end - start for start, end in stage.windows) == 5 * DAY
    assert len(stage.windows) == 2 + 11 + 1  # The period and the week before; the past; the second poll.


def test_years_of_history_take_a_bounded_part_of_each_cycle_and_come_after_the_present(stage, store):
    for weeks in range(150):
        stage.ran("ai", 1, ago=weeks * 7 * DAY)
    poller = Poller(stage, store.jobs, Polling(backfill="1100d"), timer=lambda: 4 * len(stage.windows))
    counts = []
    for _ in range(21):
        poller.poll(stage.snapshot(), stage.now - DAY, frozenset())
        counts.append(len(stored(store.jobs)))
    assert counts[:3] == [9, 17, 25]
    assert counts[-1] == 150
    assert store.jobs.marks()[:2] == (stage.now - 1100 * DAY, stage.now)


def test_a_moved_account_takes_its_windows_along(stage, store):
    stage.accounts["project"] = "mat"
    stage.ran("project", 3, ago=DAY)
    daemon = steering(stage, store)
    daemon.preview()
    stage.accounts["project"] = "bio"
    assert hours(daemon) == [0, 0, 3]
    assert [(w.domain, w.hours) for w in store.windows.since(0) if w.hours] == [("bio", 3)]


def test_a_policy_that_looks_further_back_gets_its_history(stage, store):
    stage.ran("mat", 1, ago=100 * DAY)
    steering(stage, store).cycle()
    blended = decision({name: {"priority": 1, "accounts": [name]} for name in ("ai", "mat")})
    assert steering(stage, store, policy=blended).preview().deviation.target.tolist() == [0.25, 0.75]


def test_a_target_from_past_usage_stays_as_it_was_fixed(stage, store):
    stage.ran("mat", 1, ago=3 * DAY)
    daemon = steering(
        stage, store, policy=decision({n: {"priority": 1, "accounts": [n]} for n in ("ai", "mat")})
    )
    daemon.cycle()
    store.jobs.save([stage.ran("ai", 3, ago=3 * DAY)])
    assert daemon.preview().deviation.target.tolist() == [0.25, 0.75]
    stage.now = START + 7 * DAY
    assert daemon.preview().deviation.target.tolist() == [0.625, 0.375]


def test_records_that_waited_in_a_backlog_are_not_missed(stage, store):
    daemon = steering(stage, store)
    daemon.preview()
    stage.backlog = 3
    for _ in range(5):
        stage.now += HOUR
        daemon.preview()
    stage.ran("ai", 2, ago=4 * HOUR)
    stage.backlog = 0
    assert hours(daemon) == [2, 0, 0]


def test_a_record_that_slurm_reports_just_after_a_long_outage_is_not_missed(stage, store):
    daemon = steering(stage, store)
    daemon.preview()
    stage.now = stage.started = stage.now + 5 * HOUR
    daemon.preview()
    stage.ran("ai", 2, ago=4 * HOUR)
    stage.now += SETTLING
    assert hours(daemon) == [2, 0, 0]
    assert store.jobs.marks().polled_to == stage.now


def test_a_very_late_record_is_found_by_the_daily_rescan_and_reaches_its_window(stage, store):
    daemon = steering(stage, store)
    daemon.preview()
    late = stage.ran("ai", 2, ago=DAY)
    assert hours(daemon) == [0, 0, 0]
    stage.now += DAY
    assert hours(daemon) == [2, 0, 0]
    assert [(w.end, w.domain, w.hours) for w in store.windows.since(0) if w.hours] == [(late.end, "ai", 2)]


def test_a_runaway_counts_to_its_limit_until_slurm_corrects_it(stage, store):
    job = stage.runs("ai", 4, since=DAY, limit=2 * HOUR)
    stage.queue.clear()
    daemon = steering(stage, store)
    assert hours(daemon) == [8, 0, 0]
    assert "runaway" in [finding.check for finding in daemon.preview().findings]
    stage.leaves(job, end=job.start, elapsed=0)
    assert hours(daemon) == [0, 0, 0]


def test_an_open_record_that_accounting_drops_stops_growing(stage, store):
    stage.runs("ai", 4, since=HOUR, limit=DAY)
    daemon = steering(stage, store)
    daemon.preview()
    stage.records.clear()
    stage.queue.clear()
    stage.now += HOUR
    assert (hours(daemon), store.jobs.still_open()) == ([4, 0, 0], [])


def test_a_job_across_the_edge_of_a_period_is_cut_there(stage, store):
    stage.now = START + 7 * DAY - 1
    stage.runs("ai", 2, since=3 * HOUR - 1, limit=DAY)
    daemon = steering(stage, store)
    assert hours(daemon)[0] == pytest.approx(6, abs=0.001)
    stage.now += HOUR + 1
    assert hours(daemon)[0] == pytest.approx(2)


@pytest.mark.parametrize(
    ("standing", "demand"), [(Standing.READY, 8), (Standing.BLOCKED, 0), (Standing.CAPPED, 0)]
)
def test_a_job_at_the_sites_limit_is_no_demand_even_after_it_has_left(stage, store, standing, demand):
    job = stage.waits("ai", 8, since=5 * HOUR, standing=standing)
    daemon = steering(stage, store)
    assert daemon.preview().deviation.demand_hours[0] == demand
    stage.leaves(job, end=stage.now, state="CANCELLED")
    assert daemon.preview().deviation.demand_hours[0] == demand


def test_a_deleted_account_keeps_its_domain(stage, store):
    stage.accounts["old-project"] = "mat"
    stage.ran("old-project", 3)
    daemon = steering(stage, store)
    daemon.preview()
    del stage.accounts["old-project"]
    assert hours(daemon) == [0, 3, 0]
