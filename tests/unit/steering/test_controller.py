"""How domains are put in order, and what each lever makes of it."""

import math

import pytest

from fairsteer.model.cluster import Node, Standing
from fairsteer.model.jobs import Size
from fairsteer.model.knobs import SHARE_OF_PARENT, Field, Kind, Knob
from fairsteer.model.times import DAY, HOUR
from support.stage import DOMAINS, START, cap, decision, priority, steering

AT_ONCE = {"max_step": "100%"}


def order(daemon):
    return [position.domain for position in daemon.preview().ranked]


def planned(daemon):
    return {change.knob: change.new for change in daemon.preview().plan.changes}


def blocking(daemon):
    return {(finding.lever, finding.check) for finding in daemon.preview().findings if finding.blocks}


def test_the_domain_furthest_behind_for_its_size_goes_first(stage, store):
    for name, gpus in {"ai": 57, "mat": 38, "bio": 5}.items():
        stage.ran(name, gpus)
    result = steering(stage, store).preview()
    assert {p.domain: p.need for p in result.ranked} == pytest.approx(
        {"bio": 0.5, "ai": 0.05, "mat": -8 / 30}
    )
    assert [position.domain for position in result.ranked] == ["bio", "ai", "mat"]


@pytest.mark.parametrize("limit", [4 * HOUR, 400 * HOUR])
def test_running_jobs_are_booked_by_past_run_times_not_by_their_limits(stage, store, limit):
    stage.ran("bio", 1, hours=3)
    stage.runs("bio", 10, since=HOUR, limit=limit)
    bio = steering(stage, store).preview().positions[2]
    assert (bio.delivered_hours, bio.booked_hours) == pytest.approx((13, 33))


def test_booking_stops_at_the_end_of_the_period(stage, store):
    stage.now = START + 7 * DAY - HOUR
    stage.runs("bio", 10, limit=50 * HOUR)
    assert steering(stage, store).preview().positions[2].booked_hours == pytest.approx(10)


def test_a_small_lead_does_not_change_the_order(stage, store):
    for name, gpus in {"ai": 599, "mat": 300, "bio": 105}.items():
        stage.ran(name, gpus)
    daemon = steering(stage, store)
    daemon.cycle()
    stage.ran("ai", 4)
    assert order(daemon) == ["ai", "mat", "bio"]
    assert order(steering(stage, store, controller={"hysteresis": "0%"})) == ["mat", "ai", "bio"]
    stage.ran("ai", 30)
    assert order(daemon) == ["mat", "ai", "bio"]


def test_a_domain_whose_oldest_job_is_passed_over_for_too_long_goes_first(stage, store):
    stage.now += 2 * DAY
    stage.ran("bio", 50, ago=3 * DAY + HOUR)
    stage.runs("ai", 60)
    stage.waits("bio", 8, since=3 * DAY)
    assert order(steering(stage, store, controller={"starvation": "73h"}))[-1] == "bio"
    daemon = steering(stage, store, controller={"starvation": "72h"})
    assert order(daemon)[0] == "bio"
    stage.runs("bio", 11)
    assert order(daemon)[-1] == "bio", "it holds more than its target, so the guard does not lift it"


def test_under_paper_a_sudden_flood_goes_behind_a_steady_borrower(stage, store):
    for window in range(12):
        stage.ran("ai", 20, hours=4, ago=window * 4 * HOUR)
        stage.ran("bio", 40, hours=4, ago=window * 4 * HOUR)
    stage.runs("mat", 55), stage.runs("bio", 35), stage.waits("ai", 90)
    mat, bio = steering(stage, store, controller={"strategy": "paper"}).preview().positions[1:]
    assert mat.cap < 0.3 and bio.cap > 0.4
    assert mat.weight < 0.2 and bio.weight == pytest.approx(0.35)
    assert bio.rank < mat.rank


def test_of_two_domains_on_target_the_one_that_keeps_submitting_goes_second(stage, store):
    stage.ran("ai", 600, ago=40 * HOUR)
    stage.ran("mat", 295)
    stage.ran("bio", 105, ago=40 * HOUR)
    result = steering(stage, store).preview()
    _, mat, bio = result.positions
    assert mat.arriving == pytest.approx(295 / 36 * math.exp(-1 / 36))
    assert mat.delivered_share < mat.target_share and bio.rank < mat.rank
    assert "with the work expected" in mat.reason


