"""The daemon's threads, its last check before a command, and what it doubts on a reload."""

import logging
import sys
import threading
import time

import pytest
from sqlalchemy import event

from fairsteer.actuation.mirror import Mirror
from fairsteer.errors import InputError, Superseded
from fairsteer.schedulers.guard import guarded
from fairsteer.schedulers.slurm.runner import Runner
from fairsteer.service.lane import Lane
from fairsteer.service.reloading import CutCheck, loaded
from fairsteer.service.steering import Steering
from fairsteer.settings.config import Config
from fairsteer.settings.safety import Failsafe
from fairsteer.store.database import Database
from fairsteer.store.store import Store
from support import cli
from support.pair import Line
from support.stage import cap, decision, priority


@pytest.fixture
def start(contended, store, tmp_path, caplog):
    caplog.set_level(logging.INFO, "fairsteer")
    lanes = []

    def lane(host, scheduler=contended, **settings):
        levers = {"c": {"levers": ["account_priority", "gpu_caps"]}}
        config = Config.model_validate({"mode": "enforce", "clusters": levers} | settings)
        own = Store(Database.open(store.database.name, durable=False), "c")
        mirror = Mirror(tmp_path / host, "c", "00000000")
        steering = Steering(config, decision(), scheduler, own, lambda: contended.now, "daemon", mirror)
        lanes.append(Lane(steering, None, lambda: None))
        return lanes[-1]

    yield lane
    for each in lanes:
        each.done or each.stop().join()
    assert "Traceback" not in caplog.text


def test_caps_are_handed_to_a_standby_and_lifted_by_the_last_to_stop(start, contended, store):
    first = start("a")
    cli.wait_for(lambda: first.last)
    second = start("b")
    cli.wait_for(lambda: second.status.startswith("standing by"))
    first.stop().join()
    cli.wait_for(lambda: second.last)
    assert contended.values[cap("bio")] and not store.journal.entries(action="failsafe")
    second.stop().join()
    assert (contended.values[cap("bio")], contended.values[priority("ai")]) == (None, 1000)


def test_shadow_mode_lifts_the_caps_that_were_left(start, contended, store):
    start("a", mode="shadow").stop().join()
    config = Config.model_validate({"mode": "enforce", "clusters": {"c": {"levers": ["gpu_caps"]}}})
    Steering(config, decision(), contended, store, lambda: contended.now, "test").cycle()
    assert contended.values[cap("bio")]
    start("a", mode="shadow")
    cli.wait_for(lambda: contended.values[cap("bio")] is None)


def test_a_cycle_that_hangs_costs_the_lease_and_ends_in_the_fail_safe(start, contended, store):
    before, line, freed = dict(contended.values), Line(contended), threading.Event()
    line.before = lambda call: call == "snapshot" and contended.writes and freed.wait(60)
    lane = start("a", line, cycle="1s", standby={"stuck_after": "1s"}, failsafe={"after": "2s"})
    try:
        cli.wait_for(lambda: contended.writes and contended.values == before)
        cli.wait_for(lambda: not lane.progressing and not lane.leads)
    finally:
        freed.set()
    cli.wait_for(lambda: contended.values != before)


def test_a_cycle_that_hangs_with_the_store_is_logged(start, contended, caplog):
    line, begun, freed = Line(contended), threading.Event(), threading.Event()
    line.before = lambda call: call == "inspect" and (begun.set(), freed.wait(60))
    engine = start("a", line, standby={"lease": "3s"}).steering.store.database.engine
    try:
        assert begun.wait(60)
        event.listen(engine, "before_cursor_execute", lambda *_: freed.wait(60))
        cli.wait_for(lambda: "a cycle is held up: the store" in caplog.text)
    finally:
        freed.set()


@pytest.mark.parametrize("checks", [1, 2], ids=["before it starts", "as it starts"])
def test_a_command_is_stopped_when_the_lease_has_run_out(tmp_path, checks):
    mark, left = tmp_path / "written", iter(range(checks))

    def check():
        if next(left, None) is None:
            raise Superseded("too late")

    began = time.monotonic()
    with pytest.raises(Superseded), guarded(check):
        Runner({}, 60).change(sys.executable, "-c", f"import time; time.sleep(30); open({str(mark)!r}, 'w')")
    assert not mark.exists() and time.monotonic() - began < 30


def test_a_file_that_has_lost_its_end_is_taken_only_at_the_second_asking(tmp_path):
    file, domains = tmp_path / "policy.yaml", {n: {"share": 1, "accounts": [n]} for n in ("ai", "mat", "bio")}

    def state(text, *names):
        file.write_text(text)
        return loaded([file], decision({name: domains[name] for name in names or domains}))

    cuts = CutCheck(state("accounts:\n- a\n- b\n"))
    with pytest.raises(InputError, match=r"policy\.yaml has lost its end"):
        cuts.check(state("accounts:\n- a\n"))
    cuts.check(state("accounts:\n- a\n- c\n"))
    with pytest.raises(InputError, match=r"lost its last domains \(bio\)"):
        cuts.check(state("edited", "ai", "mat"))
    cuts.check(state("edited", "ai", "mat"))
    cuts.check(state("edited again", "mat"))


def test_the_fail_safe_is_turned_off_only_in_so_many_words():
    assert [Failsafe(after=text).after for text in ("Never", "off", "90m")] == [None, None, 5400]
    for text in ("0s", "0", "no"):
        with pytest.raises(ValueError, match="never"):
            Failsafe(after=text)
