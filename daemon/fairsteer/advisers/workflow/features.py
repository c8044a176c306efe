"""What the agents see. All are ratios, so that a policy carries over to workflows of other sizes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fairsteer.advisers.workflow.floor import Floor, Flow
from fairsteer.advisers.workflow.offer import Offer, Option
from fairsteer.advisers.workflow.scenario import Request

NODE_FEATURES = 12
STATE_FEATURES = 24
OPTION_FEATURES = 24
OUTLOOK_FEATURES = 17
OUTLOOK_SIZES = 4
"""The first so many are amounts, in which what is still to pay is roughly linear."""
BLAME = 0.8
CAUTION = 3.5
"""Standard deviations added to a run time, where a cautious end is wanted."""
_WAIT = (1.0,) + (0.0,) * (OPTION_FEATURES - 1)


class Graph(NamedTuple):
    nodes: NDArray[np.float32]
    edges: NDArray[np.int64]
    """Two rows: parents and children."""


def merged(requests: Sequence[Request]) -> Graph:
    """The workflows' tasks in turn, and then a dummy entry and a dummy exit that join them."""
    entry = sum(len(request.work) for request in requests)
    rows: list[Sequence[float]] = []
    edges: list[tuple[int, int]] = []
    for request in requests:
        first, workflow = len(rows), request.workflow
        rows += _nodes(request)
        edges += [(first + edge.parent, first + edge.child) for edge in workflow.edges]
        edges += [(entry, at) for at, parents in enumerate(workflow.incoming, first) if not parents]
        edges += [(at, entry + 1) for at, children in enumerate(workflow.outgoing, first) if not children]
    rows += [(0.0,) * NODE_FEATURES] * 2
    return Graph(np.arcsinh(np.array(rows, np.float32)), np.array(edges, np.int64).T)


def _nodes(request: Request) -> list[Sequence[float]]:
    timing, deadline, workflow = request.timing, request.deadline, request.workflow
    link, mean = request.platform.between_hosts, request.total_work / len(request.work) + 1e-9
    return [
        (
            request.work[at] / mean,
            10 * takes / deadline,
            10 * request.work[at] / deadline,
            request.platform.host_boot / takes,
            max((edge.bytes for edge in workflow.incoming[at]), default=0) / link / takes,
            max((edge.bytes for edge in workflow.outgoing[at]), default=0) / link / takes,
            len(workflow.incoming[at]) / 3,
            len(workflow.outgoing[at]) / 3,
            2 * timing.sub_deadline[at] / deadline,
            2 * timing.earliest_start[at] / timing.length,
            2 * (deadline - timing.latest_end[at]) / timing.length,
            2 * (timing.latest_start[at] - timing.earliest_start[at]) / deadline,
        )
        for at, takes in enumerate(request.reference)
    ]


