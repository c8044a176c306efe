"""Placement in the daemon's cycle, on a scheduler laid out by hand."""

import json
from dataclasses import replace

import pytest

from fairsteer.actuation.restore import pause
from fairsteer.errors import SchedulerError
from fairsteer.model.advice import Advice
from fairsteer.model.classes import Classes, JobClass, Prediction
from fairsteer.model.cluster import JobDetail, Standing
from fairsteer.model.findings import Finding, Level
from fairsteer.model.jobs import Size
from fairsteer.model.knobs import Field, Kind, Knob
from fairsteer.model.times import HOUR
from fairsteer.service.advising.chore import Work
from fairsteer.service.advising.placement import advise, threshold
from support.fleets import FAST, node
from support.stage import Stage, decision, open_store, steering

FAILS = Prediction.of([0.05, 0, 0.05, 0.9])
ON = {"classify": {}, "placement": {}}


class Detailed(Stage):
    def __init__(self):
        super().__init__()
        self.nodes = [node("g", "GPU"), node("s", "standard"), node("i", "isolation", gpus=2)]

    def snapshot(self):
        return replace(super().snapshot(), detailed=True)

    def asks(self, account="ai", gpus=1, own=None, **fields):
        job = self.waits(account, gpus, **fields)
        self.values[prefer(job)] = own
        return job


def prefer(job):
    return Knob(Kind.JOB, job.job_id, Field.PREFER)


@pytest.fixture
def stage():
    return Detailed()


@pytest.fixture
def store(tmp_path):
    return open_store(tmp_path)


def classed(store, stage, *jobs, content=None, **usual):
    classes = Classes(dict.fromkeys((job.job_id for job in jobs), FAILS), **usual)
    store.advice.put(Advice("classes", stage.now, "test", content=content or classes.to_bytes()))


def cycle(stage, store, levers=("job_placement",), **config):
    daemon = steering(stage, store, levers, **{"advisers": ON} | config)
    stage.now += 60
    return daemon, daemon.cycle()[0]


def test_jobs_prefer_the_pool_of_their_class_but_not_in_shadow_mode(stage, store):
    heavy, short, failing, too_wide = stage.asks(), stage.asks(), stage.asks(), stage.asks(gpus=4)
    stage.alter(short.job_id, timelimit=60)
    classed(store, stage, failing, too_wide)
    assert "would make 4 changes" in cycle(stage, store, mode="shadow")[1].verdict and not stage.writes
    cycle(stage, store)
    found = [stage.values[prefer(job)] for job in (heavy, short, failing, too_wide)]
    assert found == ["GPU", "standard", "isolation", "standard"]
    assert "nothing to change" in cycle(stage, store)[1].verdict


def test_damaged_classes_leave_the_guess_from_the_request(stage, store):
    job = stage.asks()
    classed(store, stage, content=b"{")
    cycle(stage, store)
    assert stage.values[prefer(job)] == "GPU"


@pytest.mark.parametrize(
    "fields",
    [
        {"own": "standard"},
        {"detail": JobDetail(constraint="[a*1&b*2]")},
        {"detail": JobDetail(required=("s",))},
        {"detail": JobDetail(comment="Hint: keep off g")},
        {"detail": JobDetail(reservation="r")},
        {"detail": JobDetail(heterogeneous=True)},
        {"partition": "gpu,other"},
        {"gpus": 16},
    ],
    ids=str,
)
def test_a_job_is_left_alone_if_its_owner_chose_or_the_pool_could_not_run_it(stage, store, fields):
    stage.nodes.append(node("o", partitions=("other",)))
    stage.asks(**fields)
    plain = stage.asks()
    cycle(stage, store)
    assert stage.writes == [(prefer(plain), "GPU")]


def test_closed_excluded_and_other_typed_nodes_do_not_count(stage, store):
    stage.nodes[1] = stage.nodes[1]._replace(size=Size(8, 32, gpu_types="v100=8"))
    excluding, typed = stage.asks(), stage.asks()
    stage.values[Knob(Kind.JOB, excluding.job_id, Field.EXCLUDED)] = "g"
    stage.alter(typed.job_id, size=Size(1, 1, gpu_types="v100=1"))
    plain = stage.asks()
    cycle(stage, store)
    assert stage.writes == [(prefer(excluding), "standard"), (prefer(plain), "GPU")]
    stage.nodes[0] = node("g", "GPU", takes_jobs=False)
    cycle(stage, store)
    assert stage.values[prefer(plain)] == "standard"


def test_jobs_outside_the_scope_or_the_head_are_left_alone(stage, store):
    first, _ = stage.asks(priority=9), stage.asks()
    cycle(stage, store, {"job_placement": {}}, policy=decision(scope={"qos": ["other"]}))
    assert not stage.writes
    cycle(stage, store, {"job_placement": {"jobs": 1}})
    assert stage.writes == [(prefer(first), "GPU")]


def test_a_job_that_slurm_holds_for_its_preference_is_freed_for_good(stage, store):
    job = stage.asks()
    cycle(stage, store)
    stage.alter(job.job_id, standing=Standing.BLOCKED, reason="BadConstraints")
    cycle(stage, store)
    stage.alter(job.job_id, standing=Standing.READY, reason="")
    cycle(stage, store)
    assert stage.writes == [(prefer(job), "GPU"), (prefer(job), None)]


def test_a_refused_preference_is_not_tried_for_ever(stage, store):
    def refuse(knobs, value):
        tries.append(value)
        raise SchedulerError("Invalid preferred feature specification")

    tries, stage.write = [], refuse
    stage.asks()
    for _ in range(4):
        cycle(stage, store)
    assert tries == ["GPU"]


