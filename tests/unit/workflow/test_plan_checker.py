"""The checker that audits what `workflow plan` prints."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairsteer.advisers.workflow import planning
from fairsteer.advisers.workflow.plan_checker import PlanChecker
from fairsteer.advisers.workflow.planning import AtOnce, plan_workflow
from fairsteer.errors import FairsteerError
from support import cli
from support.graphs import graph, workflows
from support.workflows import write_workflow

RUNTIMES = {"a": 10, "b": 20, "c": 5, "d": 0}
FORK = graph(RUNTIMES, ["ab", "ac", "bd"], cpus=3, gpus=2)
STARTS, ENDS = [1, 12, 12, 33], [11, 32, 17, 33]


def broken(starts=STARTS, ends=ENDS, room=(2, 6, 4), delay=1):
    found = PlanChecker(FORK, room, delay).violations(list(RUNTIMES.values()), starts, ends)
    return [violation.rule for violation in found]


def test_a_plan_worked_out_by_hand_passes():
    plan = plan_workflow(FORK, 60, AtOnce(2, 6, 4), 0.2, 1, delay=1)
    assert (plan.starts, plan.ends, broken()) == (STARTS, ENDS, [])
    assert broken([0, 10, 30, 35], [10, 30, 35, 35], (1, 3, 2), 0) == []


@pytest.mark.parametrize(
    ("rule", "fault"),
    [
        ("assignment", {"starts": STARTS[:3], "ends": ENDS[:3]}),
        ("assignment", {"ends": [11, math.nan, 17, 33]}),
        ("arrival", {"starts": [0, 12, 12, 33], "ends": [10, 32, 17, 33]}),
        ("dependency", {"starts": [1, 12, 10, 33], "ends": [11, 32, 15, 33]}),
        ("dependency", {"starts": [1, 12, 11.5, 33], "ends": [11, 32, 16.5, 33]}),
        ("duration", {"ends": [11, 32, 16, 33]}),
        ("duration", {"ends": [11, 32, 18, 33]}),
        ("tasks", {"room": (1, 6, 4)}),
        ("CPUs", {"room": (2, 5, 4)}),
        ("GPUs", {"room": (2, 6, 3)}),
    ],
)
def test_each_kind_of_fault_is_caught(rule, fault):
    assert broken(**fault) == [rule]


@settings(max_examples=25)
@given(workflows(), st.integers(1, 4), st.sampled_from([0, 0.1, 600]))
def test_the_least_room_that_passes_is_the_most_that_runs_at_once(workflow, places, delay):
    plan = plan_workflow(workflow, 2000, AtOnce(places), 0.2, 1, delay)
    spans = list(zip(plan.starts, plan.ends, strict=True))
    peak = max(sum(start <= moment < end for start, end in spans) for moment in plan.starts)
    times = ([task.runtime for task in workflow.tasks], plan.starts, plan.ends)
    found = [PlanChecker(workflow, AtOnce(most), delay).violations(*times) for most in (peak, peak - 1)]
    assert [[violation.rule for violation in each] for each in found] == [[], ["tasks"]]


@pytest.mark.parametrize("in_trials", [False, True])
def test_a_planner_that_ignores_the_room_is_stopped(in_trials, monkeypatch):
    sound = planning._run

    def careless(workflow, urgency, takes, room, delay):
        trial = takes != list(RUNTIMES.values())
        return sound(workflow, urgency, takes, AtOnce() if trial == in_trials else room, delay)

    monkeypatch.setattr(planning, "_run", careless)
    with pytest.raises(FairsteerError, match=r"unsound.*4 GPUs at once, where 2 are allowed"):
        plan_workflow(FORK, 60, AtOnce(gpus=2), 0.2, 1)


def test_the_command_writes_no_unsound_plan(tmp_path, monkeypatch):
    tasks = {"a": {"runtime": "1h"}, "b": {"runtime": "1h", "after": ["a"]}}
    flow, picture = write_workflow(tmp_path / "flow.yaml", tasks), tmp_path / "plan.svg"
    monkeypatch.setattr(planning, "_run", lambda _, __, takes, *___: planning._Spans([0, 0], takes))
    result = cli.run("workflow", "plan", flow, "-o", picture)
    assert result.code == 1 and "task 'b' does not wait for task 'a'" in result.err
    assert not picture.exists()