def observe(
    offer: Offer, options: Sequence[Option | None], placing: bool
) -> tuple[Sequence[float], list[Sequence[float]]]:
    """The state, and a row for each option. None stands for waiting."""
    floor, flow, task = offer.floor, offer.flow, offer.task
    request, now, noise, p = flow.request, floor.now, floor.noise, floor.platform
    deadline, usual, reference = request.deadline, request.usual_joules, request.reference[task]
    sub_deadline, latest = offer.sub_deadline, offer.latest_end
    window, left = max(sub_deadline - now, reference), max(flow.due - now, reference)
    least = (offer.work + p.slot_boot) * p.least_joules
    real = [option for option in options if option]
    soonest, cheapest = min(o.end for o in real), min(o.joules(BLAME) for o in real) + least / 100
    smallest = min(o.own + o.stay for o in real)

    def row(o: Option) -> Sequence[float]:
        takes = o.end - o.start + p.slot_boot
        free = (o.host.cores if o.host else o.host_type.cores) - (0 if o.slot else o.slot_type.cores)
        return (
            0,
            o.slot is None,
            o.host is None,
            o.slot_type.speed / 2 - 1,
            4 * (o.host_type.speed - 1),
            (sub_deadline - o.end) / takes,
            (sub_deadline - o.safe_end(CAUTION * noise)) * 10 / deadline,
            o.safe_end(CAUTION * noise) <= sub_deadline,
            (latest - o.end) / (takes * (noise + 0.03)) / 4,
            (latest - o.safe_end(CAUTION * noise)) * 10 / deadline,
            2 * (o.end - now) / window,
            (o.start - now) / reference,
            (o.end - soonest) * 20 / deadline,
            max(0, o.end + flow.due - latest - flow.projected) * 20 / deadline,
            o.own / least,
            o.stay / least,
            o.fair / least,
            5 * (o.joules(BLAME) / cheapest - 1),
            30 * (o.own + o.stay - smallest) / usual,
            2 * free / o.host_type.cores,
            o.company * o.slot_type.cores / o.host_type.cores,
            ((o.host.until if o.host else now) - o.end) / takes,
            (o.received - now) / takes,
            bool(offer.source and o.host is offer.source.host),
        )

    state = (
        placing,
        6 * noise,
        (sub_deadline - now) / reference / 2,
        (latest - now) / reference / 2,
        (latest - soonest) * 10 / deadline,
        2 * (flow.due - now) / deadline,
        3 * (flow.due - latest) / deadline,
        10 * (flow.due - flow.projected) / deadline,
        p.host_boot / window,
        (len(flow.ready) - 1) / 4,
        flow.flying / 4,
        flow.ready_work / len(flow.ready) / (offer.work + p.slot_boot),
        flow.ready_work / window / 8,
        flow.ready_work / window / max(flow.speed, 0.5) * 2,
        flow.unassigned_work / left / 8,
        flow.unassigned_work / left / max(flow.speed, 0.5) * 2,
        2 * (flow.expected_ends / flow.flying - now) / window if flow.flying else 0,
        30 * least / usual,
        3 * flow.unassigned_work * p.least_joules / usual,
        left * p.least_joules * 3 / usual,
        10 * _paid(floor) / usual,
        cheapest / least - 1,
        len(floor.flows) - 1,
        floor.hosts_on / 3,
    )
    return state, [row(option) if option else _WAIT for option in options]


def _paid(floor: Floor) -> float:
    """The free cores of hosts that stay on anyway, as joules."""
    spare = sum(host.cores * max(host.until - floor.now, 0) for host in floor.roomy_hosts())
    return spare * floor.platform.least_joules


def outlook(floor: Floor, flow: Flow, usual: float) -> Sequence[float]:
    """What the critic sees of a workflow. Nothing of the task at hand is in it, so it changes smoothly."""
    request, p, now = flow.request, floor.platform, max(floor.now, flow.arrival)
    deadline, length = request.deadline, request.timing.length
    projected = max(flow.projected, flow.arrival + length)
    ends = flow.expected_ends / flow.flying - now if flow.flying else 0.0
    left = max(flow.due - now, deadline / 20)
    unassigned = (flow.unfinished - flow.flying) / len(request.work)
    return (
        flow.unassigned_work * p.least_joules / usual,
        max(projected - now - ends, 0) * 25 * p.least_joules / usual,
        unassigned,
        _paid(floor) / usual / max(len(floor.flows), 1),
        6 * floor.noise,
        request.stretch / 3,
        2 * (flow.due - now) / deadline,
        10 * (flow.due - projected) / deadline,
        (flow.due - projected) / (max(projected - now, 0) + deadline / 50),
        flow.unassigned_work / left / 8,
        request.total_work / deadline / 8,
        flow.speed * left / (flow.unassigned_work + deadline / 20) / 2,
        5 * ends / deadline,
        len(request.work) / 50,
        10 * p.host_boot / deadline,
        2 * flow.ready_work / (request.total_work + 1),
        len(floor.flows) - 1,
    )
