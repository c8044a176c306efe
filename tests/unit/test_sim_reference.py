"""The quick engine against a plain scheduler, on random clusters, traces and writes."""

import math
import random
from collections import Counter
from dataclasses import replace

import pytest

from fairsteer.model.jobs import Job, Size
from fairsteer.model.knobs import Field, Kind, Knob
from fairsteer.sim.accounts import Accounts
from fairsteer.sim.cluster import SimulatedCluster
from fairsteer.sim.fairtree import FairTree
from fairsteer.sim.site import Period, Site
from fairsteer.sim.trace import Association
from support.reference_slurm import Reference, fair_tree

TREE = {"north": "root", "south": "root", "a": "north", "b": "north", "c": "south", "idle": "south"}
NODES, GPUS = 4, 4


def random_trace(rng):
    with_nodes, trace = rng.random() < 0.5, []
    accounts = rng.choice([["a", "b", "c"], ["a", "b", "c", "north", "root"]])
    while len(trace) < 70:
        gpus = rng.choice([0, 0.5, 1, 1, 1, 2, 2, 3, 4, 5, 7, 8, 12, 16, 17])
        size = Size(gpus, nodes=rng.choice([0, 1, 2, 3, math.ceil(gpus / GPUS)]) if with_nodes else 0)
        names = (rng.choice(accounts), rng.choice("uvw"), rng.choice(["p", "q"]), rng.choice(["low", "high"]))
        submit, limit = rng.randint(0, 90), rng.choice([3, 7.5, 12, 40])
        for _ in range(rng.choice([1, 1, 2, 5])):
            submit += rng.choice([0, 0, 3])
            runtime = rng.choice([0, 0.2, 2, 5, 9.5, 20, 30])
            end = submit + rng.randint(0, 30) if rng.random() < 0.1 else None
            more = {"end": end, "timelimit": limit, "size": size, "runtime": runtime}
            trace.append(Job("", str(len(trace)), submit, *names, **more))
    return trace


def random_site(rng):
    weights = (rng.choice([0, 100, 1000, 10_000]) for _ in range(5))
    return Site(
        *weights,
        max_age=rng.choice([15, 200]),
        half_life=rng.choice([None, 30]),
        calc_period=rng.choice([3, 10]),
        user_gpus=rng.choice([{}, {"low": 5}]),
        requeue_delay=rng.choice([1, 6]),
        checkpoint=rng.choice([None, 3]),
        depth=rng.choice([None, 0, 2, 6]),
        user_fairshare=rng.random() < 0.7,
    )


