"""When fairsteer cannot steer it gives its values back, and the journal comes to agree with that."""

import threading
from datetime import UTC

import pytest
import yaml

from fairsteer.actuation import restore
from fairsteer.actuation.failsafe import Order
from fairsteer.errors import SchedulerError
from fairsteer.model.knobs import Field, Kind
from fairsteer.model.plan import Status
from fairsteer.model.times import Span
from fairsteer.reports.watch import Watch
from fairsteer.service import connect, rescue
from fairsteer.service.state_checks import check_state_dir
from fairsteer.settings.config import load_config
from fairsteer.store.pool import Pool
from support import cli
from support.pair import AFTER, LEASE, POLICY, Site
from support.stage import DOMAINS, cap, priority

both = pytest.mark.parametrize(
    "url", ["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)], indirect=True
)


@pytest.fixture
def url(request, tmp_path):
    wanted = getattr(request, "param", "sqlite")
    return f"sqlite:///{tmp_path}/s.db" if wanted == "sqlite" else request.getfixturevalue("postgres_url")


@pytest.fixture
def a(site):
    """A leader that has set priorities and a cap."""
    daemon = site.daemon("a")
    assert daemon.cycle() == "applied" and site.stage.values[cap("bio")] is not None
    daemon.keep().line.writes.clear()
    return daemon


def assert_journalled(site, count=4):
    assert [entry.status for entry in site.journal(action="failsafe")] == ["applied"] * count
    site.assert_releases_exactly()


@both
def test_bad_data_for_too_long_lifts_caps_first_and_steering_resumes_by_itself(site, a):
    site.stage.backlog = 501
    site.wait(AFTER)
    assert (a.cycle(), a.watch(), a.line.writes) == ("withheld", None, [])
    site.wait(1)
    a.watch()
    assert site.stage.values == site.start and a.line.writes[0] == ([cap("bio")], None)
    assert a.cycle() == "withheld"
    assert site.health().problem == "it has failed safe, as no cycle has been healthy for 1h"

    site.stage.backlog = 0
    assert (a.cycle(), a.watch(), site.health().problem) == ("applied", None, "")
    assert a.log[-1] == "the fail safe is over"
    assert_journalled(site)


@both
def test_with_the_store_gone_it_works_from_the_file_and_the_journal_catches_up(site, a):
    a.cut_off = True
    site.wait(AFTER + 1)
    a.watch()
    assert site.stage.values == site.start and site.journal(action="failsafe") == []
    a.cut_off = False
    assert a.keep().site.health().failed_safe
    assert a.cycle() == "applied" and not site.health().failed_safe
    assert_journalled(site)


def test_it_restores_what_it_can_reach_and_keeps_trying(site):
    levers = {"account_priority": {}, "partition_priority": {"partitions": {name: name for name in DOMAINS}}}
    a, read = site.daemon("a", levers=levers), site.stage.read
    a.cycle(), a.keep()

    def without_accounting(knobs):
        if knobs[0].kind == Kind.ACCOUNT:
            raise SchedulerError("slurmdbd is down")
        return read(knobs)

    site.stage.read = without_accounting
    site.wait(AFTER + 1)
    a.watch()
    assert {knob.kind for knob in site.start if site.stage.values[knob] != site.start[knob]} == {Kind.ACCOUNT}
    assert "restored 3 values; not finished, because slurmdbd is down" in a.log[-1]
    site.stage.read = read
    site.wait(60)
    a.watch()
    assert_journalled(site, 6)


def test_a_crash_loop_reaches_it_and_a_clock_jump_does_not(site, a):
    site.skew = 9 * AFTER
    a.watch()
    for _ in range(4):
        assert site.stage.values != site.start
        a.die()
        site.wait(AFTER // 4 + 1)
        a = site.daemon("a")
        a.watch()
    assert site.stage.values == site.start


def test_it_can_be_turned_off_and_a_pause_holds_it_back(site, a):
    a.die()
    off = site.daemon("a", failsafe={"after": "never"})
    site.wait(9 * AFTER)
    off.watch()
    restore.pause(site.writer(), "repairs")
    off.die()
    on = site.daemon("a")
    on.watch()
    on.cut_off = True
    site.wait(60)
    on.watch()
    assert off.line.writes == on.line.writes == [] and site.health().caps_left
    assert on.log[-1] == "not failing safe, as writing is paused: repairs (admin)"


def test_a_standby_that_is_cut_off_restores_once_and_the_leader_is_not_misled(site, a):
    b = site.daemon("b").keep()
    b.cut_off = True
    for _ in range(4):
        site.wait(AFTER + 1)
        a.keep()
        b.watch()
        a.cycle()
        b = site.daemon("b")
        b.cut_off = True
    assert len([write for write in site.stage.writes if write == (priority("mat"), 7)]) == 1
    assert site.stage.values[priority("ai")] == 1000
    assert {entry.status for entry in site.journal(action="failsafe")} == {"noted"}
    b.cut_off = False
    b.keep()
    assert_journalled(site)


def test_a_guess_of_by_hand_is_put_right_when_the_receipt_arrives(site, a):
    b = site.daemon("b").keep()
    b.cut_off = True
    assert site.rescuer("b", b.store).run(Order("asked")).restored == 4
    a.cycle()
    assert len(site.health().changed_by_hand) == 4
    b.cut_off = False
    b.keep()
    assert a.cycle() == "applied"
    assert_journalled(site)


def test_a_write_whose_outcome_the_store_never_got_is_restored_too(site):
    a = site.daemon("a").keep()
    a.line.before = lambda call: setattr(a, "cut_off", a.cut_off or call == "write")
    assert a.cycle() == "failed" and site.stage.values != site.start
    site.wait(AFTER + 1)
    a.watch()
    a.line.before, a.cut_off = lambda call: None, False
    assert site.stage.values == site.start
    a.keep()
    site.assert_releases_exactly()
    assert [(e.change.knob, e.change.new) for e in site.journal(status="applied")] == site.stage.writes


def test_nothing_is_set_without_the_copy_but_all_is_given_back(site, a, tmp_path):
    (tmp_path / "a").rename(tmp_path / "moved")
    (tmp_path / "a").write_text("not a folder")
    assert (a.cycle(), a.line.writes) == ("failed", [])
    assert "set `state_dir` to a folder" in site.store.cycles.last().verdict
    assert site.store.journal.open_entries() == [] and site.journal()[-1].status == "skipped"
    assert check_state_dir(a.steering.config.model_copy(update={"state_dir": tmp_path / "a"}))
    assert not check_state_dir(a.steering.config.model_copy(update={"state_dir": tmp_path / "new" / "one"}))
    site.wait(AFTER + 1)
    a.watch()
    assert_journalled(site)


@pytest.mark.parametrize("planned", [False, True], ids=["untouched", "after plans"])
def test_a_store_made_anew_learns_the_originals_from_the_copy(site, a, tmp_path, planned):
    a.die()
    anew = Site(f"sqlite:///{tmp_path}/new.db", tmp_path)
    anew.stage = site.stage
    daemon = anew.daemon("a")
    while planned and anew.store.leases.opened().revision <= site.mirror("a").revision():
        daemon.steering.preview()
    assert daemon.cycle() == "applied"
    daemon.cycle()
    assert len(anew.store.journal.entries(action="recover")) == 1
    anew.assert_releases_exactly()
    anew.close()


def test_a_cap_is_not_overlooked_when_its_daemon_dies_before_the_outcome(site):
    a = site.daemon("a", levers=["gpu_caps"]).keep()
    a.line.before = lambda call: setattr(a, "cut_off", a.cut_off or call == "write")
    assert a.cycle() == "failed"
    a.die()
    site.wait(LEASE)

    value = site.stage.values[cap("bio")]
    assert value and f"bio at {value}" in site.health().caps_left[0]
    assert [held.written for held in site.health().held] == [value]
    assert [held.written for held in a.warden.held()] == [value]


@both
def test_the_report_tells_of_it_and_counts_only_what_was_restored(site, a):
    site.stage.values[priority("ai")] = 5
    site.wait(AFTER + 1)
    a.watch()
    writer = site.writer()
    change = site.journal(action="failsafe")[0].change._replace(knob=priority("ai"))
    site.store.journal.record([writer.entry("failsafe", Status.SKIPPED, change)._replace(actor="daemon")])
    site.store.journal.record([writer.entry("recover", Status.NOTED, detail="from /var/lib/fairsteer")])

    events = Watch(Pool([site.store]), Span(site.clock(), site.clock() + 1)).steering(UTC).events
    assert [(event.action, event.detail) for event in events] == [
        ("failsafe", "3 values (no cycle has been healthy for 1h)"),
        ("recover", ""),
    ]


def test_lifting_caps_leaves_priorities_and_is_no_failure(site, a):
    before = dict(site.stage.values)
    assert not a.warden.hand_over() and site.health().caps_left
    a.warden.lift_caps("the daemon was stopped")
    assert site.stage.values == before | {cap("bio"): None}
    assert (site.health().problem, site.health().caps_left) == ("", [])
    assert_journalled(site, 1)


def test_unless_led_gives_way_only_to_a_living_leader(site, a):
    assert site.rescuer("a", unasked=True).run(Order("asked")).skipped == "a leads"
    a.cut_off = True
    assert (
        "a daemon runs on this host" in site.rescuer("a", a.store, unasked=True).run(Order("asked")).skipped
    )
    a.die()
    assert site.rescuer("b", unasked=True).run(Order("asked")).skipped == "a leads"
    assert site.rescuer("a", unasked=True).run(Order("asked")).restored == 4


def test_a_store_that_hangs_is_not_waited_for_and_writes_nothing_when_it_wakes(site, a, monkeypatch):
    monkeypatch.setattr(rescue, "STORE_WAIT", 0.05)
    woken, mirror = threading.Event(), site.mirror("a")
    hung = rescue.Rescuer(lambda: woken.wait(60) and site.store, a.line, mirror, site.clock, "admin", 60)
    result = hung.run(Order("asked"))
    assert (result.source, site.stage.values) == ("file", site.start)
    site.wait(LEASE)
    a.cycle()
    steered = dict(site.stage.values)
    woken.set()
    for thread in threading.enumerate():
        thread.join(60 if thread.name == "failsafe-store" else 0) if thread.daemon else None
    assert site.stage.values == steered != site.start


def test_the_command_needs_no_store_no_policy_and_no_sound_configuration(site, tmp_path, monkeypatch):
    monkeypatch.setattr(connect, "_reach", lambda *_, **__: site.stage)
    file, store = tmp_path / "fairsteer.yaml", tmp_path / "own.db"
    settings = {"mode": "enforce", "store": store.name, "state_dir": "kept"}
    settings["clusters"] = {"c": {"levers": ["account_priority", "gpu_caps"]}}
    file.write_text(yaml.safe_dump(settings))
    assert "has no copy of what is set" in cli.run("failsafe", "--config", file).err
    monkeypatch.setattr(connect.time, "time", site.clock)
    steering = connect.open_steering(load_config(file), "test", decision=POLICY)
    steering.cycle()
    steering.store.database.close()
    store.rename(tmp_path / "away")
    file.write_text(yaml.safe_dump(settings | {"cycle": "soon", "failsafe": 3}))
    site.stage.values[priority("ai")] = 5

    dry = cli.data("failsafe", "--dry-run", "--config", file)
    assert (dry["source"], dry["restored"], dry["changes"][0]["field"]) == ("file", 0, Field.GPU_CAP)
    done = cli.run("failsafe", "--config", file)
    assert done.code == 0 and "Restored 3 values" in done.out
    assert "left alone: account ai priority was set to 5 by somebody else" in done.err
    assert site.stage.values == site.start | {priority("ai"): 5}

    store.write_text("what a broken disk leaves" * 99)
    file.write_text(yaml.safe_dump(settings))
    assert "the fail safe has restored 3 values" in cli.run("status", "--config", file).err

    (tmp_path / "away").replace(store)
    again = cli.data("failsafe", "--config", file)
    assert (again["source"], again["restored"]) == ("store", 0)
    status = cli.data("status", "--config", file, code=1)
    assert (status["failsafe"]["reason"], status["paused"], status["leader"]) == (
        "it was asked for",
        False,
        None,
    )
    assert [held["name"] for held in status["held"]] == ["ai"]
