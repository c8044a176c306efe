import random

import pytest

from fairsteer.errors import InputError, SchedulerError
from fairsteer.model.cluster import Standing
from fairsteer.model.findings import Level
from fairsteer.model.jobs import Job, Size
from fairsteer.model.knobs import Field, Kind, Knob
from fairsteer.model.reach import Reach
from fairsteer.sim.cluster import SimulatedCluster
from fairsteer.sim.site import Period, Site

TREE = {"north": "root", "south": "root", "a": "north", "b": "north", "c": "south"}
DAY = 86_400


def job(name, submit=0, gpus=8, runtime=100, limit=None, account="a"):
    return Job("", name, submit, account, "ann", timelimit=limit or runtime, size=Size(gpus), runtime=runtime)


def cluster(*trace, patience=None, accounts=TREE, **more):
    return SimulatedCluster(
        trace, name="sim", nodes=2, gpus_per_node=4, accounts=accounts, start=0, patience=patience, **more
    )


def priority(account):
    return Knob(Kind.ACCOUNT, account, Field.PRIORITY)


def cap(account):
    return Knob(Kind.ACCOUNT, account, Field.GPU_CAP)


def site(name):
    return Knob(Kind.JOB, name, Field.SITE_FACTOR)


def starts(sim, until=10_000):
    sim.advance(until)
    return {record.job_id: record.start for record in sim.jobs_between(0, until + 1)}


def queue(sim):
    return {entry.job_id: entry for entry in sim.snapshot().queue}


def test_backfill_goes_by_time_limits_and_never_delays_the_head():
    sim = cluster(
        job("running", gpus=5),
        job("head", 1, gpus=7),
        job("overstated", 2, gpus=2, runtime=10, limit=500),
        job("short", 3, gpus=2, runtime=97),
        job("spare", 4, gpus=1, runtime=900),
    )
    assert starts(sim) == {"running": 0, "head": 100, "overstated": 200, "short": 3, "spare": 4}


def test_spare_gpus_are_given_out_once():
    sim = cluster(job("running", gpus=5), job("head", gpus=7), job("x", 0, 1, 900), job("y", 0, 1, 900))
    assert starts(sim) == {"running": 0, "head": 100, "x": 0, "y": 200}


def test_more_reservations_keep_spare_gpus_for_the_jobs_behind_the_head():
    trace = [job("running", gpus=6), job("head", 1, 4), job("second", 1, 4), job("long", 2, 2, 900)]
    assert starts(cluster(*trace)) == {"running": 0, "head": 100, "second": 200, "long": 2}
    careful = Site(reservations=2)
    assert starts(cluster(*trace, site=careful)) == {"running": 0, "head": 100, "second": 100, "long": 200}
    with pytest.raises(InputError, match="node counts"):
        cluster(on_nodes("x", 0, 1, 1), site=careful)


def test_priority_is_inherited_and_divided_by_the_largest():
    sim = cluster(job("hog"), *(job(account, account=account) for account in "abc"))
    sim.write([priority("north")], 10)
    sim.write([priority("b")], 0)
    sim.write([priority("south")], 40)
    assert [queue(sim)[name].priority for name in "abc"] == [2500, 1, 10_000]
    assert sim.read([priority("a"), priority("b")]) == {priority("a"): None, priority("b"): 0}
    assert starts(sim) == {"hog": 0, "c": 100, "a": 200, "b": 300}


def test_a_new_priority_reaches_new_jobs_at_once_and_waiting_ones_at_the_next_calculation():
    sim = cluster(job("hog", runtime=900), job("old", account="c"), job("new", 5, account="c"))
    sim.advance(1)
    sim.write([priority("south")], 40)
    sim.advance(299)
    assert [queue(sim)[name].priority for name in ("old", "new")] == [1, 10_000]
    sim.advance(300)
    assert [queue(sim)[name].priority for name in ("old", "new")] == [10_000, 10_000]


def test_age_is_worth_a_tenth_after_a_week_and_no_more():
    sim = cluster(job("hog", runtime=30 * DAY), job("old"))
    seen = []
    for days in (3.5, 7, 14):
        sim.advance(int(days * DAY))
        seen.append(queue(sim)["old"].priority)
    assert seen == [500, 1000, 1000]


