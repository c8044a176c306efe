"""What holds for slurmrestd alone, on a real Slurm. The scheduler contract has the rest."""

import contextlib
from pathlib import Path

import pytest

from fairsteer.errors import SchedulerError
from fairsteer.model.knobs import Field, Kind, Knob
from fairsteer.model.reach import Reach
from fairsteer.schedulers.slurm.connect import open_slurm
from fairsteer.schedulers.slurm.rest.client import Client
from fairsteer.settings.slurm import Slurm
from fairsteer.testbed.layout import user_name
from support.ways import dump, eventually, offered_ways, stored

pytestmark = pytest.mark.slurm

ME = user_name()
NORTH = Knob(Kind.ACCOUNT, "north", Field.PRIORITY)


@pytest.fixture(scope="module", params=offered_ways("rest"))
def way(request):
    return request.param


@pytest.fixture(scope="module")
def cluster(way, start_slurm):
    preemption = {"PreemptType": "preempt/qos", "PreemptMode": "REQUEUE"}
    cluster = way.start(start_slurm, nodes=1, cpu_nodes=0, extra_conf=preemption)
    yield cluster
    cluster.down()


def manage(cluster, change):
    cluster.run("sacctmgr", "-i", *change.split())


def with_token(way, cluster, token):
    settings = way.settings(cluster)
    Path(settings["rest"]["token_file"]).write_text(token)
    return open_slurm(cluster.cluster, Slurm.model_validate(settings))


def blocking(scheduler, lever, knob):
    findings = scheduler.inspect(scheduler.snapshot(), Reach("gpu", {lever: {knob: "ai"}}, {}, frozenset()))
    return {finding.check for finding in findings if finding.blocks}


def test_a_refused_token_is_named_and_a_new_one_is_taken_up(way, cluster):
    damaged = cluster.token()[:-8] + "A" * 8
    scheduler = with_token(way, cluster, damaged)
    for call in (
        scheduler.snapshot,
        lambda: scheduler.jobs_between(0, 2**31),
        lambda: scheduler.write([NORTH], 1),
    ):
        with pytest.raises(SchedulerError, match=r"the token in \S+/token") as caught:
            call()
        assert damaged not in str(caught.value)
    (cluster.directory / "token").write_text(cluster.token())
    assert scheduler.read([NORTH]) == {NORTH: None}


def test_the_tokens_user_needs_to_be_an_operator(way, cluster):
    scheduler, before = with_token(way, cluster, cluster.token("daemon")), stored(cluster)
    assert scheduler.snapshot().hidden
    assert blocking(scheduler, "account_priority", NORTH) == {"privilege", "private-data"}
    with pytest.raises(SchedulerError, match="privilege"):
        scheduler.write([NORTH], 7)
    assert stored(cluster) == before

    manage(cluster, "add user daemon account=south AdminLevel=Operator")
    assert not scheduler.snapshot().hidden
    assert not blocking(scheduler, "account_priority", NORTH)
    assert blocking(scheduler, "qos_priority", Knob(Kind.QOS, "normal", Field.PRIORITY)) == {"privilege"}
    for value in (7, None):
        scheduler.write([NORTH], value)
        assert scheduler.read([NORTH]) == {NORTH: value}


@pytest.mark.parametrize(
    ("add", "delete", "knob"),
    [
        ("add account brief", "delete account brief", Knob(Kind.ACCOUNT, "brief", Field.PRIORITY)),
        (
            "add user bin account=north,south DefaultAccount=south",
            "delete user bin where account=north",
            Knob(Kind.ASSOCIATION, "north/bin/", Field.PRIORITY),
        ),
        ("add qos brief", "delete qos brief", Knob(Kind.QOS, "brief", Field.PRIORITY)),
    ],
    ids=["account", "association", "qos"],
)
def test_what_is_deleted_just_before_a_write_does_not_come_back(way, cluster, monkeypatch, add, delete, knob):
    manage(cluster, add)
    post, left = Client.post, []

    def delete_and_post(*arguments):
        manage(cluster, delete)
        left.append((stored(cluster), dump(cluster)))
        post(*arguments)

    monkeypatch.setattr(Client, "post", delete_and_post)
    with contextlib.suppress(SchedulerError):
        way.open(cluster).write([knob], 5)
    assert left == [(stored(cluster), dump(cluster))]


@pytest.mark.parametrize("mode", ["WITHIN", "WITHIN,CANCEL", "CANCEL"])
def test_a_qos_with_a_preempt_mode_is_never_written(way, cluster, mode):
    scheduler, knob = way.open(cluster), Knob(Kind.QOS, "normal", Field.PRIORITY)
    assert not blocking(scheduler, "qos_priority", knob)
    manage(cluster, f"modify qos normal set PreemptMode={mode}")
    try:
        before = stored(cluster)
        assert blocking(scheduler, "qos_priority", knob) == {"rest-qos", "preemption"}
        with pytest.raises(SchedulerError, match="PreemptMode"):
            scheduler.write([knob], 5)
        assert stored(cluster) == before
    finally:
        manage(cluster, "modify qos normal set PreemptMode=cluster")


def test_a_job_that_ends_just_before_a_write_does_not_keep_back_the_next(way, cluster, monkeypatch):
    jobs = [cluster.submit("south-ai", 1, 300, "--begin=now+1hour") for _ in range(2)]
    knobs, post = [Knob(Kind.JOB, job, Field.SITE_FACTOR) for job in jobs], Client.post

    def cancel_and_post(client, path, body):
        if len(jobs) == 2:
            cluster.run("scancel", jobs.pop(jobs.index(path.rpartition("/")[2])))
        post(client, path, body)

    monkeypatch.setattr(Client, "post", cancel_and_post)
    scheduler = way.open(cluster)
    scheduler.write(knobs, 9)
    assert scheduler.read(knobs) == {Knob(Kind.JOB, jobs[0], Field.SITE_FACTOR): 9}
    cluster.cancel_all()


def test_a_job_is_listed_after_its_account_and_qos_are_deleted(way, cluster):
    for change in ("add qos old", "add account old qos=old", f"add user {ME} account=old"):
        manage(cluster, change)
    eventually(lambda: "Account=old UserName=" + ME in cluster.run("scontrol", "show", "assoc_mgr"))
    scheduler, job = way.open(cluster), cluster.submit("old", 1, 0, "--qos=old")
    eventually(lambda: [record.state for record in scheduler.jobs_by_id([job])] == ["COMPLETED"])
    before = scheduler.jobs_by_id([job])
    for change in ("delete account old", "delete qos old"):
        manage(cluster, change)
    assert scheduler.jobs_by_id([job]) == before
    assert scheduler.snapshot().queue == ()


@pytest.mark.parametrize("service", ["slurmrestd", "slurmctld"])
def test_a_daemon_that_is_down_is_named(way, cluster, service):
    scheduler = way.open(cluster)
    scheduler.snapshot()
    cluster.stop(service)
    try:
        with pytest.raises(SchedulerError, match=f"Check that {service} is running"):
            scheduler.snapshot()
    finally:
        cluster.start(service)
    assert scheduler.snapshot().nodes
