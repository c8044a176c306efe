"""The engine, the checker that audits it, and the baselines."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairsteer.advisers.workflow import engine
from fairsteer.advisers.workflow.baselines import baselines
from fairsteer.advisers.workflow.checker import violations
from fairsteer.advisers.workflow.generate import FAMILIES, generate, practices
from fairsteer.advisers.workflow.heft import heft
from fairsteer.advisers.workflow.luck import chance_of_over, draw_paces
from fairsteer.advisers.workflow.platform import HostType, Platform, SlotType
from fairsteer.advisers.workflow.scenario import Episode, Request, stream
from fairsteer.advisers.workflow.scores import Score, checked_score, mean_score, winner
from fairsteer.errors import FairsteerError
from fairsteer.importers.workflows import read_workflow
from support.graphs import graph, workflows

COSTS = "14 16 9; 13 19 18; 11 13 19; 13 8 17; 12 13 10; 13 16 9; 7 15 11; 5 11 14; 18 12 20; 21 7 16"
SENT = (
    "ab 18, ac 12, ad 9, ae 11, af 14, bh 19, bi 16, cg 23, dh 27, di 23, ei 13, fh 15, gj 17, hj 11, ij 13"
)
PAPER_COSTS = np.array([row.split() for row in COSTS.split(";")], float)
HOST, SLOT = HostType("only", 2, 8, 1.0, 100), SlotType(1, 4, 1.0)
SMALL = Platform((HOST,), (SLOT,), 0.4, 0.5, 10, 2, 1, within_host=100, between_hosts=10)


def test_heft_gives_the_schedule_of_its_paper():
    links = {pair: int(size) for pair, size in map(str.split, SENT.split(","))}
    placed = heft(graph(dict.fromkeys("abcdefghij", 0), links), PAPER_COSTS, 1)
    assert [processor + 1 for processor, _, _ in placed] == [3, 1, 3, 2, 3, 2, 3, 1, 2, 2]
    assert [end for _, _, end in placed] == [9, 40, 28, 26, 38, 42, 49, 62, 68, 80]


def test_heft_gives_80_on_the_public_file(shared_data):
    placed = heft(read_workflow(shared_data / "workflows" / "HEFT_paper.xml"), PAPER_COSTS, 125)
    assert max(end for _, _, end in placed) == 80


def test_heft_puts_a_task_into_a_gap():
    costs = np.array([[10, 99], [99, 10], [99, 3]], float)
    assert heft(graph(dict.fromkeys("abc", 0), {"ab": 5}), costs, 1)[1:] == [(1, 15, 25), (1, 0, 3)]


class Script:
    """Each task's place: a slot's number, a new slot on ("host", number), or None for a new host."""

    order = "heft"

    def __init__(self, *places):
        self.places = places

    def choose(self, offer):
        def place(option):
            return option.slot.id if option.slot else option.host and ("host", option.host.id)

        return next(o for o in offer.reuses() + offer.openings(SLOT) if place(o) == self.places[offer.task])


@pytest.fixture
def played():
    """a feeds b in its own slot, c on its own host, and d and e, which share another host's link."""
    fan = graph({"a": 8, "b": 90, "c": 60, "d": 20, "e": 1}, {"ab": 50, "ac": 300, "ad": 100, "ae": 100})
    episode = Episode([Request(fan, 1.5, SMALL)], [5.0], 0.0, 1)
    return episode, engine.simulate(episode, Script(None, 0, ("host", 0), None, ("host", 1)))


def test_a_schedule_worked_out_by_hand(played):
    episode, schedule = played
    assert [run[-2:] for run in schedule.runs] == [(17, 25), (25, 115), (28, 88), (45, 65), (55, 56)]
    assert [host[1:] for host in schedule.hosts] == [(5, 116), (25, 66)]
    busy, lived = 179, 111 + 64 + 41 + 32
    assert schedule.joules == pytest.approx(40 * (111 + 41) + 30 * busy + 15 * (lived - busy))
    assert (schedule.met, schedule.utilisation) == (1, pytest.approx(busy / lived))
    assert violations(episode, schedule) == []


def _edited(schedule, part, at, **fields):
    records = list(getattr(schedule, part))
    records[at] = records[at]._replace(**fields)
    return schedule._replace(**{part: records})


