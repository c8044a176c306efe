"""What every way to reach Slurm must do, on a real cluster. `support.ways` says which ways are run."""

import re
import time
from pathlib import Path

import pytest

from fairsteer.errors import SchedulerError
from fairsteer.model.cluster import Standing
from fairsteer.model.jobs import RESERVATION
from fairsteer.model.knobs import SHARE_OF_PARENT, Field, Kind, Knob
from fairsteer.model.reach import Reach
from fairsteer.testbed.layout import user_name
from support import cli
from support.sites import write_site
from support.ways import (
    FORGERY,
    Way,
    dump,
    eventually,
    fill,
    offered_ways,
    priorities_in_force,
    sbatch,
    started,
    state,
    stored,
)

pytestmark = pytest.mark.slurm

ME = user_name()


def account(name, field=Field.PRIORITY):
    return Knob(Kind.ACCOUNT, name, field)


def association(name):
    return Knob(Kind.ASSOCIATION, name, Field.PRIORITY)


def site_factor(job_id):
    return Knob(Kind.JOB, job_id, Field.SITE_FACTOR)


@pytest.fixture(scope="module", params=offered_ways())
def way(request):
    return request.param


@pytest.fixture(scope="module")
def cluster(way, start_slurm):
    """North has settings of its own, for others to inherit and for writes to leave alone."""
    cluster = way.start(start_slurm, nodes=3, gpus_per_node=4)
    for change in (
        "add qos deep Priority=30 GrpTRES=cpu=40,gres/gpu=0 Flags=DenyOnLimit,NoDecay MaxTRESPerUser=cpu=8"
        " MaxWall=60 UsageFactor=2 GraceTime=9 Preempt=normal",
        f"add user {ME} account=north-ai partition=gpu,cpu",
        "add account north-ai-lab parent=north-ai",
        "add user daemon account=north-ai,north-bio,north-ai-lab",
        "modify account north set Priority=50 Fairshare=7 GrpTRES=cpu=99,gres/gpu=12,node=9 QOS=normal,deep"
        " DefaultQOS=normal GrpJobs=70 MaxJobs=60 MaxWall=900 GrpTRESMins=cpu=900000 GrpTRESRunMins=cpu=80000"
        " MaxTRES=cpu=48,mem=900G MaxTRESPerNode=cpu=16 MaxTRESMins=cpu=70000",
        "modify account north-mat set Priority=0 Fairshare=parent GrpTRES=gres/gpu=0",
        "modify account north-bio set Fairshare=0 GrpTRES=cpu=30 MaxTRES=node=2 QOS-=deep",
        "modify user daemon where account=north-bio set Priority=5 MaxTRES=cpu=4",
    ):
        cluster.run("sacctmgr", "-i", *change.split())
    # In some releases only a start makes slurmctld see all that is inherited. This waits for the nodes too.
    cluster.reconfigure({})
    yield cluster
    cluster.down()


@pytest.fixture
def scheduler(way, cluster):
    yield way.open(cluster)
    cluster.cancel_all()


def queued(scheduler):
    return {job.job_id: job for job in scheduler.snapshot().queue}


def view(scheduler):
    """All that a scheduler shows, less what moves with the clock. Ways differ in the jobs' knobs they see."""
    snapshot = scheduler.snapshot()
    records = [r if r.end else r._replace(elapsed=0) for r in scheduler.jobs_between(0, 2**31)]
    site = snapshot.site
    return {
        "records": sorted(records, key=lambda record: record.key),
        "queue": sorted(job._replace(priority=0) for job in snapshot.queue),
        "nodes": sorted(snapshot.nodes),
        "accounts": snapshot.accounts,
        "values": {knob: value for knob, value in snapshot.values.items() if knob.kind is not Kind.JOB},
        "reservations": sorted(record._replace(elapsed=0) for record in snapshot.reservations),
        "hidden": snapshot.hidden,
        "site": (site.qos, site.granted_qos, site.clusters, site.caller.privilege, site.multifactor),
        "partitions": {
            p.name: (p.tier, p.qos, p.allow_qos, p.billing_weights) for p in site.partitions.values()
        },
    }


