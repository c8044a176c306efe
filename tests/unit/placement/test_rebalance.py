"""Thresholds, the gain test, emptying nodes and powering them down."""

import numpy as np
import pytest

from fairsteer.advisers.placement.rebalance import adapted, rebalance
from fairsteer.model.times import HOUR
from fairsteer.settings.advisers.placement import Rebalance
from support.fleets import FAST, fleet, node, task


def advice(cluster, running, waiting=(), high=0.85):
    for job in running:
        cluster.take(job, job.on)
    before = cluster.free.copy()
    found = rebalance(cluster, running, waiting, high)
    assert (cluster.free == before).all()
    return found


def runs(name, on, gpus=1, **more):
    return task(**{"seconds": 10 * HOUR, "ran": HOUR} | more, gpus=gpus, name=name, on=(on,))


def moves(found):
    return [(move.job, move.target, move.why) for move in found.moves]


@pytest.mark.parametrize(
    ("high", "missed", "jobs", "then"),
    [
        (0.85, 6, 100, 0.83),
        (0.85, 5, 100, 0.85),
        (0.85, 1, 100, 0.85),
        (0.85, 0, 100, 0.86),
        (0.85, 0, 0, 0.85),
        (0.41, 9, 9, 0.4),
        (0.98, 0, 9, 0.98),
    ],
)
def test_the_threshold_follows_the_missed_goals(high, missed, jobs, then):
    assert adapted(high, missed, jobs, Rebalance()) == then


@pytest.mark.parametrize(("left", "moved"), [(2 * 470, False), (2 * 471, True)])
def test_a_move_must_gain_thirty_seconds(left, moved):
    """It costs 300 s of lost work, 20 s for 10 GB, and 120 s of warming up."""
    cluster = fleet(node("s", "standard"), node("g", "gpu"), hardware=FAST)
    found = advice(cluster, [runs("a", 0, 4, seconds=left, ran=HOUR + 300, memory=10)])
    assert [move[1:] for move in found.moves] == [("s", "g", "faster", 471, 440, 31)] * moved


def test_the_class_priority_weighs_the_time_saved():
    cluster = fleet(node("s", "standard"), node("g", "gpu"), hardware=FAST, priority={"ai": 0.008})
    assert advice(cluster, [runs("a", 0, 4)]).moves == []


def test_a_shared_node_is_relieved_of_its_least_job_and_no_more():
    jobs = [runs("a", 0, 3), runs("b", 0, 2, kind="light"), runs("c", 0, 3), runs("alone", 1, 8)]
    nodes = [node("hot", "standard"), node("own", "standard"), node("cool", "standard", used=3)]
    assert moves(advice(fleet(*nodes), jobs)) == [("b", "cool", "relieve")]
    found = advice(fleet(*nodes, rebalance={"crowding": 0}), jobs)
    assert (found.moves, found.overloaded) == ([], ["hot"])


def test_a_light_node_is_emptied_wholly_or_not_at_all():
    nodes = [node("low"), node("busy", used=4), node("empty")]
    found = advice(fleet(*nodes), [runs("a", 0), runs("b", 0)])
    assert moves(found) == [("a", "busy", "empty"), ("b", "busy", "empty")]
    assert (found.drain, found.power_down, found.saved_watts) == (["low"], ["empty"], 2 * 585)
    for cluster, second in (
        (fleet(*nodes), runs("b", 0, movable=False)),
        (fleet(nodes[0], node("busy", used=5)), runs("b", 0)),
        (fleet(node("low", "gpu"), node("slow", "standard", used=4), hardware=FAST), runs("b", 0)),
    ):
        found = advice(cluster, [runs("a", 0), second])
        assert (found.moves, found.drain) == ([], [])


def test_nodes_stay_on_for_waiting_jobs_and_for_the_margin():
    nodes = [node("s", "standard"), node("g1", "gpu"), node("g2", "gpu"), node("off", state="powered_down")]
    cluster = fleet(*nodes, node("closed", takes_jobs=False), hardware=FAST)
    assert advice(cluster, []).power_down == ["s", "g1", "g2"]
    assert advice(cluster, [], [task(gpus=8)]).power_down == ["s", "g2"]
    cluster.margin = 9
    assert advice(cluster, []).power_down == ["s"]


def test_room_that_is_being_gathered_for_a_wide_job_is_left_alone():
    nodes, wide = [node("s", "standard"), node("g", "gpu")], task(gpus=8, nodes=2)
    found = advice(fleet(*nodes, hardware=FAST), [runs("a", 0, 4)], [wide])
    assert (found.moves, found.power_down) == ([], [])
    assert advice(fleet(*nodes, hardware=FAST), [runs("a", 0, 4)], [wide._replace(nodes=3)]).moves


@pytest.mark.parametrize("seed", range(10))
def test_the_moves_can_be_made_in_order_and_empty_what_they_say(seed):
    random = np.random.default_rng(seed)
    nodes = [node(f"n{n}", ("gpu", "standard")[n % 2]) for n in range(12)]
    jobs = [
        runs(
            f"{n}.{k}",
            n,
            int(random.integers(1, 3)),
            ran=random.uniform(0, 9000),
            movable=random.random() < 0.9,
        )
        for n in range(12)
        for k in range(random.integers(5))
    ]
    cluster = fleet(*nodes, hardware=FAST)
    found, by_name = advice(cluster, jobs), {job.name: job for job in jobs}
    used = dict(zip(cluster.names, 8 - cluster.free[0], strict=True))
    for move in found.moves:
        job = by_name.pop(move.job)
        used[move.source] -= job.need[0]
        used[move.target] += job.need[0]
        assert job.movable and move.gain > 30 and used[move.target] <= 0.85 * 8
    assert found.moves and {*found.drain, *found.power_down} == {name for name in used if not used[name]}