def test_the_site_factor_exists_only_while_a_job_waits():
    sim = cluster(job("hog"), job("first"), job("second"), job("future", 50))
    knobs = [site(name) for name in ("hog", "second", "future")]
    assert sim.read(knobs) == {site("second"): 0}
    with pytest.raises(SchedulerError, match="job hog"):
        sim.write(knobs, 500)
    assert sim.snapshot().values[site("second")] == 500
    assert starts(sim) == {"hog": 0, "second": 100, "first": 200, "future": 300}
    assert sim.read(knobs) == {}


def test_a_cap_covers_a_subtree_blocks_nobody_else_and_kills_nothing():
    sim = cluster(job("a", 1, 3, 900), job("b", 2, 2, account="b"), job("c", 3, 5, 2000, account="c"))
    sim.write([cap("north")], 4)
    assert starts(sim, 10) == {"a": 1, "b": None, "c": 3}
    assert queue(sim)["b"].standing == Standing.CAPPED
    sim.write([cap("north")], 0)
    assert starts(sim, 1000)["b"] is None
    assert sim.jobs_by_id(["a"])[0].elapsed == 900
    sim.write([cap("north")], None)
    assert queue(sim)["b"].standing == Standing.READY
    assert starts(sim)["b"] == 1000


def test_a_job_gives_up_and_frees_those_behind_it():
    sim = cluster(job("hog", gpus=4), job("wide", 1), job("long", 2, 4, 500), patience=50)
    assert starts(sim) == {"hog": 0, "wide": None, "long": 51}
    (wide,) = sim.jobs_by_id(["wide"])
    assert (wide.state, wide.end, wide.elapsed, wide.runtime) == ("CANCELLED", 51, 0, None)
    assert [record.runtime for record in sim.hindsight()] == [None, 100, None]


def test_odd_jobs():
    sim = cluster(
        job("too-wide", gpus=9),
        job("instant", runtime=0, limit=60),
        job("overrun", runtime=500, limit=60, account="stranger"),
        job("no-gpu", 5, gpus=0),
    )
    assert starts(sim) == {"too-wide": None, "instant": 0, "overrun": 0, "no-gpu": 5}
    assert [(record.state, record.end) for record in sim.jobs_by_id(["overrun"])] == [("TIMEOUT", 60)]
    assert queue(sim)["too-wide"].standing == Standing.BLOCKED
    assert sim.snapshot().accounts["stranger"] == "root"
    assert cluster(accounts={}).snapshot().queue == ()


def test_accounting_selects_by_overlap_and_shows_nothing_of_the_future():
    sim = cluster(job("done"), job("runs", 10, limit=999), job("waits", 20), job("future", 500))
    sim.advance(130)
    assert [
        (r.job_id, r.state, r.start, r.end, r.elapsed, r.runtime) for r in sim.jobs_between(100, 900)
    ] == [
        ("done", "COMPLETED", 0, 100, 100, None),
        ("runs", "RUNNING", 100, None, 30, None),
        ("waits", "PENDING", None, None, 0, None),
    ]
    assert [record.job_id for record in sim.jobs_between(101, 900)] == ["runs", "waits"]
    assert [record.job_id for record in sim.jobs_between(0, 20)] == ["done", "runs"]
    assert [record.key for record in sim.jobs_by_id(["done", "future", "nobody"])] == [("sim", "done", 0)]


@pytest.mark.parametrize(
    ("knob", "value"),
    [
        (Knob(Kind.ACCOUNT, "a", Field.FAIRSHARE), 2**31 - 1),
        (Knob(Kind.PARTITION, "gpu", Field.PRIORITY), 70_000),
        (site("one"), 1),
        (Knob(Kind.QOS, "nobody", Field.PRIORITY), 1),
        (priority("nobody"), 1),
        (cap("a"), -2),
    ],
)
def test_other_writes_are_refused(knob, value):
    sim = cluster(job("one"))
    before = sim.snapshot()
    with pytest.raises(SchedulerError):
        sim.write([knob], value)
    assert sim.snapshot() == before


def test_inspect_names_the_levers_whose_weight_is_zero():
    sim = cluster()
    knobs = {"ours": {priority("a"): "x"}, "qos": {Knob(Kind.QOS, "normal", Field.PRIORITY): "x"}}
    findings = sim.inspect(sim.snapshot(), Reach("gpu", knobs, {}, frozenset()))
    assert [(finding.lever, finding.level) for finding in findings] == [("qos", Level.NO_EFFECT)]