def test_the_rate_of_arriving_work_is_the_same_however_the_cycles_fall(stage, store):
    stage.ran("mat", 72)
    daemon = steering(stage, store)
    for _ in range(3):
        daemon.cycle()
        stage.now += 2 * HOUR
    assert daemon.preview().positions[1].arriving == pytest.approx(2 * math.exp(-7 / 36))


def test_a_huge_array_that_was_soon_cancelled_is_soon_forgotten(stage, store):
    mistake = stage.waits("mat", 8, tasks=100_000)
    stage.records[mistake.key] = mistake._replace(tasks=100_000)
    daemon = steering(stage, store)
    daemon.cycle()
    stage.leaves(mistake, end=stage.now, state="CANCELLED")
    stage.now += 3 * DAY
    assert daemon.preview().positions[1].arriving == pytest.approx(200 * math.exp(-2))


def test_deep_queues_do_not_outweigh_the_first_minutes_of_a_period(stage, store):
    stage.now = START + 600
    for name, gpus in {"ai": 63, "mat": 29, "bio": 8}.items():
        stage.ran(name, gpus, hours=0.1)
        stage.waits(name, 500)
    assert order(steering(stage, store)) == ["bio", "mat", "ai"]


def test_a_domain_that_floods_the_queue_falls_no_more_than_a_week_behind(stage, store):
    stage.now = START + 20 * DAY
    for name, share, days in (("ai", 60, 20), ("mat", 30, 20), ("bio", 10, 12)):
        stage.ran(name, share, hours=days * 24, ago=20 * DAY - days * DAY)
    for _ in range(40):
        stage.waits("bio", 100)
    assert order(steering(stage, store, policy=decision(period="quarter")))[0] == "bio"


class TestLongWaits:
    @pytest.fixture(autouse=True)
    def both_short(self, stage):
        """ai is further behind than mat, whose job is older. That of bio, which is ahead, is the oldest."""
        for name, gpus, hours in (("ai", 3000, 19), ("mat", 2500, 30), ("bio", 4500, 40)):
            stage.ran(name, gpus, ago=45 * HOUR)
            stage.alter(stage.waits(name, 90, since=hours * HOUR).job_id, timelimit=3 * DAY)

    def test_among_domains_that_are_short_the_oldest_job_goes_first(self, stage, store):
        assert order(steering(stage, store)) == ["mat", "ai", "bio"]

    def test_not_before_the_wait_is_long(self, stage, store):
        assert order(steering(stage, store, controller={"long_wait": "31h"})) == ["ai", "mat", "bio"]

    def test_not_on_a_cluster_that_has_had_room_to_spare(self, stage, store):
        stage.nodes[0] = stage.nodes[0]._replace(size=stage.nodes[0].size._replace(gpus=230))
        assert order(steering(stage, store)) == ["ai", "mat", "bio"]

    def test_not_when_the_period_is_about_to_end(self, stage, store):
        stage.now = START + 4 * DAY + 6 * HOUR
        stage.nodes[0] = stage.nodes[0]._replace(size=stage.nodes[0].size._replace(gpus=90))
        assert order(steering(stage, store)) == ["ai", "mat", "bio"]


def test_a_running_job_is_booked_like_past_jobs_of_its_shape_not_like_trial_runs(stage, store):
    for _ in range(50):
        stage.ran("bio", 1, hours=0.1)
    past = stage.ran("bio", 16, hours=30)
    stage.records[past.key] = past._replace(timelimit=2 * DAY)
    stage.runs("bio", 16, limit=2 * DAY)
    bio = steering(stage, store).preview().positions[2]
    assert bio.booked_hours - bio.delivered_hours == pytest.approx(16 * 30)


def test_the_paper_strategy_allocates_by_the_window_whatever_came_before(stage, store):
    stage.now = START + HOUR
    stage.ran("bio", 1000, hours=0.5)
    for name, gpus in {"ai": 70, "mat": 28, "bio": 2}.items():
        stage.runs(name, gpus)
        stage.waits(name, 50)
    result = steering(stage, store, controller={"strategy": "paper"}).preview()
    assert [position.weight for position in result.positions] == pytest.approx([0.6, 0.3, 0.1])
    assert [position.domain for position in result.ranked] == ["bio", "mat", "ai"]


