"""Several clusters under one policy: each is steered toward the joint target."""

import pytest

from fairsteer.model.times import DAY, HOUR
from fairsteer.reports import clerk
from fairsteer.service.steering import Steering
from fairsteer.settings.config import Config
from fairsteer.store.pool import Pool
from fairsteer.store.store import Store
from support import cli
from support.stage import START, Stage, decision, priority, steering

CONFIG = Config.model_validate(
    {
        "mode": "enforce",
        "guards": {"max_step": "100%"},
        "clusters": {name: {"levers": ["account_priority"]} for name in ("c", "d")},
    }
)


@pytest.fixture
def other():
    return Stage(cluster="d")


def daemons(store, stage, other, policy=None):
    def on(stage):
        place = Store(store.database, stage.cluster)
        return Steering(
            CONFIG.on(stage.cluster), policy or decision(), stage, place, lambda: stage.now, "test"
        )

    return on(stage), on(other)


def checks(assessment):
    return [finding.check for finding in assessment.findings]


def test_a_domain_that_had_its_fill_elsewhere_goes_last_here(contended, other, store):
    other.ran("ai", 100, 40)
    here, there = daemons(store, contended, other)
    there.cycle()
    here.cycle()
    assert [contended.values[priority(name)] for name in ("ai", "mat", "bio")] == [333, 1000, 667]
    assert (
        here.preview().deviation.hours.tolist()
        == there.preview().deviation.hours.tolist()
        == [4330, 330, 330]
    )
    assert other.writes == []


def test_each_cluster_has_its_own_weights_and_tree_and_the_report_agrees(stage, other, store):
    stage.accounts["lab"], other.accounts["lab"] = "mat", "bio"
    for cluster in (stage, other):
        cluster.ran("lab", 10)
    for daemon in daemons(store, stage, other, decision(gpu_weights={"clusters": {"d": {"default": 3}}})):
        daemon.cycle()
    assert daemon.preview().deviation.hours.tolist() == [0, 10, 30]
    for only, hours in (((), [0, 10, 30]), (("--cluster", "c"), [0, 10, 0])):
        (period,) = cli.data("report", "--store", store.database.name, *only)["periods"]
        assert [domain["delivered_hours"] for domain in period["domains"]] == hours
    rows = cli.data("usage", "--by", "domain", "--store", store.database.name)["rows"]
    assert [(row["name"], row["hours"]) for row in rows] == [("bio", 30), ("mat", 10), ("ai", 0)]


def test_jobs_that_run_elsewhere_are_booked(stage, other, store):
    other.runs("bio", 4, limit=2 * HOUR)
    here, there = daemons(store, stage, other)
    assert there.preview().positions[2].booked_hours == here.preview().positions[2].booked_hours == 8


def test_a_cluster_that_is_down_keeps_its_hours_and_is_named(contended, other, store):
    other.ran("bio", 10)
    here, there = daemons(store, contended, other)
    there.cycle()
    assert "other-cluster" not in checks(here.preview())
    contended.now += HOUR
    assert here.cycle()[0].outcome == "applied"
    assert "other-cluster" in checks(here.preview())
    assert here.preview().deviation.hours[2] == 330 + 33 + 10


def test_targets_from_past_usage_are_not_fixed_until_every_cluster_has_been_read(stage, other, store):
    stage.ran("ai", 1, ago=3 * DAY)
    other.ran("mat", 3, ago=3 * DAY)
    blended = decision({name: {"priority": 1, "accounts": [name]} for name in ("ai", "mat")})
    here, there = daemons(store, stage, other, blended)
    here.cycle()
    assert here.preview().deviation.target.tolist() == [0.75, 0.25]
    there.cycle()
    store.jobs.save([stage.ran("ai", 50, ago=3 * DAY)])
    assert (
        here.preview().deviation.target.tolist()
        == there.preview().deviation.target.tolist()
        == [0.375, 0.625]
    )


def test_clusters_with_policies_of_their_own_are_not_reported_as_one(stage, other, store):
    steering(stage, store).cycle()
    alone = Config.model_validate({"clusters": {"d": {}}})
    policy = decision({"all": {"share": 1, "accounts": ["*"]}})
    Steering(alone, policy, other, Store(store.database, "d"), lambda: other.now, "test").cycle()
    assert "different policies" in cli.refusal("report", "--store", store.database.name)


def test_a_cycle_reads_no_more_records_when_the_period_holds_more(stage, store, monkeypatch):
    monkeypatch.setattr(clerk, "WORTH_KEEPING", 10)
    for _ in range(300):
        stage.ran("ai", 1, ago=DAY)
    stage.waits("mat")
    steering(stage, store).cycle()
    restarted, read = steering(stage, Store(store.database, "c")), []
    monkeypatch.setattr(
        clerk.Runs, "of", lambda jobs, *a, of=clerk.Runs.of, **k: read.append(len(jobs)) or of(jobs, *a, **k)
    )
    assert restarted.preview().deviation.hours.tolist() == [300, 0, 0]
    assert sum(read) == 1


def test_the_starvation_clock_runs_on_after_the_records_behind_it_have_settled(stage, store, monkeypatch):
    monkeypatch.setattr(clerk, "WORTH_KEEPING", 1)
    stage.now = START + 3 * HOUR
    elder = stage.waits("bio", since=3 * HOUR)
    stage.waits("bio", since=2 * HOUR)
    stage.leaves(elder, start=stage.now - 60, end=stage.now, elapsed=60)
    daemon = steering(stage, store)
    for hours in range(30):
        stage.ran("ai", 1, 0.1)
        cycle, _ = daemon.cycle()
        assert {p.domain: p.passed_over for p in store.cycles.positions(cycle)}["bio"] == 60 + hours * HOUR
        stage.now += HOUR


@pytest.mark.parametrize(
    ("rule", "usable"),
    [("groups", []), ("queues", ["job_site_factor"]), ("accounts", ["account_priority", "job_site_factor"])],
)
def test_a_lever_that_cannot_tell_the_domains_apart_is_not_used(contended, store, rule, usable):
    policy = decision({name: {"share": 1, rule: [name]} for name in ("ai", "mat", "bio")})
    daemon = steering(contended, store, ("account_priority", "job_site_factor"), policy)
    assert daemon.preview().levers == usable


def test_going_back_to_a_policy_is_recorded_by_a_cluster_that_never_left_it(stage, other, store):
    for daemon in daemons(store, stage, other):
        daemon.cycle()
    stage.now += HOUR
    daemons(store, stage, other, decision({"all": {"share": 1, "accounts": ["*"]}}))[0].cycle()
    other.now += 2 * HOUR
    daemons(store, stage, other)[1].cycle()
    assert Pool([store, Store(store.database, "d")]).decisions()[-1][1].digest == decision().digest