def assert_sees_what_the_commands_see(scheduler, cluster):
    """Looks again while the cluster is still changing."""
    commands, deadline = Way("commands").open(cluster), time.monotonic() + 20
    while (seen := view(scheduler)) != (expected := view(commands)) and time.monotonic() < deadline:
        time.sleep(0.3)
    for part in expected:
        assert seen[part] == expected[part], part


def test_values_are_what_is_set_on_the_object_itself(cluster, scheduler):
    snapshot = scheduler.snapshot()
    expected = {
        account("north"): 50,
        account("north-ai"): None,
        account("north-mat"): 0,
        account("north", Field.FAIRSHARE): 7,
        account("north-bio", Field.FAIRSHARE): 0,
        account("north-mat", Field.FAIRSHARE): SHARE_OF_PARENT,
        account("north", Field.GPU_CAP): 12,
        account("north-mat", Field.GPU_CAP): 0,
        account("north-bio", Field.GPU_CAP): None,
        association(f"north-ai/{ME}/gpu"): None,
        association("north-bio/daemon/"): 5,
        Knob(Kind.QOS, "deep", Field.PRIORITY): 30,
        Knob(Kind.QOS, "deep", Field.GPU_CAP): 0,
        Knob(Kind.QOS, "normal", Field.GPU_CAP): None,
        Knob(Kind.PARTITION, "gpu", Field.PRIORITY): 1,
    }
    assert {knob: snapshot.values[knob] for knob in expected} == expected
    assert scheduler.read([*expected, account("gone")]) == expected
    assert (snapshot.accounts["north"], snapshot.accounts["north-ai"]) == ("root", "north")
    assert "root" not in snapshot.accounts
    assert_sees_what_the_commands_see(scheduler, cluster)


LEVERS = {
    "account priority": [account(name) for name in ("north", "north-ai", "north-mat", "south")],
    "fairshare": [account(n, Field.FAIRSHARE) for n in ("north", "north-bio", "north-mat", "south")],
    "account cap": [account(n, Field.GPU_CAP) for n in ("north", "north-bio", "north-mat", "south")],
    # Lists of these users and accounts would also select four other associations.
    "association": [association(f"north-ai/{ME}/"), association("north-bio/daemon/")],
    "partition association": [association(f"north-ai/{ME}/gpu")],
    "qos priority": [Knob(Kind.QOS, name, Field.PRIORITY) for name in ("normal", "deep")],
    "qos cap": [Knob(Kind.QOS, name, Field.GPU_CAP) for name in ("normal", "deep")],
}
COLUMNS = {Field.PRIORITY: "Priority", Field.FAIRSHARE: "Share", Field.GPU_CAP: "GrpTRES"}


@pytest.fixture(scope="module")
def untouched(cluster):
    values = Way("commands").open(cluster).snapshot().values
    return values, (stored(cluster), dump(cluster)), priorities_in_force(cluster)


def changes(before, after):
    assert after.keys() == before.keys()
    return {key: (before[key], after[key]) for key in before if after[key] != before[key]}


@pytest.mark.parametrize("lever", LEVERS)
def test_a_write_changes_one_field_of_its_knobs_and_restores_exactly(cluster, scheduler, untouched, lever):
    values, before, in_force = untouched
    knobs = LEVERS[lever]
    scheduler.write(knobs, 321)
    assert scheduler.read(values) == {**values, **dict.fromkeys(knobs, 321)}
    changed = changes(before[0], stored(cluster))
    assert [column for _, _, column in changed] == [COLUMNS[knobs[0].field]] * len(knobs)
    for old, new in changed.values():
        if knobs[0].field is Field.GPU_CAP:
            others = {limit for limit in old.split(",") if limit and not limit.startswith("gres/gpu=")}
            assert set(new.split(",")) == others | {"gres/gpu=321"}
        else:
            assert new == "321"
    for value in dict.fromkeys(values[knob] for knob in knobs):
        scheduler.write([knob for knob in knobs if values[knob] == value], value)
    assert (stored(cluster), dump(cluster)) == before
    eventually(lambda: priorities_in_force(cluster) == in_force)


