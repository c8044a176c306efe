"""No plan breaks a guard, whatever the cluster looks like."""

import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from fairsteer.actuation.restore import release
from fairsteer.model.cluster import Standing
from fairsteer.model.knobs import Field, Kind
from fairsteer.model.times import HOUR
from support.stage import DOMAINS, Stage, cap, decision, open_store, steering

GPUS, TOP = 64, 1000
OWN = {name: name for name in DOMAINS}
LEVERS = {
    "account_priority": ({"top": TOP}, Kind.ACCOUNT, Field.PRIORITY),
    "job_site_factor": ({"top": TOP}, Kind.JOB, Field.SITE_FACTOR),
    "fairshare": ({"top": TOP}, Kind.ACCOUNT, Field.FAIRSHARE),
    "qos_priority": ({"top": TOP, "qos": OWN}, Kind.QOS, Field.PRIORITY),
    "partition_priority": ({"top": TOP, "partitions": OWN}, Kind.PARTITION, Field.PRIORITY),
    "gpu_caps": ({}, Kind.ACCOUNT, Field.GPU_CAP),
}
accounts = st.sampled_from([*DOMAINS, "stranger"])
events = st.tuples(
    st.sampled_from(["ran", "runs", "waits", "waits", "capped", "cpu", "drain"]), accounts, st.integers(1, 40)
)


@settings(max_examples=120)
@given(
    levers=st.sets(st.sampled_from(sorted(LEVERS)), min_size=1),
    shares=st.tuples(st.integers(1, 99), st.integers(0, 99), st.integers(0, 99)),
    rounds=st.lists(st.lists(events, min_size=2, max_size=8), min_size=2, max_size=4),
    site_values=st.lists(st.none() | st.integers(0, 70), min_size=6, max_size=6),
    max_writes=st.integers(1, 20),
    step=st.integers(1, 100),
    scoped=st.booleans(),
    hard=st.booleans(),
    strategy=st.sampled_from(["steer", "paper"]),
)
def test_no_plan_breaks_a_guard(
    levers, shares, rounds, site_values, max_writes, step, scoped, hard, strategy
):
    stage = Stage(GPUS, [*DOMAINS, "stranger"])
    preset = [k for k in stage.values if k.kind == Kind.ACCOUNT and k.field != Field.FAIRSHARE]
    stage.values |= dict(zip(preset, site_values, strict=False))
    originals, untouchable = dict(stage.values), {"stranger"}
    domains = {
        name: {"share": share, "accounts": [name]} for name, share in zip(DOMAINS, shares, strict=True)
    }
    domains["bio"] |= {"ceiling": "30%", "hard_ceiling": hard}
    policy = decision(domains, scope={"exclude_partitions": ["cpu"] if scoped else []})
    with tempfile.TemporaryDirectory() as folder:
        store = open_store(Path(folder))
        guards = {"max_writes": max_writes, "max_step": f"{step}%"}
        chosen = {name: LEVERS[name][0] for name in levers}
        daemon = steering(stage, store, chosen, policy, guards=guards, controller={"strategy": strategy})
        for happenings in rounds:
            stage.now += HOUR
            for event in happenings:
                untouchable |= happen(stage, *event)
            before, stage.writes = dict(stage.values), []

            cycle, _ = daemon.cycle()

            assert cycle.outcome != "failed", cycle.verdict
            assert len(stage.writes) <= max_writes
            for knob, new in stage.writes:
                assert (knob.kind, knob.field) in {LEVERS[name][1:] for name in levers}
                assert knob.name not in untouchable
                assert not (scoped and knob.kind == Kind.ACCOUNT and knob.field != Field.GPU_CAP)
                if knob.field == Field.GPU_CAP:
                    check_cap(stage, knob, before[knob], new, originals[knob], step)
                else:
                    assert 0 <= new <= TOP
                    assert abs(new - (before[knob] or 0)) <= TOP * step / 100
        assert release(daemon.writer).complete
        store.database.close()
    assert stage.values == {knob: originals.get(knob, 0) for knob in stage.values}


def happen(stage, what, account, gpus):
    """Returns the ids of new jobs that fairsteer must leave alone."""
    if what == "drain":
        for job in [job for job in stage.records.values() if job.account == account and job.end is None]:
            stage.leaves(job, end=stage.now, elapsed=stage.now - (job.start or stage.now))
    elif what == "capped":
        job = stage.waits(account, gpus, standing=Standing.CAPPED)
        return {job.job_id} if account == "stranger" else set()
    elif what == "cpu":
        return {stage.waits(account, 0, partition="cpu").job_id}
    elif (
        what != "runs"
        or gpus + sum(j.size.gpus for j in stage.queue if j.standing == Standing.RUNNING) <= GPUS
    ):
        job = getattr(stage, what)(account, gpus)
        return {job.job_id} if account == "stranger" or what != "waits" else set()
    return set()


def check_cap(stage, knob, old, new, original, step):
    if new == original:
        return
    assert knob == cap(knob.name)
    assert original is None or new < original
    assert new >= max(
        [1, *(j.size.gpus for j in stage.queue if j.account == knob.name and j.standing != Standing.RUNNING)]
    )
    assert min(GPUS, GPUS if old is None else old) - new <= max(1, GPUS * step / 100)
