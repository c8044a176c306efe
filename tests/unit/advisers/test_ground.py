"""What all advisers share: the model format, chores, and levers on single jobs."""

import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairsteer.actuation.failsafe import Order, with_store
from fairsteer.actuation.restore import release, rollback
from fairsteer.advisers.bundle import Bundle, Damaged, unpack
from fairsteer.control.levers.base import Lever, Wish
from fairsteer.errors import SchedulerError
from fairsteer.model.cycles import Outcome
from fairsteer.model.hostlist import compress, expand
from fairsteer.model.knobs import Field, Kind, Knob
from fairsteer.model.plan import Status
from fairsteer.model.times import DAY, HOUR
from fairsteer.schedulers.slurm.details import assignment
from fairsteer.service.advising import registry
from fairsteer.service.advising.chore import Chore
from fairsteer.service.advising.counsel import attend, is_due
from fairsteer.service.advising.standing import advice_in_use, advice_line
from support import errands
from support.stage import Stage, open_store, priority, steering

BUNDLE = Bundle("forecast", {"step": 60}, {"w": np.arange(6.0).reshape(2, 3).T, "n": np.array(3)})


def test_a_bundle_comes_back_whole_and_only_as_its_kind():
    back = unpack(BUNDLE.packed(), "forecast")
    assert back.facts == BUNDLE.facts
    assert all(np.array_equal(back.arrays[name], array) for name, array in BUNDLE.arrays.items())
    with pytest.raises(Damaged, match="for forecast, not for classify"):
        unpack(BUNDLE.packed(), "classify")


def test_any_cut_or_changed_byte_of_a_bundle_is_noticed():
    whole, chance = BUNDLE.packed(), random.Random(1)
    for at in range(len(whole)):
        changed = whole[:at] + bytes([whole[at] ^ chance.choice([1, 64, 128])]) + whole[at + 1 :]
        for content in (whole[:at], changed):
            with pytest.raises(Damaged):
                unpack(content, "forecast")


@given(st.sets(st.from_regex(r"[ab]-?[0-9]{0,3}(n[0-9]{1,2})?", fullmatch=True)))
def test_a_compressed_host_list_names_the_same_nodes(names):
    assert sorted(expand(compress(names))) == sorted(names)


@pytest.mark.parametrize("value", ["", "a b", "-a", "a\n", "a;b", "a=b", 3, "a" * 20_000])
def test_only_plain_text_is_written_to_a_job(value):
    with pytest.raises(SchedulerError, match="Refused"):
        assignment([Knob(Kind.JOB, "7", Field.PREFER)], value)


class Detailed(Stage):
    def snapshot(self):
        return replace(super().snapshot(), detailed=True)


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(errands.__file__).parents[1]))
    stage, store = Detailed(), open_store(tmp_path)
    stage.waits("ai")
    stage.values |= {Knob(Kind.JOB, "1", field): None for field in (Field.PREFER, Field.EXCLUDED)}
    return stage, store, f"sqlite:///{tmp_path}/store.db"


def do(site, run, every=0, **training):
    stage, store, url = site
    daemon = steering(stage, store, advisers={"training": training})
    daemon.cycle()
    attend(
        Chore("count", run, every),
        daemon.config.model_copy(update={"store": url}),
        store,
        daemon.seen,
        lambda: False,
    )
    return store.advice.summaries()["count"]


def test_a_chore_that_fails_leaves_the_advice_before_it(site):
    stage, store, _ = site
    first = do(site, errands.count_waiting, threads=3)
    assert (first.note, first.scores) == ("1 in c, on 3 threads", {"error": 0.5})

    for run, training, said in [
        (errands.refuse, {}, "there is no data"),
        (errands.crash, {}, "signal 6"),
        (errands.hang, {"timeout": "1s"}, "raise `advisers.training.timeout`"),
        (errands.swell, {"memory_gb": 0.3}, "raise `advisers.training.memory_gb`"),
    ]:
        stage.now += 60
        assert said in do(site, run, **training).trouble
        assert store.advice.get("count")._replace(tried=0, trouble="") == first._replace(
            tried=0, content=b"\0model"
        )
    assert "counting, as of 4m ago" in advice_line(advice_in_use(store, None)[0], stage.now)
    assert do(site, errands.nothing).trouble == ""


def test_a_chore_is_due_by_its_last_try(site):
    stage, store, _ = site
    chore, now = Chore("count", errands.nothing, DAY), stage.now
    store.advice.note_try("count", now, "it failed")
    failed = store.advice.summaries()["count"]
    done = failed._replace(made=now, trouble="")
    assert store.advice.get("count") is None
    assert [is_due(chore, failed, now + gone) for gone in (60, HOUR)] == [False, True]
    assert [is_due(chore, done, now + gone) for gone in (-60, HOUR, DAY)] == [True, False, True]


