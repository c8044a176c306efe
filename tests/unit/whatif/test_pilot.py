"""The quick loop that steers a replay, held to the daemon itself and to what it is for."""

from dataclasses import replace

import pytest

from fairsteer.errors import InputError
from fairsteer.model.jobtable import JobTable
from fairsteer.model.times import DAY
from fairsteer.service.steering import Steering
from fairsteer.settings.config import Config
from fairsteer.sim.workload import PAPER_TENANTS, generate
from fairsteer.store.database import Database
from fairsteer.store.store import Store
from fairsteer.whatif.measures import measure
from fairsteer.whatif.replay import replay
from fairsteer.whatif.strategies import Simulation
from fairsteer.whatif.trial import CLUSTER, Trial
from support.stage import START, decision

SHARES = {"cs": 39, "mat": 34, "chem": 18, "fusion": 6, "earth": 2, "eng": 1}
LOANS = {"loans": {"qos": "loan"}}


def policy(pattern="{}-*", days=3, **extra):
    domains = {name: {"share": share, "accounts": [pattern.format(name)]} for name, share in SHARES.items()}
    domains["eng"] |= extra
    return decision(domains, period={"length": f"{days}d", "start": "2026-01-05"})


def config(levers=(), cycle="3h", **controller):
    cluster = {"levers": dict(levers) or ["account_priority"]}
    settings = {"mode": "enforce", "cycle": cycle, "controller": controller, "clusters": {CLUSTER: cluster}}
    return Config.model_validate(settings)


def trial(days=5, seed=1, **more):
    jobs = generate(PAPER_TENANTS, cluster=CLUSTER, gpus=64, start=START, days=days, load=1.6, seed=seed)
    return replace(Trial(JobTable.of(jobs), policy(), "steer", 8, 8, DAY, config=config()), **more)


def runs(records):
    return sorted((job.job_id, job.submit, job.start, job.end, job.state) for job in records)


def by_the_daemon(case, cycles, folder):
    """Through snapshots, accounting, the store, the journal and the writer."""
    simulation, step = Simulation(case), case.config.cycle
    cluster, store = (
        simulation.cluster,
        Store(Database.open(str(folder / "s.db"), create=True, durable=False), CLUSTER),
    )
    daemon = Steering(case.config, policy("domain:{}"), cluster, store, lambda: cluster.now, "test")
    first = -(-cluster.now // step) * step
    for moment in range(first, first + cycles * step, step):
        cluster.advance(moment)
        assert daemon.cycle()[0].healthy
    store.database.close()
    cluster.finish()
    return simulation.records()


@pytest.mark.parametrize(
    "changes",
    [
        {"config": config(long_wait="6h")},
        {"config": config({"job_site_factor": {}}, starvation="7h")},
        {"config": config({"fairshare": {}, "gpu_caps": {}})},
        {"config": config({"account_priority": {}} | LOANS), "opt_in": 0.7},
        {"config": config(strategy="paper"), "strategy": "paper"},
    ],
    ids=["priority", "site factor", "fairshare and caps", "loans", "paper"],
)
def test_the_schedule_is_the_one_that_the_daemon_brings_about(changes, tmp_path):
    case = trial(**changes)
    result = replay(case)
    assert runs(result.records) == runs(by_the_daemon(case, result.cycles, tmp_path))
    assert runs(result.records) != runs(replay(replace(case, strategy="fairtree")).records)
    assert bool(result.recalls) == ("opt_in" in changes)


def test_the_controller_cannot_tell_what_has_not_happened_yet():
    """Two traces that differ only in what comes after a moment have the same schedule until then."""
    case, moment = trial(), START + 2 * DAY
    before = replay(case).records
    open_then = {job.job_id for job in before if job.start is None or job.end > moment}
    longer = [job._replace(runtime=job.timelimit) if job.job_id in open_then else job for job in case.jobs]
    after = replay(replace(case, jobs=JobTable.of(longer))).records

    def starts(records, until):
        return {job.job_id: job.start for job in records if job.start and job.start <= until}

    assert starts(before, moment) == starts(after, moment)
    assert starts(before, moment + DAY) != starts(after, moment + DAY)


def test_steering_beats_fair_tree_at_no_cost_in_utilisation():
    cases = [trial(29, seed, decision=policy(days=7), config=config(cycle="1h")) for seed in range(3)]

    def mean(strategy):
        scores = [measure(case, replay(replace(case, strategy=strategy))) for case in cases]
        return sum(s.attainable_mae for s in scores) / 3, sum(s.utilisation for s in scores) / 3

    (steered, busy), (fair, busy_before) = mean("steer"), mean("fairtree")
    assert steered < fair and busy > busy_before - 0.01


def test_a_lever_that_cannot_work_is_refused():
    with pytest.raises(InputError, match=r"qos_priority cannot be simulated.*mat"):
        replay(trial(config=config({"qos_priority": {"qos": {"cs": "high"}}})))


def test_a_long_empty_stretch_costs_no_cycles():
    first = trial().jobs[0]
    jobs = JobTable.of([first, first._replace(job_id="late", submit=START + 400 * DAY, eligible=None)])
    result = replay(trial(jobs=jobs))
    assert result.cycles < 30 and [job.start for job in result.records] == [first.submit, START + 400 * DAY]
