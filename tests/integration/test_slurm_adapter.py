"""The adapter against a real Slurm of this module's own."""

import re
import time
from pathlib import Path

import pytest

from fairsteer.errors import SchedulerError
from fairsteer.model.cluster import Standing
from fairsteer.model.jobs import RESERVATION
from fairsteer.model.knobs import SHARE_OF_PARENT, Field, Kind, Knob
from fairsteer.schedulers.slurm.adapter import SlurmCommands, local_cluster_name
from fairsteer.schedulers.slurm.queue import read_queue
from fairsteer.schedulers.slurm.runner import Runner
from fairsteer.testbed.layout import user_name
from fairsteer.testbed.processes import wait_until

pytestmark = pytest.mark.slurm

ME = user_name()
FORGERY = "x|y\n999|999|south-bio|" + "|1" * 20 + "\n"


def account(name, field=Field.PRIORITY):
    return Knob(Kind.ACCOUNT, name, field)


def association(name):
    return Knob(Kind.ASSOCIATION, name, Field.PRIORITY)


def site_factor(job_id):
    return Knob(Kind.JOB, job_id, Field.SITE_FACTOR)


@pytest.fixture(scope="module")
def cluster(start_slurm):
    """North has settings of its own, for others to inherit and for writes to leave alone."""
    cluster = start_slurm(nodes=3, gpus_per_node=4)
    for change in (
        "add qos deep Priority=30 GrpTRES=cpu=40,gres/gpu=0",
        f"add user {ME} account=north-ai partition=gpu,cpu",
        "add account north-ai-lab parent=north-ai",
        "add user daemon account=north-ai,north-bio,north-ai-lab",
        "modify account north set Priority=50 Fairshare=7 GrpTRES=cpu=99,gres/gpu=12,node=9",
        "modify account north-mat set Priority=0 Fairshare=parent GrpTRES=gres/gpu=0",
        "modify account north-bio set Fairshare=0 GrpTRES=cpu=30",
        "modify user daemon where account=north-bio set Priority=5",
    ):
        cluster.run("sacctmgr", "-i", *change.split())
    cluster.stop("slurmctld")  # In some releases only a start makes it see all that is inherited.
    cluster.start("slurmctld")
    return cluster


@pytest.fixture
def slurm_commands(cluster):
    yield SlurmCommands(cluster.cluster, environment=cluster.env, site_factors=True)
    cluster.cancel_all()


def eventually(look, seconds=30):
    assert wait_until(look, seconds, pause=0.2)


def queued(cluster):
    return {job.job_id: job for job in read_queue(Runner(cluster.env, 60))}


def started(cluster, job_id):
    eventually(lambda: cluster.run("squeue", "-h", "-j", job_id, "-o%T").strip() == "RUNNING")
    return job_id


def fill(cluster):
    return started(cluster, cluster.submit("south-mat", cluster.gpus, 300))


def sbatch(cluster, options):
    words = ["--parsable", "--output=/dev/null", "--account=south-ai", "--time=5", *options.split()]
    return cluster.run("sbatch", *words, "--wrap=exec sleep 300").strip()


def settings(cluster):
    """All that a lever could touch: in the database, and as the controller holds it."""
    dump = cluster.directory / "dump.cfg"
    cluster.run("sacctmgr", "-i", "dump", cluster.cluster, f"file={dump}")
    return [
        dump.read_bytes(),
        cluster.run("sacctmgr", "-P", "show", "qos"),
        cluster.run("scontrol", "show", "partition"),
    ]


def priorities_in_force(cluster):
    """What the controller gives to jobs: the priority of each user's association, and of each QOS."""
    text = cluster.run("scontrol", "-o", "show", "assoc_mgr", "flags=assoc,qos")
    of_users = re.findall(r" Account=(\S+) UserName=([^( ]+)\S* Partition=(\S*) Priority=(\S*)", text)
    of_qos = re.findall(r"^QOS=([^(]+).* Priority=(\S*)", text, re.MULTILINE)
    return {"/".join(names): priority for *names, priority in of_users + of_qos}


def test_values_are_what_is_set_on_the_object_itself(cluster, slurm_commands):
    snapshot = slurm_commands.snapshot()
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
    assert slurm_commands.read([*expected, account("gone")]) == expected
    assert (snapshot.accounts["north"], snapshot.accounts["north-ai"]) == ("root", "north")
    assert "root" not in snapshot.accounts
    assert local_cluster_name(cluster.env, 60) == cluster.cluster