def setting(name, values, fault=""):
    class Sets(Lever):
        def candidates(self):
            assert fault != "candidates"
            return [(Knob(Kind.JOB, "1", field), "ai") for field in values]

        def check(self):
            return ()

        def wishes(self, positions):
            assert fault != "wishes"
            return [Wish(knob, values[knob.field], name, "ai", "", 0) for knob in self.knobs]

    Sets.name = name
    return lambda config, ground, store: [Sets(ground)]


@pytest.fixture
def advised(site, monkeypatch):
    stage, store, _ = site
    hints = setting("job_hints", {Field.PREFER: "a100", Field.EXCLUDED: "g[1-2]"})
    monkeypatch.setitem(registry.LEVERS, "job_hints", hints)
    monkeypatch.setitem(registry.LEVERS, "job_placement", setting("job_placement", {Field.PREFER: "big"}))
    daemon = steering(stage, store, ["account_priority", "job_placement", "job_hints"])
    return stage, daemon


def on_job(stage):
    return [stage.values.get(Knob(Kind.JOB, "1", field)) for field in (Field.PREFER, Field.EXCLUDED)]


def test_text_goes_through_the_journal_and_is_released(advised):
    stage, daemon = advised
    daemon.cycle()
    assert on_job(stage) == ["a100", "g[1-2]"]
    assert [e.change.new for e in daemon.store.journal.entries(lever="job_hints")] == on_job(stage)
    assert release(daemon.writer).complete
    assert on_job(stage) == [None, None]


def test_advice_on_nodes_is_lifted_along_with_caps(advised):
    stage, daemon = advised
    daemon.cycle()
    with daemon.store.exclusive():
        with_store(daemon.writer, Order("the daemon was stopped", caps_only=True))
    assert on_job(stage) == [None, None] and stage.values[priority("ai")]


def test_text_is_rolled_back(advised):
    stage, daemon = advised
    daemon.cycle()
    assert rollback(daemon.writer, None, None).complete and on_job(stage) == [None, None]


@pytest.mark.parametrize("lands", [False, True])
def test_a_crash_around_a_write_of_text_loses_no_original(advised, monkeypatch, lands):
    stage, daemon = advised
    stage.values[Knob(Kind.JOB, "1", Field.EXCLUDED)] = "own"
    write = stage.write

    def die(knobs, value):
        if lands or knobs[0].field is not Field.EXCLUDED:
            write(knobs, value)
        if knobs[0].field is Field.EXCLUDED:
            raise KeyboardInterrupt

    monkeypatch.setattr(stage, "write", die)
    with pytest.raises(KeyboardInterrupt):
        daemon.cycle()
    monkeypatch.setattr(stage, "write", write)
    assert on_job(stage)[1] == ("g[1-2]" if lands else "own")
    assert release(daemon.writer).complete and on_job(stage) == [None, "own"]


def test_release_remembers_what_a_running_job_cannot_give_back(advised):
    stage, daemon = advised
    daemon.cycle()
    shown = {knob: stage.values.pop(knob) for knob in list(stage.values) if knob.kind is Kind.JOB}
    result = release(daemon.writer)
    assert result.complete and "if the job is requeued" in result.left[0]
    stage.values |= shown
    release(daemon.writer)
    assert on_job(stage) == [None, None]


def test_release_names_the_way_to_reach_what_it_cannot_see(advised, monkeypatch):
    stage, daemon = advised
    daemon.cycle()
    stage.values = {knob: value for knob, value in stage.values.items() if knob.kind is not Kind.JOB}
    monkeypatch.setattr(stage, "snapshot", lambda: Stage.snapshot(stage))
    assert "`slurm.via: commands`" in release(daemon.writer).left[0]


def test_a_job_that_starts_just_before_a_write_fails_no_cycle(advised, monkeypatch):
    stage, daemon = advised
    write = stage.write
    monkeypatch.setattr(stage, "write", lambda knobs, value: isinstance(value, str) or write(knobs, value))
    cycle, written = daemon.cycle()
    assert cycle.outcome == Outcome.APPLIED
    assert [entry.detail for entry in written.having(Status.SKIPPED)] == ["the job had started"] * 2


@pytest.mark.parametrize("fault", ["candidates", "wishes"])
def test_a_fault_in_an_adviser_costs_only_its_own_advice(advised, monkeypatch, fault):
    stage, daemon = advised
    daemon.cycle()
    broken = setting("job_hints", dict.fromkeys((Field.PREFER, Field.EXCLUDED)), fault)
    monkeypatch.setitem(registry.LEVERS, "job_hints", broken)
    assert daemon.cycle()[0].outcome == Outcome.APPLIED
    assert on_job(stage)[1] is None