@pytest.mark.parametrize(
    ("trace", "accounts", "message"),
    [
        ([job("x"), job("x")], TREE, "job x twice"),
        ([job("x", runtime=None)], TREE, "job x has no run time"),
        ([job("x", gpus=float("nan"))], TREE, "job x has nan"),
        ([], {"a": "b", "b": "a"}, "its own ancestor"),
    ],
)
def test_bad_input_is_refused(trace, accounts, message):
    with pytest.raises(InputError, match=message):
        cluster(*trace, accounts=accounts)


def plain_easy(trace, rank, north_cap, patience):
    """EASY backfill by the book, second by second, to hold the fast engine against."""
    begun, gone = {}, set()
    for now in range(400):
        for _ in range(2):
            running = [j for j in trace if j in begun and begun[j] + j.runtime > now]
            waiting = [j for j in trace if j.submit <= now and j not in begun and j not in gone]
            shadow = spare = None
            for j in sorted(waiting, key=lambda j: (-rank[j.account], j.submit)):
                north = sum(r.size.gpus for r in [*running, j] if r.account != "c")
                if j.account != "c" and north > north_cap:
                    continue
                if j.size.gpus > 8 - sum(r.size.gpus for r in running):
                    if shadow is None:
                        ends = [(begun[r] + r.timelimit, r.size.gpus) for r in running]
                        free = {t: 8 - sum(gpus for end, gpus in ends if end > t) for t, _ in ends}
                        shadow = min(t for t in free if free[t] >= j.size.gpus)
                        spare = free[shadow] - j.size.gpus
                    continue
                if shadow is not None and now + j.timelimit > shadow:
                    if j.size.gpus > spare:
                        continue
                    spare -= j.size.gpus
                begun[j] = now
                running.append(j)
            leaving = {j for j in waiting if j not in begun and now - j.submit >= patience}
            gone |= leaving
            if not leaving:
                break
    return {j.job_id: begun.get(j) for j in trace}


@pytest.mark.parametrize("seed", range(8))
def test_the_schedule_is_that_of_plain_easy_backfill_in_steps_of_any_size(seed):
    rng = random.Random(seed)
    trace = []
    for number in range(40):
        runtime, gpus = rng.randint(1, 25), rng.choice([1, 1, 2, 3, 4, 8])
        limit = runtime + rng.choice([0, 5, 40])
        trace.append(job(str(number), rng.randint(1, 150), gpus, runtime, limit, rng.choice("abc")))
    rank = {account: rng.randint(0, 2) for account in "abc"}
    sim = cluster(*trace, patience=60)
    for account, value in rank.items():
        sim.write([priority(account)], value)
    north_cap = rng.choice([4, 6, 100])
    sim.write([cap("north")], north_cap)
    while sim.now < 300:
        sim.advance(sim.now + rng.randint(0, 40))
    assert starts(sim) == plain_easy(trace, rank, north_cap, 60)


def on_nodes(name, submit, gpus, nodes, runtime=100):
    return job(name, submit, runtime=runtime)._replace(size=Size(gpus, nodes=nodes))


def test_a_node_count_needs_room_on_that_many_nodes():
    sim = cluster(
        on_nodes("spread", 0, 2, 2),
        on_nodes("whole-node", 1, 4, 1),
        job("anywhere", 2, 6, 50),
        on_nodes("too-dense", 3, 5, 1),
        on_nodes("too-many", 3, 3, 3),
    )
    assert starts(sim) == {"spread": 0, "whole-node": 100, "anywhere": 2, "too-dense": None, "too-many": None}
    assert {entry.standing for entry in queue(sim).values()} == {Standing.BLOCKED}


def test_a_long_job_keeps_off_the_reserved_node():
    sim = cluster(
        on_nodes("short", 0, 3, 1),
        on_nodes("long", 0, 2, 1, 900),
        on_nodes("head", 1, 4, 1),
        on_nodes("small", 2, 1, 1, 900),
    )
    assert starts(sim) == {"short": 0, "long": 0, "head": 100, "small": 2}


def test_fair_tree_ranks_accounts_before_their_users_and_follows_a_new_share():
    used = [("a", "ann", 1), ("a", "bob", 2), ("c", "cat", 4), ("b", "dan", 0), ("b", "eve", 0)]
    trace = [job(user, 0, gpus, 900, account=account)._replace(user=user) for account, user, gpus in used]
    sim = cluster(*trace, site=Site(age_weight=0, fairshare_weight=1000))

    def factors(at):
        sim.advance(at)
        return {name: entry.priority for name, entry in queue(sim).items()}

    assert set(factors(299).values()) == {1000}
    assert factors(300) == {"dan": 1000, "eve": 1000, "ann": 600, "bob": 400, "cat": 200}
    sim.write([Knob(Kind.ACCOUNT, "south", Field.FAIRSHARE)], 2)
    assert factors(599)["cat"] == 200
    assert factors(600) == {"cat": 1000, "dan": 800, "eve": 800, "ann": 400, "bob": 200}


