from dataclasses import replace

import pytest

from fairsteer.model.jobs import Job, Size
from fairsteer.model.jobtable import JobTable
from fairsteer.model.knobs import Field, Kind, Knob
from fairsteer.model.times import DAY, HOUR
from fairsteer.policy.timeline import Decision
from fairsteer.settings.config import Config
from fairsteer.whatif.replay import replay
from fairsteer.whatif.strategies import Simulation
from fairsteer.whatif.trial import CLUSTER, Trial
from support.stage import START, decision

WEEK = 7 * DAY


def policy(ai=75, mat=25, **more):
    return decision(
        {"ai": {"share": ai, "accounts": ["ai"]}, "mat": {"share": mat, "accounts": ["m*"]}}, **more
    )


def job(account, at=0, hours=2, **fields):
    size = {"timelimit": hours * HOUR, "runtime": hours * HOUR, "size": Size(1)}
    return Job("", "", START + at, account, "ann", **size | fields)


def trial(jobs, strategy="fairtree", decided=None, **more):
    table = JobTable.of(one._replace(job_id=f"j{number}") for number, one in enumerate(jobs))
    return Trial(table, decided or policy(), strategy, nodes=1, gpus_per_node=1, **more)


def flood(weeks=1, since=0):
    """Each of three accounts asks for the whole cluster."""
    return [job(a, at) for at in range(since, weeks * WEEK, 2 * HOUR) for a in ("ai", "m1", "m2")]


def share_of_ai(records, week=0):
    ran = [r.account for r in records if r.start is not None and (r.start - START) // WEEK == week]
    return ran.count("ai") / len(ran)


def shares(simulation):
    values, accounts = simulation.cluster.engine.values, simulation.account_of
    return {domain: values[Knob(Kind.ACCOUNT, name, Field.FAIRSHARE)] for domain, name in accounts.items()}


@pytest.mark.parametrize(
    ("strategy", "share"),
    [("fifo", 1 / 3), ("equal-shares", 0.5), ("fairtree", 0.75), ("fairtree-reset", 0.75)],
)
def test_each_baseline_delivers_its_shares_when_everybody_waits(strategy, share):
    assert share_of_ai(replay(trial(flood(), strategy)).records) == pytest.approx(share, abs=0.02)


def test_only_a_reset_forgets_the_last_period():
    jobs = [job("m1", hours=7 * 24), *flood(2, since=WEEK)]
    after = {s: share_of_ai(replay(trial(jobs, s)).records, 1) for s in ("fairtree", "fairtree-reset")}
    assert after == pytest.approx({"fairtree": 1, "fairtree-reset": 0.75}, abs=0.02)


def test_a_dated_change_moves_shares_and_accounts():
    later = decision({"ai": {"share": 1, "accounts": ["ai", "m1"]}, "new": {"share": 3, "accounts": ["m2"]}})
    decided = Decision((*policy().versions, (START + DAY, later.policy_at(0))))
    simulation = Simulation(trial([job("m1"), job("m1", DAY), job("m2", DAY)], decided=decided))
    assert shares(simulation) == {"ai": 750_000, "mat": 250_000, "new": 0, "unassigned": 1}
    simulation.cluster.finish()
    assert shares(simulation) == {"ai": 250_000, "mat": 0, "new": 750_000, "unassigned": 1}
    assert [simulation.domain_of[r.account] for r in simulation.cluster.hindsight()] == ["mat", "ai", "new"]


def test_carry_over_comes_from_the_replay_itself():
    jobs = [job("m1", hours=7 * 24), job("ai", 1, hours=7 * 24)]
    simulation = Simulation(trial(jobs, decided=policy(carry_over={"fraction": 0.5, "limit": "10%"})))
    simulation.cluster.advance(START + WEEK)
    assert shares(simulation) == {"ai": 850_000, "mat": 150_000, "unassigned": 1}


def test_every_job_runs_and_keeps_its_own_names():
    domains = {
        "ai": {"share": 1, "accounts": ["ai"], "projects": ["vision"]},
        "mat": {"share": 1, "groups": ["alloys"], "queues": ["big"]},
    }
    placed = [
        (job("ai", 9), "ai"),
        (job("lab", 8), "ai"),
        (job("domain:ai", 7), "unassigned"),
        (job("mat", 6, project="vision"), "ai"),
        (job("mat", 5, group="alloys"), "mat"),
        (job("root", 4, partition="big"), "mat"),
        (job("ai", 3, qos="debug"), "unassigned"),
        (job("", 2), "unassigned"),
    ]
    decided = decision(domains, scope={"exclude_qos": ["debug"]})
    given = trial([one for one, _ in placed], decided=decided, tree={"lab": "ai", "ai": "root"})
    simulation = Simulation(given)
    simulation.cluster.finish()
    inside = sorted(simulation.cluster.hindsight(), key=lambda record: record.job_id)
    assert [simulation.tree[r.account] for r in inside] == [simulation.account_of[name] for _, name in placed]
    names = ["job_id", "account", "user", "partition", "qos", "project", "group", "submit"]
    records = replay(given).records
    assert records.arrow.select(names).sort_by("job_id") == given.jobs.arrow.select(names)
    assert records.distinct("state") == ["COMPLETED"]


def test_users_submit_where_the_levers_expect_them():
    levers = {
        "qos_priority": {"qos": {"ai": "qa", "mat": "qm"}},
        "partition_priority": {"partitions": {"ai": "pa", "mat": "pm"}},
        "loans": {"qos": ["loan"]},
    }
    config = Config.model_validate({"clusters": {CLUSTER: {"levers": levers}}})
    given = trial(flood(), "steer", config=config, opt_in=0.3)
    jobs = Simulation(given).cluster.engine.trace.table
    assert jobs.among("qos", ["loan"]).mean() == pytest.approx(0.3, abs=0.08)
    assert {(j.partition, j.qos) for j in jobs if j.account == "ai"} == {("pa", "qa"), ("pa", "loan")}
    assert Simulation(replace(given, strategy="fairtree")).cluster.engine.trace.table.distinct("qos") == [
        "normal"
    ]


def test_an_empty_trace_gives_no_records():
    assert not replay(trial([])).records