def test_a_partitions_priority_is_written_or_else_its_lever_is_blocked(way, cluster, scheduler, untouched):
    knob, before = Knob(Kind.PARTITION, "gpu", Field.PRIORITY), untouched[1][0]
    first = scheduler.snapshot()
    reach = Reach("gpu", {"partition_priority": {knob: "ai"}}, {"partition_priority": 9}, frozenset())
    blocking = [finding for finding in scheduler.inspect(first, reach) if finding.blocks]
    if way.via == "rest":
        assert [(f.lever, "via: commands" in f.fix) for f in blocking] == [("partition_priority", True)]
        with pytest.raises(SchedulerError, match="partition"):
            scheduler.write([knob], 9)
        assert stored(cluster) == before
        return
    assert not blocking
    scheduler.write([knob], 9)
    assert changes(before, stored(cluster)) == {("partition", "gpu", "PriorityJobFactor"): ("1", "9")}
    eventually(lambda: time.time() > first.taken + 2)  # A mere clock would have moved on.
    assert (scheduler.snapshot().loaded, scheduler.read([knob])) == (first.loaded, {knob: 9})

    cluster.run("scontrol", "reconfigure")
    second = scheduler.snapshot()
    assert second.values[knob] == 1
    eventually(lambda: time.time() > second.taken + 2)  # The boot time is in whole seconds.
    cluster.stop("slurmctld")
    cluster.start("slurmctld")
    assert len({first.loaded, second.loaded, scheduler.snapshot().loaded}) == 3


def test_an_accounts_priority_reaches_just_those_who_inherit_it(cluster, scheduler, untouched):
    heirs = [f"north-ai/{ME}/{partition}" for partition in ("", "gpu", "cpu")]
    heirs += ["north-ai/daemon/", "north-ai-lab/daemon/", f"north-bio/{ME}/"]
    before = untouched[2]
    for value, in_force in ((800, "800"), (None, "0"), (50, "50")):
        scheduler.write([account("north")], value)
        expected = {name: in_force if name in heirs else old for name, old in before.items()}
        eventually(lambda expected=expected: priorities_in_force(cluster) == expected)
        scheduler.snapshot()  # From here on, a write knows the account tree and the release.


def test_clearing_a_qos_priority_does_not_make_it_the_highest(cluster, scheduler, untouched):
    knob = Knob(Kind.QOS, "normal", Field.PRIORITY)
    scheduler.write([knob], 9)
    eventually(lambda: priorities_in_force(cluster)["normal"] == "9")
    scheduler.write([knob], None)
    eventually(lambda: priorities_in_force(cluster) == untouched[2])


def test_a_write_to_what_does_not_exist_fails_and_creates_nothing(cluster, scheduler, untouched):
    for knob in (
        account("nowhere"),
        association("north/nobody/"),
        association(f"north-bio/{ME}/gpu"),
        Knob(Kind.QOS, "nothing", Field.PRIORITY),
        Knob(Kind.PARTITION, "x", Field.PRIORITY),
    ):
        with pytest.raises(SchedulerError):
            scheduler.write([knob], 1)
        assert scheduler.read([knob]) == {}
    assert (stored(cluster), dump(cluster)) == untouched[1]