LEVERS = {
    "account priority": [account(name) for name in ("north", "north-ai", "north-mat", "south")],
    "fairshare": [account(n, Field.FAIRSHARE) for n in ("north", "north-bio", "north-mat", "south")],
    "account cap": [account(n, Field.GPU_CAP) for n in ("north", "north-bio", "north-mat", "south")],
    # Lists of these users and accounts would also select four other associations.
    "association": [association(f"north-ai/{ME}/"), association("north-bio/daemon/")],
    "partition association": [association(f"north-ai/{ME}/gpu")],
    "qos priority": [Knob(Kind.QOS, name, Field.PRIORITY) for name in ("normal", "deep")],
    "qos cap": [Knob(Kind.QOS, name, Field.GPU_CAP) for name in ("normal", "deep")],
    "partition": [Knob(Kind.PARTITION, name, Field.PRIORITY) for name in ("gpu", "cpu")],
}


@pytest.fixture(scope="module")
def untouched(cluster):
    values = SlurmCommands(cluster.cluster, environment=cluster.env).snapshot().values
    return values, settings(cluster), priorities_in_force(cluster)


@pytest.mark.parametrize("lever", LEVERS)
def test_a_write_reaches_only_its_knobs_and_restores_exactly(cluster, slurm_commands, untouched, lever):
    values, before, in_force = untouched
    knobs = LEVERS[lever]
    slurm_commands.write(knobs, 321)
    assert slurm_commands.read(values) == {**values, **dict.fromkeys(knobs, 321)}
    for value in dict.fromkeys(values[knob] for knob in knobs):
        slurm_commands.write([knob for knob in knobs if values[knob] == value], value)
    assert settings(cluster) == before
    eventually(lambda: priorities_in_force(cluster) == in_force)


def test_an_accounts_priority_reaches_just_those_who_inherit_it(cluster, slurm_commands, untouched):
    heirs = [f"north-ai/{ME}/{partition}" for partition in ("", "gpu", "cpu")]
    heirs += ["north-ai/daemon/", "north-ai-lab/daemon/", f"north-bio/{ME}/"]
    before = untouched[2]
    for value, in_force in ((800, "800"), (None, "0"), (50, "50")):
        slurm_commands.write([account("north")], value)
        expected = {name: in_force if name in heirs else old for name, old in before.items()}
        eventually(lambda expected=expected: priorities_in_force(cluster) == expected)


def test_clearing_a_qos_priority_does_not_make_it_the_highest(cluster, slurm_commands, untouched):
    knob = Knob(Kind.QOS, "normal", Field.PRIORITY)
    slurm_commands.write([knob], 9)
    eventually(lambda: priorities_in_force(cluster)["normal"] == "9")
    slurm_commands.write([knob], None)
    eventually(lambda: priorities_in_force(cluster) == untouched[2])


def test_a_write_to_what_does_not_exist_fails(slurm_commands):
    for knob in (account("nowhere"), association("north/nobody/"), Knob(Kind.PARTITION, "x", Field.PRIORITY)):
        with pytest.raises(SchedulerError):
            slurm_commands.write([knob], 1)


def test_waiting_jobs_have_their_whole_size_and_their_standing(cluster, slurm_commands):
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
    scattered = sbatch(cluster, "--gpus=1 --array=" + ",".join(str(n * n) for n in range(31)))

    queue = queued(cluster)
    assert {options: queue[job].size.gpus for options, job in ready.items()} == gpus
    assert {queue[job].standing for job in ready.values()} == {Standing.READY}
    eventually(
        lambda: {job.job_id for job in queued(cluster).values() if job.standing == "blocked"} == set(blocked)
    )
    assert (queue[array].tasks, queue[array].size.gpus, queue[array].start) == (4, 2, None)
    assert queue[scattered].tasks == 31
    job = queue[running]
    assert (job.standing, job.size.gpus, job.timelimit) == (Standing.RUNNING, 12, 7 * 60)
    assert (job.account, job.user, job.partition, job.qos) == ("south-mat", ME, "gpu", "normal")
    assert job.eligible <= job.start <= time.time()


def test_a_cap_makes_a_job_wait_until_it_is_lifted(cluster, slurm_commands):
    cap = account("south-bio", Field.GPU_CAP)
    slurm_commands.write([cap], 2)
    eventually(lambda: "gres/gpu=2(" in cluster.run("scontrol", "show", "assoc_mgr", "accounts=south-bio"))
    job = cluster.submit("south-bio", 4, 300)
    eventually(lambda: queued(cluster)[job].standing is Standing.CAPPED)
    slurm_commands.write([cap], None)
    started(cluster, job)


