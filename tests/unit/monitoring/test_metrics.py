"""The metrics say what `status` says, and nothing where nothing is known."""

import time
from datetime import datetime

import pytest
import yaml

from fairsteer.model.findings import Finding, Level
from fairsteer.model.times import DAY, HOUR
from fairsteer.service.steering import Steering
from fairsteer.settings.config import Config, load_config
from fairsteer.store.database import Database, parse_url
from fairsteer.store.outbox import Status
from fairsteer.store.store import Store
from support import cli
from support.scrapes import Scrape, contended, keep_report
from support.stage import START, Stage, decision, priority, steering

TWO = Config.model_validate({"clusters": {name: {"levers": ["account_priority"]} for name in "cd"}})


def test_the_values_are_those_of_status(store, tmp_path):
    stage, file = contended(), tmp_path / "fairsteer.yaml"
    levers = ["account_priority", "gpu_caps", "fairshare"]
    stage.findings = [Finding(Level.NO_EFFECT, "weight", "its weight is 0", lever="fairshare")]
    daemon = steering(stage, store, levers)
    daemon.cycle()
    stage.values[priority("mat")] = 7
    stage.now += 900
    daemon.cycle()
    file.write_text(
        yaml.safe_dump({"store": "store.db", "cycle": "10m", "clusters": {"c": {"levers": levers}}})
    )
    cli.text("pause", "--config", file)

    status = cli.data("status", "--config", file, code=1)
    scrape = Scrape([store], load_config(file), int(time.time()))

    def epoch(text):
        return datetime.fromisoformat(text).timestamp()

    caps = [held for held in status["held"] if held["field"] == "gpu_cap"]
    assert caps and status["changed_by_hand"] and status["mae"] != status["attainable_mae"]
    expected = {
        "healthy": status["healthy"],
        "enforcing": status["mode"] == "enforce",
        "paused": status["paused"],
        "last_cycle_timestamp_seconds": epoch(status["last_cycle"]["at"]),
        "accounting_timestamp_seconds": epoch(status["accounting_to"]),
        "target_error_ratio": status["mae"],
        "attainable_error_ratio": status["attainable_mae"],
        "caps_in_force": len(caps),
        "cycle_interval_seconds": 600,
        "capacity": 100,
        "in_use": 99,
        "period_start_timestamp_seconds": START,
        "period_end_timestamp_seconds": START + 7 * DAY,
    }
    assert {name: scrape.one(name) for name in expected} == expected
    for name, key in {
        **{f"{key}_ratio": f"{key}_share" for key in ("target", "attainable", "delivered")},
        **{key: key for key in ("rank", "running", "waiting", "waiting_jobs")},
    }.items():
        assert scrape.by(f"domain_{name}", "domain") == {d["name"]: d[key] for d in status["domains"]}
    seconds = {domain["name"]: domain["delivered_hours"] * HOUR for domain in status["domains"]}
    assert scrape.by("domain_delivered_seconds", "domain", resource="gpu") == seconds
    assert scrape.by("policy_info", "policy") == {status["policy"]: 1}
    outcomes = scrape.by("last_cycle_outcome", "outcome")
    assert [outcome for outcome, value in outcomes.items() if value] == [status["last_cycle"]["outcome"]]
    assert sum(scrape.by("held_values", "lever").values()) == len(status["held"])
    assert sum(scrape.by("findings", "level").values()) == len(status["findings"])
    assert scrape.by("hand_changed_values", "lever") == {"account_priority": 1, "gpu_caps": 0, "fairshare": 0}
    assert scrape.by("lever_blocked", "lever") == {"account_priority": 0, "gpu_caps": 0, "fairshare": 1}


def test_a_dead_daemon_shows_as_a_timestamp_that_stands_still(store):
    stage = contended()
    daemon = steering(stage, store)
    daemon.cycle()
    allowed = Scrape([store], daemon.config, stage.now).one("cycle_overdue_after_seconds")
    in_time, late = (Scrape([store], daemon.config, stage.now + int(allowed) + more) for more in (0, 1))
    assert (in_time.one("healthy"), late.one("healthy")) == (1, 0)
    assert late.one("last_cycle_timestamp_seconds") == stage.now


