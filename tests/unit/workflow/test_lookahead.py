"""The lookahead heuristic, and what it knows of the tasks to come."""

import math

import pytest
from hypothesis import given

from fairsteer.advisers.workflow.baselines import baselines
from fairsteer.advisers.workflow.engine import Engine, simulate
from fairsteer.advisers.workflow.generate import practices
from fairsteer.advisers.workflow.lookahead import Lookahead
from fairsteer.advisers.workflow.platform import HostType, Platform, SlotType
from fairsteer.advisers.workflow.scenario import Episode, Request
from fairsteer.advisers.workflow.scores import checked_score, mean_score
from fairsteer.advisers.workflow.timing import time_workflow, widths
from support.graphs import graph, workflows

TWO_SLOTS = Platform((HostType("only", 4, 16, 1.0, 100),), (SlotType(1, 4, 1.0), SlotType(4, 16, 2.0)))


@given(workflows())
def test_a_width_is_the_mean_number_of_tasks_that_run_meanwhile(workflow):
    timing = time_workflow(workflow)
    spans = list(zip(timing.earliest_start, timing.earliest_end, strict=True))
    for (start, end), width in zip(spans, widths(timing), strict=True):
        shared = sum(max(0, min(end, last) - max(start, first)) for first, last in spans)
        assert width == pytest.approx(shared / (end - start) if end > start else 1)


def test_what_lies_ahead_worked_out_by_hand():
    fork = graph({"a": 10, "b": 40, "c": 40, "d": 20}, ["ab", "ac", "bd", "cd"])
    first, beside, _, last = Request(fork, 2, TWO_SLOTS).ahead
    assert first == pytest.approx((22 + 12, 100, 20 * math.sqrt(1 + 2 * math.log(2)) + 10))
    assert (beside, last) == (pytest.approx((12, 20, 10)), (0, 0, 0))


def test_prices_worked_out_by_hand():
    """A lone task of 100 s is due at 93 s. In the small slot it ends at 112 s, and in the large at 62 s."""
    request = Request(graph({"a": 100}), 1.5, TWO_SLOTS)
    method = Lookahead(soft_price=1, hard_price=2, fair=0, stay=0, vacancy=1, delay=10)
    prices = method.price(Engine(Episode([request], [0.0], 0.0, 1), "heft").advance())
    late = 3 * 19 * request.usual_joules / 93
    small = 15 * (100 + 0.3 * 14) + 120 + 40 * 114 * (2 - 100 / 456) + late
    large = 60 * (50 + 0.3 * 14) + 120 + 40 * 64 * (2 - 100 / 128)
    assert prices.joules == pytest.approx([small, large])
    assert (prices.best.slot_type.cores, prices.wait) == (4, False)


def test_short_tasks_share_few_hosts_if_there_is_time():
    fan = graph({str(at): 2 for at in range(200)})
    tight, loose = (
        simulate(Episode([Request(fan, stretch)], [0.0], 0.05, 1), Lookahead()) for stretch in (1.5, 6)
    )
    assert tight.met == loose.met == 1
    assert len(loose.hosts) <= 2 and loose.joules < tight.joules / 2


def test_it_uses_less_energy_than_partial_critical_paths():
    episodes = practices(8, 30, (10, 80))
    ours, theirs = (
        mean_score([checked_score(each, simulate(each, baselines()[name])) for each in episodes])
        for name in ("lookahead", "pcp")
    )
    assert ours.met > 0.9 and ours.joules < 0.97 * theirs.joules