def test_without_marked_nodes_the_lever_says_what_to_add(stage, store):
    stage.nodes = [node("a")]
    assert [f.check for f in cycle(stage, store)[1].findings if f.blocks] == ["pools"]


def factors(stage):
    return [stage.values[Knob(Kind.PARTITION, name, Field.PRIORITY)] for name in ("ai", "mat", "bio")]


def test_partitions_go_by_class_unless_a_domain_that_is_short_waits_there(stage, store):
    stage.nodes = [node("a", gpus=100, partitions=("ai", "mat", "bio"))]
    levers = {"class_priority": {"partitions": ["ai", "mat", "bio"]}}
    stage.ran("bio", 100, 40)
    failing = stage.asks("bio", partition="bio")
    stage.asks("bio", partition="mat")
    for _ in range(300):
        stage.asks("ai", 100, partition="ai")
    classed(store, stage, failing)
    for _ in range(2):
        cycle(stage, store, levers)
    assert factors(stage) == [100, 80, 20]
    stage.asks("ai", partition="bio")
    cycle(stage, store, levers)
    assert factors(stage) == [100, 80, 100]
    found = cycle(stage, store, {"class_priority": {"partitions": ["ai", "mat"], "top": 200}})[1].findings
    assert [finding.check for finding in found if finding.blocks] == ["left-behind"]


def advised(daemon, store):
    store.advice.put(advice := advise(Work(daemon.config, store, *daemon.seen)))
    return advice


def test_the_threshold_adapts_once_an_hour_and_starts_afresh_from_a_new_setting(stage, store):
    stage.asks(since=2 * HOUR)
    seen = []
    for wait in (0, 600, HOUR):
        stage.now += wait
        daemon, _ = cycle(stage, store)
        seen.append(json.loads(advised(daemon, store).content)["high"])
    assert seen == [0.83, 0.83, 0.81]
    other, _ = cycle(stage, store, advisers={"placement": {"rebalance": {"high": "70%"}}})
    assert threshold(other.config, store) == (0.7, 0)


@pytest.mark.parametrize(("used", "pool"), [(0, "GPU"), (8, "isolation")])
def test_a_job_that_may_run_long_leaves_the_faster_pool_only_as_that_fills(
    stage, store, tmp_path, used, pool
):
    stage.nodes[0], job = node("g", "GPU", used=used), stage.asks()
    stage.alter(job.job_id, timelimit=9 * HOUR)
    classed(store, stage, job)
    levers = {"job_placement": {"table": str(tmp_path / "table")}}
    settings = {"hardware": FAST, "likely_to_fail": 1}
    daemon, done = cycle(stage, store, levers, advisers=ON | {"placement": settings})
    advised(daemon, store)
    (change,) = store.cycles.plan(done)
    assert change.new == pool and ("more at stake as ai" in change.reason) == (not used)
    assert f"prefer gpu abnormal gpu {pool} " in (tmp_path / "table").read_text()


def test_the_table_has_rules_only_while_the_lever_may_write(stage, store, tmp_path):
    def table(**config):
        daemon, _ = cycle(stage, store, {"job_placement": {"table": str(tmp_path / "table")}}, **config)
        return daemon, advised(daemon, store).note, (tmp_path / "table").read_text().splitlines()

    classed(store, stage, users={"ann": JobClass.ABNORMAL, "x y\nend": JobClass.AI})
    daemon, _, lines = table()
    assert lines[:3] == [f"fairsteer-placement 1 {stage.now + 2700}", "small 1 16 10", "user ann abnormal"]
    assert {"prefer gpu ai gpu GPU 8 32 0", "prefer gpu abnormal gpu isolation 2 32 0"} < set(lines)
    assert all(line.startswith("prefer ") for line in lines[3:-1])
    _, note, lines = table(mode="shadow")
    assert lines[1:] == ["end"] and "as the mode is shadow" in note
    stage.findings = [Finding(Level.WARNING, "submit-table", "", lever="job_placement")]
    assert table()[2][1:] == ["end"]
    stage.findings = []
    pause(daemon.writer, "test")
    assert table()[2][1:] == ["end"]


@pytest.mark.parametrize("hindrance", ["", "off", "not requeueable", "no loan", "others wait", "not ours"])
def test_a_job_is_moved_only_where_the_site_and_its_owner_allow_it(stage, store, hindrance):
    levers = {"account_priority": {}, "job_placement": {}, "loans": {"qos": ["loan"], "grace": "1m"}}
    placement = {"hardware": FAST, "rebalance": {"requeue": hindrance != "off"}}
    job = stage.asks(gpus=4, own="GPU" if hindrance == "not ours" else None)
    cycle(stage, store, levers)
    del stage.values[prefer(job)]
    runs = {
        "standing": Standing.RUNNING,
        "start": stage.now,
        "timelimit": 9 * HOUR,
        "detail": JobDetail(nodes=("s",)),
    }
    qos = "normal" if hindrance == "no loan" else "loan"
    stage.alter(job.job_id, **runs, qos=qos, requeueable=hindrance != "not requeueable")
    stage.records[job.key] = job._replace(start=stage.now)
    stage.nodes[1] = node("s", "standard", used=4)
    stage.now += 2 * HOUR
    if hindrance == "others wait":
        stage.asks(gpus=16)
    cycle(stage, store, levers, advisers={"placement": placement})
    assert (stage.signals, stage.requeued) == ([(job.job_id, "URG")] * (not hindrance), [])
    cycle(stage, store, levers, advisers={"placement": placement})
    assert stage.requeued == [job.job_id] * (not hindrance)


def test_moves_without_their_levers_are_warned_of(stage, store):
    found = cycle(stage, store, advisers={"placement": {"rebalance": {"requeue": True}}})[1].findings
    assert "moves" in [finding.check for finding in found]