@pytest.mark.parametrize(
    ("half_life", "reset", "first"), [(None, False, "c"), (DAY, False, "a"), (None, True, "a")]
)
def test_old_usage_fades_or_is_forgotten(half_life, reset, first):
    sim = cluster(
        job("old", 0, runtime=DAY),
        job("recent", 3 * DAY, runtime=DAY // 2, account="c"),
        *(job(account, 3 * DAY + 1, account=account) for account in "ac"),
        site=Site(fairshare_weight=10_000, half_life=half_life),
        calendar=lambda moment: Period(moment + 2 * DAY, {}, reset),
    )
    assert starts(sim, 4 * DAY)[first] == 3.5 * DAY


def test_a_job_at_the_limit_for_its_user_is_no_demand_and_blocks_nobody():
    other = job("other", 2, 4)._replace(user="bob")
    sim = cluster(job("one", 0, 4), job("two", 1, 4), other, site=Site(user_gpus={"normal": 6}), patience=50)
    assert starts(sim, 10) == {"one": 0, "two": None, "other": 2}
    assert (queue(sim)["two"].standing, queue(sim)["two"].reason) == (Standing.BLOCKED, "QOSMaxGRESPerUser")
    assert sim.engine.at_site_limit(sim.engine.waiting).tolist() == [True]
    sim.finish()
    assert [record.blocked for record in sim.hindsight()] == [False, True, False]


@pytest.mark.parametrize(("checkpoint", "left", "lost"), [(300, 400, 100), (None, 1000, 700)])
def test_a_requeued_job_goes_on_from_its_last_checkpoint(checkpoint, left, lost):
    sim = cluster(job("loan", runtime=1000), job("due", 5, runtime=200), site=Site(checkpoint=checkpoint))
    sim.advance(700)
    running = sim.read_job("loan")
    assert (running.restarts, running.requeueable) == (0, True)
    sim.signal(running, "URG")
    sim.requeue(running)
    back = sim.read_job("loan")
    assert (back.standing, back.eligible, back.restarts, back.requeueable) == (
        Standing.BLOCKED,
        820,
        1,
        False,
    )
    with pytest.raises(SchedulerError, match="job loan is not running"):
        sim.requeue(running)
    sim.finish()
    assert [(r.state, r.submit, r.eligible, r.start, r.end) for r in sim.jobs_by_id(["loan"])] == [
        ("REQUEUED", 0, 0, 0, 700),
        ("COMPLETED", 700, 820, 900, 900 + left),
    ]
    assert sim.engine.lost_hours == 8 * lost / 3600
    assert sim.read_job("loan") is None


def test_finishing_ends_every_job_and_tells_what_those_that_never_ran_needed():
    sim = cluster(
        job("begun", runtime=99.2)._replace(end=40),
        job("fraction", runtime=9.2),
        job("withdrawn", runtime=70)._replace(end=20),
        job("too-wide", gpus=9, runtime=80, limit=60),
    )
    sim.finish()
    assert [(r.state, r.start, r.end, r.runtime) for r in sim.hindsight()] == [
        ("COMPLETED", 0, 100, None),
        ("COMPLETED", 100, 110, None),
        ("CANCELLED", None, 20, 70),
        ("CANCELLED", None, 110, 60),
    ]


def test_the_engine_shows_the_queue_as_columns_and_a_log():
    sim = cluster(
        job("done"), job("runs", 1), job("unfit", 2, 9), job("waits", 3, account="c"), job("later", 500)
    )
    sim.advance(150)
    engine = sim.engine
    assert (engine.running.tolist(), engine.waiting.tolist()) == ([1], [3])
    assert (engine.start[1], engine.eligible[3], engine.gpus[3], engine.limit[3]) == (100, 3, 8, 100)
    assert engine.associations[engine.association[3]] == ("ann", "c", "gpu", "normal")
    assert [run[:4] for run in engine.log] == [(0, 0, 0, 100)]


@pytest.mark.parametrize("bad", [{"calc_period": 0}, {"age_weight": -1}, {"user_gpus": {"normal": -1}}])
def test_impossible_settings_are_refused(bad):
    with pytest.raises(InputError, match="give"):
        Site(**bad)