def test_waiting_jobs_have_their_whole_size_and_their_standing(way, cluster, scheduler):
    running = fill(cluster)
    gpus = {
        "--gpus=6": 6,
        "--gres=gpu:2 --nodes=3": 6,
        "--gres=gpu:2 --ntasks=20": 4,  # A node has 16 CPUs.
        "--gpus-per-node=3 --nodes=2": 6,
        "--gpus-per-task=2 --ntasks=5": 10,
        "--gpus-per-socket=2 --sockets-per-node=1 --nodes=2": 4,
        "--ntasks-per-gpu=2 --ntasks=6": 3,
    }
    ready = {options: sbatch(cluster, options) for options in gpus}
    waits = ("--hold", "--begin=now+1hour", f"--dependency=afterok:{running}")
    blocked = [sbatch(cluster, f"--gpus=1 {option}") for option in waits]
    array = sbatch(cluster, "--gpus=2 --array=1-999:2%4")
    squares = "--gpus=1 --array=" + ",".join(str(n * n) for n in range(31))
    scattered, throttled = sbatch(cluster, squares), sbatch(cluster, squares + "%5")

    queue = queued(scheduler)
    assert {options: queue[job].size.gpus for options, job in ready.items()} == gpus
    assert {queue[job].standing for job in ready.values()} == {Standing.READY}
    eventually(
        lambda: (
            {job.job_id for job in queued(scheduler).values() if job.standing == "blocked"} == set(blocked)
        )
    )
    assert (queue[array].tasks, queue[array].size.gpus, queue[array].start) == (4, 2, None)
    # slurmrestd cuts a long list of tasks short, unless it runs with SLURM_BITSTR_LEN=0.
    assert (queue[scattered].tasks, queue[throttled].tasks) == (18 if way.via == "rest" else 31, 5)
    cluster.run("scancel", scattered)
    job = queue[running]
    assert (job.standing, job.size.gpus, job.timelimit) == (Standing.RUNNING, 12, 7 * 60)
    assert (job.account, job.user, job.partition, job.qos) == ("south-mat", ME, "gpu", "normal")
    assert job.eligible <= job.start <= time.time()
    assert_sees_what_the_commands_see(scheduler, cluster)


def test_a_cap_makes_a_job_wait_until_it_is_lifted(cluster, scheduler):
    cap = account("south-bio", Field.GPU_CAP)
    scheduler.write([cap], 2)
    eventually(lambda: "gres/gpu=2(" in cluster.run("scontrol", "show", "assoc_mgr", "accounts=south-bio"))
    job = cluster.submit("south-bio", 4, 300)
    eventually(lambda: queued(scheduler)[job].standing is Standing.CAPPED)
    scheduler.write([cap], None)
    started(cluster, job)


def job_fields(cluster):
    """What Slurm holds on each job, but for its priority and the times that it forecasts."""
    moving = r"\b(Priority|LastSchedEval|(Accrue|Eligible|Start|End|Run)Time|Reason|Sched\w+)=\S* ?"
    jobs = re.sub(moving, "", cluster.run("scontrol", "-o", "show", "job")).splitlines()
    return {(words[0], word) for words in map(str.split, jobs) if words for word in words}


def test_a_site_factor_reaches_every_part_of_its_jobs_and_nothing_else(way, cluster, scheduler):
    fill(cluster)
    options = ("--comment=mine --requeue --mail-type=FAIL", "--partition=gpu,cpu", "--array=1-2")
    jobs = [sbatch(cluster, f"--gpus=1 {each}") for each in options]
    jobs.append(sbatch(cluster, "--gpus=1 : --account=south-ai --gpus=2"))
    cluster.run("scontrol", "update", f"JobId={jobs[2]}_1", "Comment=apart")  # gives each task a record
    knobs, bystander = [site_factor(job) for job in jobs], site_factor(sbatch(cluster, "--gpus=1"))
    gone = site_factor("999999")
    eventually(lambda: scheduler.read([gone, *knobs, bystander]) == dict.fromkeys([*knobs, bystander], 0))
    before = job_fields(cluster)

    for value in (-77, 2_000_000):
        scheduler.write([gone, *knobs], value)
        expected = {**dict.fromkeys(knobs, value), bystander: 0}
        assert scheduler.read(expected) == expected
    snapshot = scheduler.snapshot()
    assert {knob: value for knob, value in snapshot.values.items() if knob.kind is Kind.JOB} == expected
    assert {(job.handle, job.priority > 2_000_000) for job in snapshot.queue if not job.start} == {
        (knob.name, value > 0) for knob, value in expected.items()
    }
    changed = {word for _, word in job_fields(cluster) ^ before}
    assert changed == ({"Nice=0", "Nice=-2000000"} if way.via == "rest" else set())

    scheduler.write(knobs, None)
    assert scheduler.read(knobs) == dict.fromkeys(knobs, 0)
    assert job_fields(cluster) == before


