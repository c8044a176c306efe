"""Times the planning of 1,000 tasks and of 10,000, by `workflow plan` and by each simulated method.

.venv/bin/python benchmarks/workflow_speed.py [METHOD...]

The workflows are generated, one wide and one in layers, with a medium deadline and 15% noise. A time covers
both, from the graph to the schedule, and is halved. Each simulated schedule is checked afterwards.
"""

import argparse
import time

import numpy as np

from fairsteer.advisers.workflow import comparison
from fairsteer.advisers.workflow.generate import generate
from fairsteer.advisers.workflow.planning import AtOnce, plan_workflow
from fairsteer.advisers.workflow.scenario import DEADLINES, Episode, Request
from fairsteer.advisers.workflow.scores import checked_score

FAMILIES = ("pipelines", "layers")


def seconds(method, size):
    """Of CPU and on the clock. No method stands for `workflow plan`."""
    taken = np.zeros(2)
    for family in FAMILIES:
        workflow = generate(family, size, 100, np.random.default_rng(1))
        episode = Episode([Request(workflow, DEADLINES["medium"])], [0.0], 0.15, 1)
        taken -= (time.process_time(), time.perf_counter())
        made = method.run([episode])[0] if method else plan_workflow(workflow, 86400, AtOnce(64), 0.15, 1)
        taken += (time.process_time(), time.perf_counter())
        if method:
            checked_score(episode, made)
    return taken / len(FAMILIES)


def main():
    methods = {"plan": None} | comparison.contestants(1, comparison.SHIPPED)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=["plan", "heft", "pcp", "lookahead", "gat-ppo"])
    for name in parser.parse_args().methods:
        seconds(methods[name], 20)
        small, large = seconds(methods[name], 1000), seconds(methods[name], 10_000)
        print(
            f"{name}: {small[0]:.2f} s and {large[0]:.2f} s of CPU, {large[0] / small[0]:.1f} times; "
            f"{small[1]:.2f} s and {large[1]:.2f} s on the clock",
            flush=True,
        )


if __name__ == "__main__":
    main()
