"""Times the placing of a large queue, with and without clustering, and says what clustering costs.

python benchmarks/placement_speed.py [--jobs 1000] [--nodes 2000]
"""

import argparse
import time
from statistics import median

import numpy as np

from fairsteer.advisers.placement.fleet import Fleet, Task
from fairsteer.advisers.placement.queue import place_all
from fairsteer.advisers.placement.ranking import work_by_class
from fairsteer.model.classes import Prediction
from fairsteer.model.cluster import Node, NodeDetail
from fairsteer.model.jobs import Size
from fairsteer.settings.advisers.placement import Placement

KINDS = (("gpu", 8, 64), ("gpu", 4, 32), ("standard", 8, 48), ("high-cpu", 0, 128), ("isolation", 4, 32))
HARDWARE = {"gpu": {"speed": {"ai": 1.7}, "idle_watts": 900}, "high-cpu": {"speed": {"compute": 1.3}}}


def nodes_of(count, random):
    """A third are empty, and the rest partly or wholly in use."""
    for number in range(count):
        (feature, gpus, cpus), part = KINDS[number % len(KINDS)], max(random.uniform(-0.5, 1), 0)
        detail = NodeDetail((feature,), 512, 0, Size(round(gpus * part), round(cpus * part)), 512 * part)
        yield Node(f"n{number}", (), Size(gpus, cpus), True, detail)


def jobs_of(count, random):
    """No two are alike."""
    for number in range(count):
        gpus = int(random.choice([0, 1, 1, 2, 4, 8]))
        need = (gpus, int(random.integers(1, 9)) * max(gpus // 2, 1), random.uniform(1, 100))
        chances = Prediction.of(random.dirichlet([2 if gpus else 0.01, 0.01 if gpus else 2, 1, 0.5]))
        yield Task(str(number), need, chances, random.uniform(600, 86400), int(random.choice([1] * 9 + [4])))


def timed(nodes, jobs, settings, cluster):
    """From the nodes' records on."""
    cpu, wall = time.process_time(), time.perf_counter()
    fleet = Fleet(nodes, settings)
    placed = place_all(fleet, jobs, cluster=cluster)
    return time.process_time() - cpu, time.perf_counter() - wall, fleet, placed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--jobs", type=int, default=1000)
    parser.add_argument("--nodes", type=int, default=2000)
    arguments, generator = parser.parse_args(), np.random.default_rng(0)
    cluster_nodes, queue = (
        list(nodes_of(arguments.nodes, generator)),
        list(jobs_of(arguments.jobs, generator)),
    )
    print("| Scoring | Clustered | CPU, s | Wall, s | Placed | Expected hours | Nodes left empty |")
    print("|---" * 7 + "|")
    for scoring in ("sum", "tchebycheff"):
        chosen = Placement.model_validate({"scoring": scoring, "hardware": HARDWARE})
        for clustered in (True, False):
            cpus, walls, fleets, results = zip(
                *(timed(cluster_nodes, queue, chosen, clustered) for _ in range(5)), strict=True
            )
            done = [(job, where) for job, where in zip(queue, results[0], strict=True) if len(where)]
            hours = sum((work_by_class(job) @ fleets[0].slowness)[where].max() for job, where in done) / 3600
            kind = f"{scoring} | {'yes' if clustered else 'no'}"
            times = f"{median(cpus):.3f} | {median(walls):.3f}"
            empty = (fleets[0].load == 0).sum()
            print(f"| {kind} | {times} | {len(done)} | {hours:,.0f} | {empty} |")