def test_the_queue_and_accounting_agree_on_ids_whatever_a_job_is_called(cluster, scheduler):
    since = int(time.time())
    named = cluster.submit("south-bio", 1, 300, f"--job-name={FORGERY}", f"--comment={FORGERY}\udce9")
    array = cluster.submit("south-bio", 2, 300, "--array=0-2")

    def running():
        return {job.job_id: job for job in queued(scheduler).values() if job.start}

    def recorded():
        jobs = scheduler.jobs_between(since, int(time.time()) + 60)
        return {job.job_id: job for job in jobs if job.account == "south-bio" and job.start and not job.end}

    eventually(lambda: len(running()) == 4 and len(recorded()) == 4)
    queue, records = running(), recorded()
    assert {id_: (job.start, job.size.gpus) for id_, job in queue.items()} == {
        id_: (job.start, job.size.gpus) for id_, job in records.items()
    }
    assert sorted(job.handle for job in queue.values()) == sorted([named, array, array, array])
    assert {job.cluster for job in records.values()} == {cluster.cluster}

    assert sorted(job.job_id for job in scheduler.jobs_by_id(queue)) == sorted(queue)
    many = [array, named, "reservation:r:north", *map(str, range(500_000, 500_600))]
    assert sorted(job.job_id for job in scheduler.jobs_by_id(many)) == sorted([array, named])
    assert scheduler.jobs_between(0, since - 3600) == []
    assert_sees_what_the_commands_see(scheduler, cluster)


def test_every_run_of_a_requeued_job_is_a_record(cluster, scheduler):
    job = started(cluster, cluster.submit("south-bio", 1, 300))
    cluster.run("scontrol", "requeue", job)
    eventually(lambda: state(cluster, job) == "PENDING")
    cluster.run("scancel", job)
    eventually(lambda: {r.state for r in scheduler.jobs_by_id([job])} == {"REQUEUED", "CANCELLED"})
    assert len({record.key for record in scheduler.jobs_by_id([job])}) == 2
    assert_sees_what_the_commands_see(scheduler, cluster)


def test_a_record_is_whole_in_any_window_that_it_touches(cluster, scheduler):
    job = cluster.submit("south-bio", 3, 300)
    eventually(lambda: any(record.elapsed >= 3 for record in scheduler.jobs_by_id([job])))
    cluster.run("scancel", job)
    eventually(lambda: [record.state for record in scheduler.jobs_by_id([job])] == ["CANCELLED"])
    (record,) = scheduler.jobs_by_id([job])
    assert (record.elapsed, record.size.gpus) == (record.end - record.start, 3)
    assert record in scheduler.jobs_between(record.start + 1, record.start + 2)
    assert record not in scheduler.jobs_between(record.end + 1, record.end + 60)


def test_a_hidden_partition_hides_nothing(cluster, scheduler):
    job = started(cluster, cluster.submit("south-ai", 1, 300))
    cluster.run("scontrol", "update", "PartitionName=gpu", "Hidden=YES")
    try:
        snapshot = scheduler.snapshot()
    finally:
        cluster.run("scontrol", "update", "PartitionName=gpu", "Hidden=NO")
    assert [waiting.job_id for waiting in snapshot.queue] == [job]
    assert sum(node.size.gpus for node in snapshot.nodes) == cluster.gpus