def test_a_failed_cycle_leaves_the_last_good_one_and_its_shares(store):
    stage = contended()
    daemon = steering(stage, store)
    good, _ = daemon.cycle()
    stage.now, stage.hidden = stage.now + 900, ("jobs",)
    daemon.cycle()
    scrape = Scrape([store], daemon.config, stage.now)
    moments = ("last_cycle", "last_good_cycle", "last_measurement")
    assert [scrape.one(f"{name}_timestamp_seconds") for name in moments] == [stage.now, good.at, good.at]
    assert (scrape.one("healthy"), scrape.one("target_error_ratio")) == (0, good.mae)
    assert scrape.one("cycles_total", outcome="failed") == scrape.one("cycles_total", outcome="applied") == 1


def test_what_is_not_known_has_no_value(store):
    before = Scrape([store], None, START)
    assert (before.one("store_up"), before.one("healthy")) == (1, 0)
    assert not [name for name in before.names if name.endswith(("_seconds", "_ratio", "enforcing"))]

    idle = Stage()
    steering(idle, store).cycle()
    after = Scrape([store], None, idle.now)
    assert [name for name in after.names if name.endswith("_ratio")] == ["fairsteer_domain_target_ratio"]
    assert after.one("cycle_interval_seconds") is None


def test_the_resource_is_the_policys(store):
    stage = contended()
    steering(stage, store, policy=decision(resource="cpu")).cycle()
    assert Scrape([store], None, stage.now).by("capacity", "resource") == {"cpu": 8}


@pytest.mark.parametrize("config", [TWO, None], ids=["configured", "found in the store"])
def test_joint_shares_appear_once_and_are_the_newest(store, config):
    stages = [contended("c"), contended("d")]
    stages[1].ran("ai", 100, 20)
    stores = [Store(store.database, name) for name in "cd"]
    for stage, place in zip(stages, stores, strict=True):
        Steering(TWO.on(stage.cluster), decision(), stage, place, lambda: stages[0].now, "test").cycle()
    scrape = Scrape(stores, config, stages[0].now)
    seconds = {"ai": 2200 * HOUR, "mat": 400 * HOUR, "bio": 600 * HOUR}
    assert scrape.by("domain_delivered_seconds", "domain") == seconds
    assert sum(scrape.by("domain_delivered_ratio", "domain").values()) == pytest.approx(1)
    assert scrape.by("cluster_info", "cluster", pool="c,d") == {"c": 1, "d": 1}
    assert scrape.by("domain_running", "cluster", domain="ai") == {"c": 32, "d": 32}


def test_clusters_under_different_policies_are_kept_apart(store):
    stores = [Store(store.database, name) for name in "cd"]
    for place, policy in zip(
        stores, [decision(), decision({"all": {"share": 1, "accounts": ["*"]}})], strict=True
    ):
        config = Config.model_validate({"clusters": {place.cluster: {}}})
        Steering(config, policy, contended(place.cluster), place, lambda: START + 2 * DAY, "test").cycle()
    scrape = Scrape(stores, None, START + 2 * DAY)
    assert scrape.by("domain_target_ratio", "domain", pool="d") == {"all": 1}
    assert scrape.by("domain_target_ratio", "domain", pool="c") == pytest.approx(
        {"ai": 0.6, "mat": 0.3, "bio": 0.1}
    )


def test_a_store_that_is_down_is_said_to_be(tmp_path, caplog):
    (tmp_path / "store.db").write_text("no database " * 100)
    database = Database(parse_url(str(tmp_path / "store.db")))
    scrape = Scrape([Store(database, name) for name in "cd"], TWO, START)
    database.close()
    assert scrape.one("store_up") == 0
    assert Scrape([], None, START).text == scrape.text, "with no configuration, no cluster is known either"
    assert scrape.names == {"fairsteer_store_up", "fairsteer_build_info"}
    assert caplog.text.count("file is not a database") == 1


def test_deliveries_that_wait_or_failed(store):
    keep_report(store, START, Status.PENDING)
    keep_report(store, START + DAY, Status.PENDING, Status.FAILED, Status.SENT)
    scrape = Scrape([store], None, START + DAY)
    assert (scrape.one("pending_deliveries"), scrape.one("failed_deliveries")) == (2, 1)
    assert scrape.one("oldest_pending_delivery_timestamp_seconds") == START
    assert scrape.one("last_report_timestamp_seconds") == START + DAY