def test_site_factors_of_every_kind_of_job(cluster, slurm_commands):
    running = fill(cluster)
    plain, several, array, pinned, held = (
        sbatch(cluster, f"--gpus=1 {options}")
        for options in ("", "--partition=gpu,cpu", "--array=1-5", "", "--hold")
    )
    mixed = sbatch(cluster, "--gpus=1 : --account=south-ai --gpus=2")
    bystander = sbatch(cluster, "--gpus=1")
    cluster.run("scontrol", "update", f"JobId={pinned}", "Priority=5000")
    readable = [site_factor(job) for job in (plain, several, array, mixed)]
    unreadable = [site_factor(job) for job in ("999999", running, pinned, held)]
    everything = [*unreadable, *readable, site_factor(bystander)]
    eventually(lambda: slurm_commands.read(everything) == dict.fromkeys(everything[4:], 0))

    for value in (-77, 2_000_000):
        slurm_commands.write(unreadable + readable, value)
        expected = {**dict.fromkeys(readable, value), site_factor(bystander): 0}
        assert slurm_commands.read(everything) == expected
    snapshot = slurm_commands.snapshot()
    assert {knob: value for knob, value in snapshot.values.items() if knob.kind is Kind.JOB} == expected
    assert [job.priority > 2_000_000 for job in snapshot.queue if job.handle == mixed] == [True, True]

    # What could not be read was set all the same, and outlasts a hold or a requeue.
    cluster.run("scancel", plain, several, array, mixed, pinned, bystander)
    slurm_commands.write(readable, None)
    cluster.run("scontrol", "update", "PartitionName=gpu", "State=DOWN")
    try:
        cluster.run("scontrol", "release", held)
        cluster.run("scontrol", "requeue", running)
        eventually(lambda: cluster.run("squeue", "-h", "-j", running, "-o%T").strip() == "PENDING")
        cluster.run("scontrol", "update", f"JobId={running}", "StartTime=now")
        again = [site_factor(running), site_factor(held)]
        eventually(lambda: slurm_commands.read(again) == dict.fromkeys(again, 2_000_000))
    finally:
        cluster.run("scontrol", "update", "PartitionName=gpu", "State=UP")


def test_the_queue_and_accounting_agree_on_ids_whatever_a_job_is_called(cluster, slurm_commands):
    since = int(time.time())
    named = cluster.submit("south-bio", 1, 300, f"--job-name={FORGERY}", f"--comment={FORGERY}")
    array = cluster.submit("south-bio", 2, 300, "--array=0-2")

    def running():
        return {job.job_id: job for job in queued(cluster).values() if job.start}

    def recorded():
        jobs = slurm_commands.jobs_between(since, int(time.time()) + 60)
        return {job.job_id: job for job in jobs if job.account == "south-bio" and job.start and not job.end}

    eventually(lambda: len(running()) == 4 and len(recorded()) == 4)
    queue, records = running(), recorded()
    assert {id_: (job.start, job.size.gpus) for id_, job in queue.items()} == {
        id_: (job.start, job.size.gpus) for id_, job in records.items()
    }
    assert sorted(job.handle for job in queue.values()) == sorted([named, array, array, array])
    assert {job.cluster for job in records.values()} == {cluster.cluster}

    assert sorted(job.job_id for job in slurm_commands.jobs_by_id(queue)) == sorted(queue)
    many = [array, named, "reservation:r:north", *map(str, range(500_000, 500_600))]
    assert sorted(job.job_id for job in slurm_commands.jobs_by_id(many)) == sorted([array, named])
    assert slurm_commands.jobs_between(0, since - 3600) == []


def test_every_run_of_a_requeued_job_is_a_record(cluster, slurm_commands):
    job = started(cluster, cluster.submit("south-bio", 1, 300))
    cluster.run("scontrol", "requeue", job)
    eventually(lambda: cluster.run("squeue", "-h", "-j", job, "-o%T").strip() == "PENDING")
    cluster.run("scancel", job)
    eventually(lambda: {r.state for r in slurm_commands.jobs_by_id([job])} == {"REQUEUED", "CANCELLED"})
    assert len({record.key for record in slurm_commands.jobs_by_id([job])}) == 2


def test_the_callers_variables_and_hidden_partitions_hide_nothing(cluster, slurm_commands, monkeypatch):
    job = started(cluster, cluster.submit("south-ai", 1, 300))
    for name in (
        "SQUEUE_ACCOUNT",
        "SQUEUE_PARTITION",
        "SINFO_PARTITION",
        "SLURM_CLUSTERS",
        "SLURM_TIME_FORMAT",
    ):
        monkeypatch.setenv(name, "cpu")
    cluster.run("scontrol", "update", "PartitionName=gpu", "Hidden=YES")
    try:
        snapshot = SlurmCommands(cluster.cluster, environment=cluster.env).snapshot()
    finally:
        cluster.run("scontrol", "update", "PartitionName=gpu", "Hidden=NO")
    assert [waiting.job_id for waiting in snapshot.queue] == [job]
    assert sum(node.size.gpus for node in snapshot.nodes) == cluster.gpus