def test_a_draining_node_is_up_while_it_runs_a_job(cluster, scheduler):
    started(cluster, cluster.submit("south-ai", 1, 300, "--nodelist=gpu1"))
    cluster.run("scontrol", "update", "NodeName=gpu[1-2]", "State=DRAIN", f"Reason={FORGERY}")
    cluster.run("scontrol", "update", "NodeName=cpu1", "State=DOWN", "Reason=test")
    try:
        nodes = scheduler.snapshot().nodes
    finally:
        cluster.run("scontrol", "update", "NodeName=gpu[1-2],cpu1", "State=RESUME")
    assert {node.name: (node.up, node.partitions, node.size.gpus) for node in nodes} == {
        "gpu1": (True, ("gpu",), 4),
        "gpu2": (False, ("gpu",), 4),
        "gpu3": (True, ("gpu",), 4),
        "cpu1": (False, ("cpu",), 0),
    }


def test_reservations_in_force_are_split_over_their_accounts(cluster, scheduler):
    reservations = {
        "big course": "StartTime=now Nodes=gpu[1-2] Accounts=south-ai,north PartitionName=gpu",
        "cores": "StartTime=now Nodes=gpu3 CoreCnt=2 Accounts=south-bio",
        "later": "StartTime=now+1hour Nodes=gpu3 Accounts=south",
        "mine": f"StartTime=now Nodes=cpu1 Users={ME}",
    }
    for name, options in reservations.items():
        cluster.run(
            "scontrol", "create", "reservation", f"ReservationName={name}", "Duration=9", *options.split()
        )
    try:
        # slurmrestd gives only the id of the reservation for a job that starts in its first second.
        created = time.time()
        eventually(lambda: time.time() > created + 1)
        job = cluster.submit("south-ai", 1, 300, "--reservation=big course")
        eventually(lambda: [r.reservation for r in scheduler.jobs_by_id([job])] == ["big course"])
        snapshot = scheduler.snapshot()
        assert_sees_what_the_commands_see(scheduler, cluster)
    finally:
        cluster.cancel_all()
        for name in reservations:
            cluster.run("scontrol", "delete", f"ReservationName={name}")
    assert {record.job_id: (record.size.gpus, record.size.cpus) for record in snapshot.reservations} == {
        "reservation:big course:north": (4, 16),
        "reservation:big course:south-ai": (4, 16),
        "reservation:cores:south-bio": (0, 2),
    }
    record = next(record for record in snapshot.reservations if record.account == "north")
    assert (record.state, record.partition, record.end) == (RESERVATION, "gpu", None)
    assert record.submit == record.eligible == record.start == snapshot.taken - record.elapsed


def test_a_cycle_steers_through_the_configuration_and_release_leaves_no_trace(
    way, cluster, scheduler, untouched, tmp_path
):
    accounts = {name: [f"south-{name}"] for name in ("ai", "mat", "bio")}
    levers = ["account_priority", "job_site_factor"]
    block = {"slurm": way.settings(cluster), "levers": levers, "polling": {"chunk": "3650d"}}
    config = write_site(tmp_path, cluster, levers, accounts, clusters={cluster.cluster: block})
    started(cluster, cluster.submit("south-bio", cluster.gpus, 300))
    older, newer = (cluster.submit(name, 1, 300) for name in ("south-bio", "south-ai"))
    knobs = [account("south-ai"), site_factor(newer)]
    eventually(lambda: scheduler.read(knobs) == {knobs[0]: None, knobs[1]: 0})
    assert not [f for f in cli.data("doctor", "--config", config)["findings"] if f["blocks"]]

    cli.text("apply", "--config", config)
    assert [value > 0 for value in scheduler.read(knobs).values()] == [True, True]
    queue = queued(scheduler)
    assert queue[newer].priority > queue[older].priority

    cli.text("release", "--config", config)
    assert scheduler.read(knobs) == {knobs[0]: None, knobs[1]: 0}
    assert (stored(cluster), dump(cluster)) == untouched[1]
    if way.via == "rest":
        token = (cluster.directory / "token").read_bytes()
        assert {token in file.read_bytes() for file in tmp_path.glob("fairsteer.db*")} == {False}


