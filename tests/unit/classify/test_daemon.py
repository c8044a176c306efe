"""The daemon's chores, on a real store beside real cycles."""

import pytest

from fairsteer.model.advice import Advice
from fairsteer.model.classes import ADVICE, Classes, JobClass, Prediction
from fairsteer.model.cluster import JobDetail
from fairsteer.model.times import DAY, HOUR
from fairsteer.service.advising import classify
from fairsteer.service.advising.chore import Work
from fairsteer.service.advising.registry import chores
from fairsteer.service.retention import Pruner, carry_out
from fairsteer.settings.advisers.classify import Classify
from fairsteer.store.requests import RequestStore
from support import cli
from support.classes import ran, requests_of, workload
from support.stage import START, Stage, open_store, steering
from support.stores import rows

ON = {"advisers": {"classify": {}}}


class Site:
    def __init__(self, folder, levers=("account_priority",), **config):
        folder.mkdir(exist_ok=True)
        self.stage, self.store = Stage(), open_store(folder)
        self.steering = steering(self.stage, self.store, levers, **config)

    def waits(self, name, account="ai"):
        job = self.stage.waits(account)
        self.stage.alter(job.job_id, detail=JobDetail(name, submit=job.submit, memory=4))
        return job

    def turn(self):
        """A cycle, then each chore."""
        self.steering.cycle()
        for chore in chores(self.steering.config):
            if advice := chore.run(Work(self.steering.config, self.store, *self.steering.seen)):
                self.store.advice.put(advice)
        advice = self.store.advice.get(ADVICE)
        return advice and Classes.from_bytes(advice.content)


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path, **ON)


def test_waiting_jobs_are_classified_by_a_model_of_the_sites_own_jobs(ml, site, tmp_path):
    named = workload(500, first=100)
    site.store.jobs.save(job for job, _ in named)
    RequestStore(site.store.database, "c").add(requests_of(named))
    site.stage.runs("ai", 1)
    broken, long = site.waits("broken_again"), site.waits("train_secret")
    found = site.turn().jobs
    assert {key: p.job_class for key, p in found.items()} == {broken.job_id: "abnormal", long.job_id: "ai"}
    trained = site.store.advice.get(classify.MODEL)
    assert trained.in_use == site.store.advice.get(ADVICE).in_use == "fusion"
    site.stage.now += HOUR
    site.stage.leaves(long, end=site.stage.now, state="CANCELLED")
    assert site.turn().jobs == {broken.job_id: found[broken.job_id]}
    assert site.store.advice.get(classify.MODEL) == trained
    (told,) = cli.data("classify", "predict", "--store", tmp_path / "store.db")["jobs"]
    assert told["confidence"] == pytest.approx(found[broken.job_id].confidence, abs=1e-3)
    assert not any(b"secret" in file.read_bytes() for file in tmp_path.glob("store.db*"))


def test_a_new_site_and_damaged_advice_get_the_rules(site):
    assert site.turn() == Classes()
    site.store.jobs.save(ran(100 + n, START + n * HOUR, 9, "FAILED", "u") for n in range(5))
    for name in (classify.MODEL, ADVICE):
        site.store.advice.put(Advice(name, 1, "fusion", content=b"\xff"))
    job, old = site.stage.waits("ai"), site.stage.waits("mat", since=400 * DAY)
    found = site.turn()
    assert [found.jobs[j.job_id].job_class for j in (job, old)] == ["abnormal", "ai"]
    assert (found.users, found.accounts) == ({"u": "abnormal"}, {"ai": "abnormal"})
    assert "Learning takes 200 jobs" in site.store.advice.get(classify.MODEL).note


def test_no_class_changes_a_share_a_priority_or_a_limit(tmp_path):
    def steered(folder, **config):
        site = Site(tmp_path / folder, ("account_priority", "job_site_factor", "gpu_caps"), **config)
        site.stage.ran("bio", 90, 20)
        site.stage.runs("bio", 100)
        jobs = [site.waits("x", account) for account in ("ai", "ai", "mat", "bio")]
        for _ in range(3):
            site.turn()
            if config:
                doomed = dict.fromkeys((job.job_id for job in jobs[:2]), Prediction.of([0, 0, 0, 1]))
                content = Classes(doomed, {}, {"ai": JobClass.ABNORMAL}).to_bytes()
                site.store.advice.put(site.store.advice.get(ADVICE)._replace(content=content))
            site.stage.now += 600
        return (
            site.stage.writes,
            site.stage.requeued,
            rows(site.store.database, "SELECT * FROM cycle_domains"),
        )

    with_classes = steered("on", **ON)
    assert with_classes == steered("off") and with_classes[0]


def test_training_reads_no_more_days_than_it_needs(site):
    site.store.jobs.save(ran(n, START + n * DAY // 600, 9) for n in range(3000))
    assert classify.learning_starts(site.store, START + 5 * DAY, Classify(most_jobs=1000)) == START + 3 * DAY
    assert classify.learning_starts(site.store, START + 5 * DAY, Classify(learn_from="1d")) == START + 4 * DAY


def test_requests_are_dropped_at_their_age(site):
    site.waits("x")
    site.turn()
    for days, left in ((89, 1), (92, 0)):
        for cut in Pruner(site.steering.config, site.store.database, site.stage.now + days * DAY).cuts():
            carry_out(cut, lambda seconds: True)
        assert rows(site.store.database, "SELECT count(*) FROM job_requests") == [(left,)]