def random_calendar(rng):
    shares = [{name: rng.choice([0, 1, 1, 5]) for name in ("north", "south")} for _ in range(3)]
    reset = rng.random() < 0.5
    return lambda moment: Period((moment // 47 + 1) * 47, shares[moment // 47 % 3], reset)


def meddle(rng, sim, plain):
    """One write or requeue, on both."""
    kind = rng.random()
    if kind < 0.2 and plain.running:
        job = rng.choice(plain.running)
        sim.requeue(sim.read_job(job.given.job_id))
        plain.requeue(job)
        return
    if kind < 0.4 and plain.waiting:
        knob = Knob(Kind.JOB, rng.choice(plain.waiting).given.job_id, Field.SITE_FACTOR)
        value = rng.choice([-500, 0, 500, 50_000])
    else:
        wanted = rng.choice([Field.PRIORITY, Field.PRIORITY, Field.FAIRSHARE, Field.GPU_CAP])
        sort = rng.choice(sorted({knob.kind for knob in sim.engine.values if knob.field == wanted}))
        knob = rng.choice([knob for knob in sim.engine.values if (knob.kind, knob.field) == (sort, wanted)])
        can_unset = wanted == Field.GPU_CAP or (wanted == Field.PRIORITY and sort != Kind.PARTITION)
        value = rng.choice([0, 3, 6, 9, *[None, None] * can_unset])
    sim.write([knob], value)
    plain.write(knob, value)


def assert_within_the_nodes(engine):
    running = engine.running
    assert engine.gpus[running].sum() == NODES * GPUS - engine.backfill.free <= NODES * GPUS
    used = Counter()
    for job, placement in getattr(engine.backfill, "placements", {}).items():
        parts = dict(placement)
        used.update(parts)
        assert sum(parts.values()) == engine.gpus[job]
        if nodes := min(engine.trace.nodes[job], engine.gpus[job]):
            assert len(parts) == nodes
            assert max(parts.values()) - min(parts.values()) <= 1
    assert max(used.values(), default=0) <= GPUS


@pytest.mark.parametrize("seed", range(70))
def test_the_schedule_is_that_of_the_plain_scheduler(seed):
    rng = random.Random(seed)
    trace, site, calendar = random_trace(rng), random_site(rng), random_calendar(rng)
    if seed % 2 and not any(job.size.nodes for job in trace):
        site = replace(site, reservations=rng.choice([2, 6]))
    patience = rng.choice([0, 20, 45, 45, 80])
    cluster = {"nodes": NODES, "gpus_per_node": GPUS, "accounts": TREE, "site": site, "calendar": calendar}
    sim = SimulatedCluster(trace, name="sim", start=0, patience=patience, **cluster)
    plain = Reference(trace, NODES, GPUS, TREE, patience, site, calendar)
    plain.advance(0)
    while sim.now < 130:
        for _ in range(rng.choice([0, 1, 3])):
            meddle(rng, sim, plain)
        moment = sim.now + rng.choice([1, 2, 9, 25])
        sim.advance(moment)
        plain.advance(moment)
        assert_within_the_nodes(sim.engine)
        queue = {job.job_id: job.priority for job in sim.snapshot().queue}
        assert [queue[job.given.job_id] for job in plain.waiting] == list(map(plain.priority, plain.waiting))
    sim.finish()
    plain.advance(300)
    records = list(sim.hindsight())
    assert Counter((r.job_id, r.start, r.end, r.state) for r in records) == Counter(plain.runs)
    assert sim.engine.lost_hours == pytest.approx(plain.lost / 3600)
    assert len({record.key for record in records}) == len(records)
    for record in records:
        if record.start is not None:
            assert trace[int(record.job_id)].submit <= record.eligible <= record.start
            assert record.start <= record.eligible + patience


@pytest.mark.parametrize("half_life", [None, 3])
def test_fair_tree_is_the_plain_walk_on_ragged_trees_with_many_ties(half_life):
    site = Site(fairshare_weight=1, half_life=half_life, calc_period=1)
    decay = 0.5 ** (1 / half_life) if half_life else 1
    for rng in map(random.Random, range(150)):
        tree = {}
        for name in "abcde":
            tree[name] = rng.choice(["root", *tree])
        users = list(dict.fromkeys((rng.choice(["root", *tree]), rng.choice("uv")) for _ in range(8)))
        accounts = Accounts(tree, [Association(user, account, "p", "q") for account, user in users], site)
        quick, shares = FairTree(accounts, site, 0), {name: rng.choice([0, 1, 1, 1, 2]) for name in tree}
        for name, share in shares.items():
            quick.set_share(accounts.number[name], share)
        now, usage = 0, dict.fromkeys(users, 0)
        for _ in range(2):
            held, seconds = [rng.choice([0, 1, 1, 2]) for _ in users], rng.choice([1, 6])
            for number, gpus in enumerate(held):
                quick.hold(number, gpus, now)
            for _ in range(seconds):
                usage = {user: usage[user] * decay + gpus for user, gpus in zip(users, held, strict=True)}
            quick.calculate(now := now + seconds)
            expected = fair_tree(tree, shares, usage)
            assert quick.points().tolist() == pytest.approx([float(expected[user]) for user in users])
            for number, gpus in enumerate(held):
                quick.hold(number, -gpus, now)