FAULTS = [
    ("assignment", lambda s: s._replace(runs=s.runs[:-1])),
    ("assignment", lambda s: s._replace(runs=[*s.runs, s.runs[0]])),
    ("arrival", lambda s: _edited(s, "runs", 0, assigned=4)),
    ("dependency", lambda s: _edited(s, "runs", 2, assigned=24)),
    ("transfer", lambda s: _edited(s, "runs", 2, start=27.5, end=87.5)),
    ("transfer", lambda s: _edited(s, "runs", 3, start=44, end=64)),
    ("transfer", lambda s: _edited(s, "runs", 4, start=54, end=55)),
    ("duration", lambda s: _edited(s, "runs", 1, end=114)),
    ("lifetime", lambda s: _edited(s, "runs", 0, start=16, end=24)),
    ("lifetime", lambda s: _edited(s, "slots", 1, closed=80)),
    ("lifetime", lambda s: _edited(s, "hosts", 1, off=60)),
    ("overlap", lambda s: _edited(s, "runs", 4, slot=2)),
    ("queue", lambda s: _edited(_edited(s, "runs", 4, slot=2), "runs", 2, slot=2)),
    ("cores", lambda s: _edited(s, "hosts", 0, type=replace(HOST, cores=1))),
    ("memory", lambda s: _edited(s, "hosts", 0, type=replace(HOST, memory_gb=7))),
    ("met", lambda s: s._replace(met=0)),
    ("utilisation", lambda s: s._replace(utilisation=0.9)),
    ("joules", lambda s: s._replace(joules=s.joules - 1)),
]


@pytest.mark.parametrize(("rule", "spoil"), FAULTS, ids=[rule for rule, _ in FAULTS])
def test_the_checker_catches_each_kind_of_fault(played, rule, spoil):
    episode, schedule = played
    assert rule in [violation.rule for violation in violations(episode, spoil(schedule))]
    with pytest.raises(FairsteerError, match="unsound"):
        checked_score(episode, spoil(schedule))


@settings(max_examples=40)
@given(st.lists(workflows(), min_size=1, max_size=3), st.sampled_from([1, 6]), st.sampled_from([0, 0.5]))
def test_every_baseline_makes_sound_schedules(graphs, stretch, noise):
    episode = stream([Request(each, stretch) for each in graphs], noise, np.random.default_rng(1))
    for method in baselines().values():
        assert violations(episode, engine.simulate(episode, method)) == []


@pytest.mark.parametrize("name", baselines())
def test_no_method_sees_a_speed_before_the_task_ends(name, monkeypatch):
    episode = Episode([Request(generate("layers", 70, 30, np.random.default_rng(3)), 3)], [0.0], 0.3, 1)
    usual = engine.simulate(episode, baselines()[name])
    slowed = usual.runs[len(usual.runs) // 2]

    def paces(rng, noise, count):
        return [
            pace * (9 if at == slowed.task else 1) for at, pace in enumerate(draw_paces(rng, noise, count))
        ]

    monkeypatch.setattr(engine, "draw_paces", paces)
    other = engine.simulate(episode, baselines()[name])
    early = [[run[:4] for run in s.runs if run.assigned < slowed.end] for s in (usual, other)]
    assert early[0] == early[1] and len(early[0]) > len(usual.runs) // 2
    assert usual.runs != other.runs


def test_the_heuristics_are_far_better_than_chance():
    episodes = practices(4, 8, (10, 60))
    scores = {
        name: mean_score([checked_score(each, engine.simulate(each, method)) for each in episodes])
        for name, method in baselines().items()
    }
    chance = scores.pop("random")
    assert all(score.met > 0.8 > chance.met and score.joules < chance.joules for score in scores.values())


@pytest.mark.parametrize("family", FAMILIES)
def test_a_generated_workflow_has_the_size_asked_for(family):
    for size in (1, 2, 57):
        assert len(generate(family, size, 10, np.random.default_rng(size)).tasks) == size


def test_drawn_paces_have_the_stated_spread_and_tail():
    paces = np.array(draw_paces(np.random.default_rng(1), 0.3, 50_000))
    found = (paces.mean(), paces.std(), (paces > 1.4).mean())
    assert found == pytest.approx((1, 0.3, chance_of_over(1.4, 0.3)), abs=0.005)


def test_deadlines_come_before_energy():
    scores = {"sure": Score(0.99, 1, 100), "level": Score(0.99, 1, 90), "cheap": Score(0.985, 1, 10)}
    assert winner(scores, []) == winner(scores, ["cheap"]) == "level"
    assert winner(scores | {"ours": Score(0.99, 1, 89)}, ["ours"]) == "ours"
    assert winner(scores | {"ours": Score(1, 1, 91)}, ["ours"]) == "level"