@pytest.mark.parametrize("standing", [Standing.BLOCKED, Standing.CAPPED])
def test_nothing_changes_while_nobody_waits_for_room(stage, store, standing):
    stage.ran("bio", 50)
    stage.waits("ai", standing=standing)
    stage.waits("mat", gpus=0, partition="cpu")
    assert (
        planned(steering(stage, store, ["account_priority", "job_site_factor", "fairshare", "gpu_caps"]))
        == {}
    )


def test_account_priority_is_set_only_where_a_domain_begins(contended, store):
    contended.accounts |= {"ai-sub": "ai", "guest": "ai-sub", "lost": "root"}
    contended.values |= dict.fromkeys(map(priority, ["ai-sub", "guest", "lost"]))
    domains = {name: {"share": share, "accounts": [name]} for name, share in DOMAINS.items()}
    domains["bio"]["accounts"].append("guest")
    daemon = steering(contended, store, policy=decision(domains), guards=AT_ONCE)
    assert planned(daemon) == {
        priority("ai"): 1000,
        priority("mat"): 667,
        priority("bio"): 333,
        priority("guest"): 333,
    }


def test_site_factors_go_to_the_head_of_each_queue_and_spare_other_peoples(contended, store):
    def knob(job):
        return Knob(Kind.JOB, job.job_id, Field.SITE_FACTOR)

    contended.queue = [job for job in contended.queue if job.standing == Standing.RUNNING]
    first, second, _ = (contended.waits("ai", priority=points) for points in (9, 8, 7))
    contended.values[knob(contended.waits("ai", priority=99))] = 5
    contended.waits("ai", priority=99, partition="gpu,cpu")
    other = contended.waits("bio")
    levers, scoped = (
        {"job_site_factor": {"jobs_per_domain": 2, "top": 90}},
        decision(scope={"partitions": ["gpu"]}),
    )
    plan = planned(steering(contended, store, levers, scoped, guards=AT_ONCE))
    assert list(plan.items()) == [(knob(first), 90), (knob(other), 30), (knob(second), 90)]


def test_fairshare_weights_are_the_targets_when_shares_are_met(stage, store):
    for name, share in DOMAINS.items():
        stage.ran(name, share)
        stage.waits(name, share)
    assert list(planned(steering(stage, store, ["fairshare"], guards=AT_ONCE)).values()) == [6000, 3000, 1000]


def test_fairshare_is_not_written_over_parent_or_across_the_tree(contended, store):
    contended.values[Knob(Kind.ACCOUNT, "mat", Field.FAIRSHARE)] = SHARE_OF_PARENT
    contended.accounts |= {"faculty": "root", "bio": "faculty"}
    daemon = steering(contended, store, ["fairshare"])
    assert blocking(daemon) == {("fairshare", "fairshare-parent"), ("fairshare", "siblings")}
    assert planned(daemon) == {}


def test_with_a_scope_a_lever_may_not_rescale_the_priorities_of_other_partitions(contended, store):
    contended.values |= {
        Knob(Kind.PARTITION, name, Field.PRIORITY): value for name, value in [("cpu", 50), ("x", 1)]
    }
    scoped, partitions = decision(scope={"exclude_partitions": ["cpu"]}), {name: name for name in DOMAINS}

    def daemon(top):
        return steering(
            contended, store, {"partition_priority": {"partitions": partitions, "top": top}}, scoped
        )

    assert blocking(daemon(1000)) == {("partition_priority", "scale")}
    assert blocking(daemon(50)) == set()


