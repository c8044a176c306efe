import random
from dataclasses import replace

import pytest

from fairsteer.actuation.restore import release
from fairsteer.control.levers.deadlines import DeadlineLever
from fairsteer.control.planner import make_plan
from fairsteer.model.cluster import JobDetail, Standing
from fairsteer.model.knobs import Field, Kind, Knob
from fairsteer.model.plan import Holding
from fairsteer.model.times import HOUR
from fairsteer.model.workflow_jobs import Mark
from fairsteer.policy.timeline import Timeline
from fairsteer.service.explain import Explainer
from fairsteer.service.steering import survey
from fairsteer.settings.advisers.workflow import WorkflowDeadlines
from fairsteer.settings.config import Guards
from support.stage import START, Stage, decision, open_store, steering

TERM = Timeline([(0, decision())]).term_at(START)


def nice(id):
    return Knob(Kind.JOB, id, Field.NICE)


class Line(Stage):
    """A job's priority is its points less its nice value, and at least 1."""

    def __init__(self):
        super().__init__()
        self.points, self.holdings = {}, {}

    def add(self, points, user="ann", account="ai", due=None, own=0, dependency="", gpus=1, **fields):
        if dependency:
            fields |= {"standing": Standing.BLOCKED, "reason": "Dependency"}
        id = self.waits(account, gpus, **fields).job_id
        comment = "" if due is None else str(Mark("r", 0, HOUR, self.now + due))
        self.alter(id, user=user, detail=JobDetail(comment=comment, dependency=dependency))
        self.points[id], self.values[nice(id)] = points, own
        return id

    def priority(self, id, nice):
        return max(1, self.points.get(id, 0) - nice)

    def snapshot(self):
        queue = [
            job._replace(priority=self.priority(job.job_id, self.values.get(nice(job.job_id), 0)))
            for job in self.queue
        ]
        return replace(super().snapshot(), queue=tuple(queue), detailed=True)

    def order(self):
        waiting = (job for job in self.snapshot().queue if job.standing is not Standing.RUNNING)
        return [job.job_id for job in sorted(waiting, key=lambda job: -job.priority)]

    def cycle(self, lands=lambda: True, most=200):
        ground = survey("c", TERM, self.snapshot(), self.accounts, dict(self.holdings))
        changes = make_plan([DeadlineLever(ground, WorkflowDeadlines())], [], ground, Guards(max_writes=most))
        for knob, old, new, *_ in changes.changes:
            if lands():
                held = self.holdings.get(knob) or Holding(knob, "", old, old, "")
                self.values[knob], self.holdings[knob] = new, held._replace(written=new)
        return {change.knob.name: change.new for change in changes.changes}


def test_a_late_task_passes_its_owners_jobs_through_the_journal_and_release_gives_all_back(tmp_path):
    line = Line()
    first, other, second = line.add(9000, own=5), line.add(8000, "bob"), line.add(7000)
    task, last = line.add(5000, due=HOUR), line.add(1000)
    before, daemon = dict(line.values), steering(line, open_store(tmp_path), ["workflow_deadlines"])
    _, written = daemon.cycle()
    assert line.order() == [other, task, first, second, last]
    assert {entry.change.knob for entry in written.entries} == {nice(first), nice(second)}
    assert f"job {task} go first" in written.entries[0].change.reason
    assert daemon.cycle()[1].entries == []
    explained = Explainer(daemon.store).job(second, line, daemon.config).sentences
    assert f"{line.values[nice(second)]:,} points lower" in " ".join(explained)
    assert release(daemon.writer).complete and line.values == before


def test_jobs_get_their_places_back_when_the_task_starts_even_in_an_idle_queue():
    line = Line()
    job, task = line.add(9000), line.add(5000, due=0)
    assert line.cycle()[job] > 4000
    line.alter(task, standing=Standing.RUNNING)
    assert line.cycle() == {job: 0}