def test_a_draining_node_is_up_while_it_runs_a_job(cluster, slurm_commands):
    started(cluster, cluster.submit("south-ai", 1, 300, "--nodelist=gpu1"))
    cluster.run("scontrol", "update", "NodeName=gpu[1-2]", "State=DRAIN", f"Reason={FORGERY}")
    cluster.run("scontrol", "update", "NodeName=cpu1", "State=DOWN", "Reason=test")
    try:
        nodes = slurm_commands.snapshot().nodes
    finally:
        cluster.run("scontrol", "update", "NodeName=gpu[1-2],cpu1", "State=RESUME")
    assert {node.name: (node.up, node.partitions, node.size.gpus) for node in nodes} == {
        "gpu1": (True, ("gpu",), 4),
        "gpu2": (False, ("gpu",), 4),
        "gpu3": (True, ("gpu",), 4),
        "cpu1": (False, ("cpu",), 0),
    }


def test_reservations_in_force_are_split_over_their_accounts(cluster, slurm_commands):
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
        # sacct names no reservation for a job that starts in the reservation's first second.
        created = time.time()
        eventually(lambda: time.time() > created + 1)
        job = cluster.submit("south-ai", 1, 300, "--reservation=big course")
        eventually(lambda: [r.reservation for r in slurm_commands.jobs_by_id([job])] == ["big course"])
        snapshot = slurm_commands.snapshot()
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


def test_loaded_changes_just_when_partitions_are_reset(cluster, slurm_commands):
    knob = Knob(Kind.PARTITION, "gpu", Field.PRIORITY)
    first = slurm_commands.snapshot()
    slurm_commands.write([knob], 9)
    eventually(lambda: time.time() > first.taken + 2)  # A mere clock would have moved on.
    assert slurm_commands.snapshot().loaded == first.loaded

    cluster.run("scontrol", "reconfigure")
    second = slurm_commands.snapshot()
    assert second.values[knob] == 1
    eventually(lambda: time.time() > second.taken + 2)  # The boot time is in whole seconds.
    cluster.stop("slurmctld")
    cluster.start("slurmctld")
    assert len({first.loaded, second.loaded, slurm_commands.snapshot().loaded}) == 3


def test_another_clusters_name_is_refused_everywhere(cluster):
    other = SlurmCommands("elsewhere", environment=cluster.env)
    partition = Knob(Kind.PARTITION, "gpu", Field.PRIORITY)
    for call in (
        other.snapshot,
        lambda: other.jobs_between(0, 2**31),
        lambda: other.read([account("north")]),
        lambda: other.write([account("north")], 1),
        lambda: other.write([partition], 2),
        lambda: other.write([Knob(Kind.QOS, "normal", Field.PRIORITY)], 2),
    ):
        with pytest.raises(SchedulerError, match="elsewhere"):
            call()


def test_without_slurmdbd_nothing_looks_merely_empty(cluster, slurm_commands):
    slurm_commands.jobs_between(0, 2**31)
    cluster.stop("slurmdbd")
    try:
        for call in (
            slurm_commands.snapshot,
            lambda: slurm_commands.jobs_between(0, 2**31),
            lambda: slurm_commands.jobs_by_id(["1"]),
            lambda: slurm_commands.read([account("north")]),
            lambda: slurm_commands.write([account("north")], 1),
        ):
            with pytest.raises(SchedulerError, match="slurmdbd"):
                call()
    finally:
        cluster.start("slurmdbd")


@pytest.fixture(scope="module")
def lax_cluster(start_slurm):
    """Tracks only typed GPUs, and lets a job name any account."""
    cluster = start_slurm(nodes=2, cpu_nodes=0, extra_conf={"AccountingStorageEnforce": ""})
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
    return cluster


def test_typed_gpus_and_an_account_that_imitates_a_row(lax_cluster):
    slurm_commands = SlurmCommands(lax_cluster.cluster, environment=lax_cluster.env)
    running = started(lax_cluster, lax_cluster.submit(FORGERY, 8, 300))
    asks = {
        "--gpus=a100:3": 3,
        "--gres=gpu:a100:2 --nodes=2": 4,
        "--gpus=3": 3,
        "--gres=gpu --nodes=2": 2,
        "--gpus-per-task=2 --ntasks=3": 6,
    }
    jobs = {options: sbatch(lax_cluster, options) for options in asks}

    snapshot = slurm_commands.snapshot()
    sizes = {job.job_id: job.size for job in snapshot.queue}
    assert {options: sizes[job].gpus for options, job in jobs.items()} == asks
    assert (sizes[running].gpu_types, sizes[jobs["--gpus=a100:3"]].gpu_types) == ("a100=8", "a100=3")
    assert {node.size.gpu_types for node in snapshot.nodes} == {"a100=4"}
    eventually(lambda: {job.job_id for job in slurm_commands.jobs_between(0, 2**31)} == set(sizes))
    assert [record.size.gpus for record in slurm_commands.jobs_by_id([running])] == [8]
