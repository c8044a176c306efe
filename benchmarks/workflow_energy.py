"""Shows where each workflow method's energy goes, and how little any method could use.

.venv/bin/python benchmarks/workflow_energy.py [METHOD...] [--episodes 200]

The episodes are generated, and new to training and tuning. The figures are in % of the energy that the work
alone takes, in the smallest slots of full frugal hosts.
"""

import argparse
from statistics import geometric_mean

import numpy as np

from fairsteer.advisers.workflow import comparison
from fairsteer.advisers.workflow.generate import practices
from fairsteer.advisers.workflow.scores import checked_score, mean_score
from fairsteer.advisers.workflow.timing import time_workflow

PARTS = ("Larger slots", "Faster hosts", "Idle slots", "Unfilled hosts")


def per_second(kind, machine):
    """Joules for a second of work, if the host is full."""
    return machine.watts * kind.cores / machine.cores / kind.speed / machine.speed


def bound(episode, paces):
    """No schedule with this luck takes less, whatever its deadlines and transfers.

    Hosts draw at least their busy cores' part of their static power. They also draw at least the whole of it
    under one chain of tasks, and through one start. So they draw at least any mix of the two.
    """
    p, found = episode.platform, []
    full, alone = np.array(
        [
            (per_second(kind, host), host.watts / kind.speed / host.speed)
            for kind in p.slots
            for host in p.hosts
        ]
    ).T
    work = np.concatenate([request.work for request in episode.requests])
    luck, first = np.concatenate(paces)[:, None], 0
    start = min(host.watts for host in p.hosts) * (p.host_boot + p.slot_boot)
    for request in episode.requests:
        chain = np.zeros((len(work), 1))
        chain[first + np.array(time_workflow(request.workflow).critical_path)] = 1
        first += len(request.work)
        for mix in np.linspace(0, 1, 11):
            rates = (1 - p.static) * full + p.static * luck * ((1 - mix) * full + mix * chain * alone)
            found.append(work @ rates.min(1) + mix * p.static * start)
    return max(found)


def parts(episode, schedule):
    """The work's part of the energy, and then those of `PARTS`."""
    p, slots, hosts = episode.platform, schedule.slots, schedule.hosts
    work = larger = running = taken = 0.0
    for run in schedule.runs:
        kind, machine = slots[run.slot].type, hosts[slots[run.slot].host].type
        seconds = episode.requests[run.flow].work[run.task]
        work += seconds * p.least_joules
        larger += seconds * p.least_joules * kind.cores / kind.speed
        running += seconds * per_second(kind, machine)
    for slot in slots:
        machine = hosts[slot.host].type
        taken += (slot.closed - slot.opened) * machine.watts * slot.type.cores / machine.cores
    unfilled = p.static * (sum((host.off - host.on) * host.type.watts for host in hosts) - taken)
    return np.diff([0, work, larger, running, schedule.joules - unfilled, schedule.joules]) / schedule.joules


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=["heft", "edf", "pcp", "lookahead", "gat-ppo"])
    parser.add_argument("--episodes", type=int, default=200)
    given, methods = parser.parse_args(), comparison.contestants(1, comparison.SHIPPED)
    episodes = practices(3, given.episodes)
    unit = (
        geometric_mean(sum(r.total_work for r in e.requests) * e.platform.least_joules for e in episodes)
        / 100
    )
    print("| Method | Deadlines met | Energy | " + " | ".join(PARTS) + " |")
    for name in given.methods:
        made = methods[name].run(episodes)
        bounds = [bound(episode, each.paces) for episode, each in zip(episodes, made, strict=True)]
        assert all(least <= each.joules for least, each in zip(bounds, made, strict=True))
        score = mean_score(list(map(checked_score, episodes, made)))
        # What is above the work's 100 is shared out as in the mean episode.
        shares = np.mean(list(map(parts, episodes, made)), 0)[1:]
        cells = [score.joules / unit, *(shares / shares.sum() * (score.joules / unit - 100))]
        print(f"| `{name}` | {score.met:.1%} | " + " | ".join(f"{c:.0f}" for c in cells) + " |", flush=True)
    print(f"The lower bound is {geometric_mean(bounds) / unit:.0f}.")


if __name__ == "__main__":
    main()