def test_another_clusters_name_is_refused_everywhere(way, cluster):
    other = way.open(cluster, "elsewhere")
    for call in (
        other.snapshot,
        lambda: other.jobs_between(0, 2**31),
        lambda: other.read([account("north")]),
        lambda: other.write([account("north")], 1),
        lambda: other.write([site_factor("1")], 2),
        lambda: other.write([Knob(Kind.QOS, "normal", Field.PRIORITY)], 2),
    ):
        with pytest.raises(SchedulerError, match="elsewhere"):
            call()


def test_without_slurmdbd_nothing_looks_merely_empty(cluster, scheduler):
    scheduler.jobs_between(0, 2**31)
    cluster.stop("slurmdbd")
    try:
        for call in (
            scheduler.snapshot,
            lambda: scheduler.jobs_between(0, 2**31),
            lambda: scheduler.jobs_by_id(["1"]),
            lambda: scheduler.read([account("north")]),
            lambda: scheduler.write([account("north")], 1),
        ):
            with pytest.raises(SchedulerError, match="slurmdbd"):
                call()
    finally:
        cluster.start("slurmdbd")


@pytest.fixture(scope="module")
def lax_cluster(way, start_slurm):
    """Tracks only typed GPUs, and lets a job name any account."""
    cluster = way.start(start_slurm, nodes=2, cpu_nodes=0, extra_conf={"AccountingStorageEnforce": ""})
    services = ("slurmctld", "gpu1", "gpu2")
    for service in services:
        cluster.stop(service)
    conf = Path(cluster.env["SLURM_CONF"])
    typed = conf.read_text().replace("Gres=gpu:4", "Gres=gpu:a100:4")
    conf.write_text(
        typed.replace("TRES=gres/gpu", "TRES=gres/gpu:a100").replace("GRES/gpu=", "GRES/gpu:a100=")
    )
    gres = conf.with_name("gres.conf")
    gres.write_text(gres.read_text().replace(" Name=gpu ", " Name=gpu Type=a100 "))
    for service in services:
        cluster.start(service)
    yield cluster
    cluster.down()


def test_typed_gpus_and_an_account_that_imitates_a_row(way, lax_cluster):
    scheduler = way.open(lax_cluster)
    running = started(lax_cluster, lax_cluster.submit(FORGERY + "\x1b\udce9", 8, 300))
    asks = {
        "--gpus=a100:3": 3,
        "--gres=gpu:a100:2 --nodes=2": 4,
        "--gpus=3": 3,
        "--gres=gpu --nodes=2": 2,
        "--gpus-per-task=2 --ntasks=3": 6,
    }
    jobs = {options: sbatch(lax_cluster, options) for options in asks}

    snapshot = scheduler.snapshot()
    sizes = {job.job_id: job.size for job in snapshot.queue}
    assert {options: sizes[job].gpus for options, job in jobs.items()} == asks
    assert (sizes[running].gpu_types, sizes[jobs["--gpus=a100:3"]].gpu_types) == ("a100=8", "a100=3")
    assert {node.size.gpu_types for node in snapshot.nodes} == {"a100=4"}
    eventually(lambda: {job.job_id for job in scheduler.jobs_between(0, 2**31)} == set(sizes))
    assert [record.size.gpus for record in scheduler.jobs_by_id([running])] == [8]
    assert_sees_what_the_commands_see(scheduler, lax_cluster)