class TestCaps:
    @pytest.fixture
    def daemon(self, stage, store):
        stage.ran("bio", 90, 10)
        stage.runs("bio", 99)
        stage.runs("ai", 1)
        stage.waits("ai", 80)
        return steering(stage, store, ["gpu_caps"], guards=AT_ONCE)

    def test_the_domain_ahead_keeps_what_the_needier_do_not_ask_for(self, daemon):
        assert planned(daemon) == {cap("bio"): 19}

    def test_never_below_its_largest_ready_job(self, stage, daemon):
        stage.waits("bio", 32)
        stage.waits("bio", 64, standing=Standing.BLOCKED)
        assert planned(daemon) == {cap("bio"): 32}

    def test_the_sites_own_limit_is_never_loosened_and_comes_back(self, stage, daemon):
        stage.values[cap("bio")] = 10
        assert planned(daemon) == {}
        stage.values[cap("bio")] = 70
        daemon.cycle()
        assert stage.values[cap("bio")] == 19
        stage.queue.pop()
        assert planned(daemon) == {cap("bio"): 70}

    def test_lifted_when_its_job_fits_in_gpus_that_nobody_else_can_use(self, stage, daemon):
        daemon.cycle()
        stage.queue[0] = stage.queue[0]._replace(size=stage.queue[0].size._replace(gpus=60))
        assert planned(daemon) == {}
        stage.waits("bio", 4, standing=Standing.CAPPED)
        assert planned(daemon) == {cap("bio"): None}

    def test_a_hard_ceiling_holds_on_an_empty_cluster(self, stage, store):
        domains = {name: {"share": share, "accounts": [name]} for name, share in DOMAINS.items()}
        domains["bio"] |= {"ceiling": "15%", "hard_ceiling": True}
        domains["mat"] |= {"ceiling": "40%"}
        assert planned(steering(stage, store, ["gpu_caps"], decision(domains), guards=AT_ONCE)) == {
            cap("bio"): 15
        }


def test_a_large_value_of_the_sites_comes_down_in_steps_of_its_own_size(contended, store):
    contended.values[priority("bio")] = 100_000
    assert planned(steering(contended, store))[priority("bio")] == 50_000


class TestHardCeiling:
    @pytest.fixture
    def daemon(self, stage, store):
        domains = {name: {"share": share, "accounts": [name]} for name, share in DOMAINS.items()}
        domains["bio"] |= {"ceiling": "15%", "hard_ceiling": True}
        daemon = steering(
            stage, store, ["gpu_caps"], decision(domains), guards=AT_ONCE, controller={"starvation": "1d"}
        )
        daemon.cycle()
        return daemon

    def test_it_gives_way_to_a_wider_job_with_a_warning(self, stage, daemon):
        stage.waits("bio", 16, standing=Standing.CAPPED)
        assert planned(daemon) == {cap("bio"): 16}
        assert "hard-ceiling" in [finding.check for finding in daemon.preview().findings]

    def test_it_rises_until_a_job_that_is_charged_more_than_it_shows_can_start(self, stage, daemon):
        stage.waits("bio", 1, standing=Standing.CAPPED)
        daemon.cycle()
        assert stage.values[cap("bio")] == 30
        stage.queue[0] = stage.queue[0]._replace(standing=Standing.READY)
        assert planned(daemon) == {}
        stage.queue[0] = stage.queue[0]._replace(standing=Standing.RUNNING, start=stage.now)
        assert planned(daemon) == {cap("bio"): 15}

    @pytest.mark.parametrize(
        ("nodes", "parts", "since", "highest"),
        [(1, 1, 60, 15), (2, 1, 60, 20), (1, 4, 60, 40), (1, 1, DAY, None)],
    )
    def test_a_stale_reason_lifts_it_only_until_whole_nodes_would_fit(
        self, stage, daemon, nodes, parts, since, highest
    ):
        stage.nodes = [Node(f"g{n}", ("gpu",), Size(gpus=10)) for n in range(10)]
        stage.runs("ai", 100)
        for _ in range(parts):
            stage.waits("bio", 2, since=since, standing=Standing.CAPPED)
            stage.queue[-1] = stage.queue[-1]._replace(handle="7", size=Size(gpus=2, nodes=nodes))
        for _ in range(3):
            stage.now += 60
            daemon.cycle()
        assert stage.values[cap("bio")] == highest

    def test_it_makes_room_for_a_job_that_narrower_ones_keep_passing(self, stage, daemon):
        stage.runs("bio", 14)
        stage.waits("bio", 8, since=DAY - 1, standing=Standing.CAPPED)
        assert planned(daemon) == {}
        stage.now += 1
        assert planned(daemon) == {cap("bio"): 23}