@pytest.mark.parametrize(
    "other",
    [
        {"user": "bob"},
        {"account": "mat"},
        {"partition": "cpu"},
        {"own": -10},
        {"due": 0},
        {"dependency": "afterok:99"},
        {"standing": Standing.BLOCKED, "reason": "BeginTime"},
    ],
    ids=str,
)
def test_only_jobs_of_the_owner_that_stand_in_the_way_step_back(other):
    line = Line()
    plain, _, _ = line.add(9000), line.add(9000, **other), line.add(5000, due=0)
    assert list(line.cycle()) == [plain]


@pytest.mark.parametrize(("due", "helped"), [(HOUR + 1800, True), (HOUR + 1801, False), (-HOUR, True)])
def test_a_task_is_late_from_the_lead_before_it_must_start(due, helped):
    line = Line()
    line.add(9000), line.add(5000, due=due)
    assert bool(line.cycle()) is helped


@pytest.mark.parametrize(("ran", "helped"), [(None, False), (600, False), (3000, True)])
def test_a_task_that_waits_for_a_parent_counts_once_that_is_about_to_end(ran, helped):
    line = Line()
    parent = line.add(100) if ran is None else line.runs("ai", 1, since=ran).job_id
    line.add(9000), line.add(5000, due=0, dependency=f"afterok:{parent}(unfulfilled)")
    assert bool(line.cycle()) is helped


@pytest.mark.parametrize(("reason", "helped"), [("QOSMaxGRESPerUser", True), ("PartitionTimeLimit", False)])
def test_no_job_steps_back_for_a_task_that_could_not_use_its_place(reason, helped):
    line = Line()
    line.add(9000, standing=Standing.BLOCKED, reason="QOSMaxGRESPerUser")
    line.add(5000, due=0, standing=Standing.BLOCKED, reason=reason)
    assert bool(line.cycle()) is helped


def test_at_the_lowest_priority_the_nice_value_does_not_grow_without_end():
    line = Line()
    line.add(9000), line.add(20, due=0)
    assert line.cycle() and not line.cycle()


def test_one_owner_cannot_use_up_the_writes():
    line = Line()
    for _ in range(9):
        line.add(9000)
    line.add(5000, due=0), line.add(5000, "bob", due=0)
    assert line.add(9000, "bob") in line.cycle(most=2)


def places(line, nices, owner):
    """For each job of another user, the owner's jobs that go before it, with their sizes and partitions."""
    order = sorted(line.queue, key=lambda job: -line.priority(job.job_id, nices[nice(job.job_id)]))
    return {
        job.job_id: {(mine.job_id, mine.size, mine.partition) for mine in order[:at] if mine.user == owner}
        for at, job in enumerate(order)
        if job.user != owner
    }


def test_whatever_an_owner_claims_or_does_next_none_of_their_jobs_passes_anybody_elses():
    """Marks are forged at will. Writes are lost, and jobs age, go or have their nice values reset."""
    helped = 0
    for seed in range(60):
        rng, line, unaided = random.Random(seed), Line(), {}
        for _ in range(25):
            act, job = rng.random(), rng.choice(line.queue) if line.queue else None
            if act < 0.6 or not job:
                user = rng.choice(["ann", "ann", "bob"])
                id = line.add(
                    rng.choice([1, 50, 1000, 10**6]) + rng.randrange(500),
                    user,
                    rng.choice(["ai", "ai", "mat"]),
                    rng.choice([None, -(10**9), 0, 10**9]) if user == "ann" else None,
                    rng.choice([0, 0, 30, -30]),
                    gpus=rng.choice([1, 8]),
                    partition=rng.choice(["gpu", "ai", "gpu,ai"]),
                )
                unaided[nice(id)] = line.values[nice(id)]
            elif act < 0.75:
                line.queue.remove(job)
            elif act < 0.9:
                line.points[job.job_id] += rng.randrange(2000)
            elif held := line.holdings.get(knob := nice(job.job_id)):
                line.values[knob] = unaided[knob] = 0
                line.holdings[knob] = held._replace(yielded=True)
            for _ in range(2):
                now, without = places(line, line.values, "ann"), places(line, unaided, "ann")
                assert all(now[other] <= without[other] for other in now), seed
                assert all(line.values[nice(other)] == unaided[nice(other)] for other in now), seed
                helped += len(line.cycle(lambda rng=rng: rng.random() < 0.8, rng.choice([1, 200])))
    assert helped > 200
