from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairsteer.advisers.workflow.planning import AtOnce, plan_workflow
from fairsteer.advisers.workflow.timing import time_workflow
from fairsteer.errors import InputError
from support.graphs import graph, workflows

FORK = graph({"a": 10, "b": 20, "c": 2, "d": 6, "e": 10}, ["ab", "be", "ac", "cd", "de"])


def test_times_worked_out_by_hand():
    timing = time_workflow(FORK, 80)
    assert timing.earliest_start == [0, 10, 10, 12, 30]
    assert timing.latest_end == [50, 70, 64, 70, 80]
    assert (timing.critical_path, timing.length) == ([0, 1, 4], 40)
    assert timing.sub_deadline == pytest.approx([20, 60, 30, 60, 80])


def test_a_transfer_can_make_a_path_critical():
    heavy = graph({"a": 1, "b": 5, "c": 1}, {"ab": 0, "ac": 100})
    assert time_workflow(heavy).critical_path == [0, 1]
    assert time_workflow(heavy, bandwidth=10).critical_path == [0, 2]


@given(workflows(), st.sampled_from([0.5, 1, 3]))
def test_sub_deadlines_leave_every_task_its_part_of_the_slack(workflow, stretch):
    length = time_workflow(workflow, bandwidth=1e8).length
    timing = time_workflow(workflow, stretch * length, bandwidth=1e8)
    due, takes = timing.sub_deadline, [task.runtime for task in workflow.tasks]
    for at, end in enumerate(timing.earliest_end):
        assert stretch * end - 1e-6 <= due[at] <= stretch * length + 1e-6
    for parent, child, size in workflow.edges:
        assert due[child] - due[parent] >= stretch * (takes[child] + size / 1e8) - 1e-6
    sizes = {edge[:2]: edge.bytes for edge in workflow.edges}
    path = timing.critical_path
    on_path = sum(takes[at] for at in path) + sum(sizes[pair] / 1e8 for pair in pairwise(path))
    assert on_path == pytest.approx(length)


def test_a_long_chain_needs_no_recursion():
    names = [str(at) for at in range(5000)]
    chain = graph(dict.fromkeys(names, 1), list(pairwise(names)))
    assert time_workflow(chain, 10_000).sub_deadline[2499] == pytest.approx(5000)


@settings(max_examples=25)
@given(workflows(), st.integers(1, 4), st.integers(4, 9), st.integers(2, 4))
def test_a_plan_keeps_to_dependencies_and_room(workflow, places, cpus, gpus):
    plan = plan_workflow(workflow, 2000, AtOnce(places, cpus, gpus), 0.2, 1)
    assert all(plan.starts[e.child] >= plan.ends[e.parent] - 1e-9 for e in workflow.edges)
    spans = list(zip(workflow.tasks, plan.starts, plan.ends, strict=True))
    for moment in plan.starts:
        running = [task for task, start, end in spans if start <= moment + 1e-6 < end]
        assert len(running) <= places
        assert sum(task.cpus for task in running) <= cpus
        assert sum(task.gpus for task in running) <= gpus


def test_the_chance_is_that_of_the_distribution():
    one = graph({"a": 100})
    median = 100 / 1.09**0.5
    assert plan_workflow(one, median, AtOnce(), 0.3, 1).chance == pytest.approx(0.5, abs=0.07)
    assert [plan_workflow(one, due, AtOnce(), 0, 1).chance for due in (99, 100)] == [0, 1]
    assert plan_workflow(one, 100, AtOnce(), 0, 1, delay=1).chance == 0


def test_the_order_that_meets_the_deadline_is_served():
    lopsided = graph({"a": 1, "b": 1, "c": 2})
    plan = plan_workflow(lopsided, 2, AtOnce(tasks=2), 0, 1)
    assert (plan.method, plan.makespan, plan.order[0]) == ("heft", 2, 2)


def test_a_task_that_never_fits_is_named():
    with pytest.raises(InputError, match=r"'a' could never start: GPUs at once are limited to 2.*needs 4"):
        plan_workflow(graph({"a": 1}, gpus=4), 10, AtOnce(gpus=2), 0, 1)
