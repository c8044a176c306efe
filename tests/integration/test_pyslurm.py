"""What is special to the pyslurm way: how it fails, and when it hands a part over to the commands."""

import os
import sys
import venv
from importlib import metadata
from pathlib import Path

import pytest

from fairsteer.errors import SchedulerError
from fairsteer.model.knobs import Field, Kind, Knob
from fairsteer.schedulers.slurm.adapter import SlurmCommands
from fairsteer.schedulers.slurm.library import SlurmLibrary
from fairsteer.testbed.processes import Process
from support.ways import eventually, sbatch, started

pytestmark = pytest.mark.slurm

FACTOR = Knob(Kind.PARTITION, "gpu", Field.PRIORITY)
RESERVE = ("StartTime=now", "Duration=9", "Accounts=north")


def matching(cluster):
    """As pyslurm spells a release: 22.5.0 for Slurm 22.05.8."""
    year, month = cluster.release.split(".")[:2]
    return f"{year}.{int(month)}.0"


def with_stand_in(cluster, folder, version, code, timeout=60):
    """A scheduler whose pyslurm is a module that runs `code`."""
    (folder / "pyslurm.py").write_text(code)
    (folder / "pyslurm-0.dist-info").mkdir()
    (folder / "pyslurm-0.dist-info" / "METADATA").write_text(f"Name: pyslurm\nVersion: {version}\n")
    environment = {**cluster.env, "PYTHONPATH": str(folder)}
    return SlurmLibrary(cluster.cluster, environment=environment, timeout=timeout)


def test_without_pyslurm_the_message_has_the_command_that_installs_it(slurm, tmp_path, monkeypatch):
    venv.create(tmp_path, symlinks=True)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "bin" / "python"))
    scheduler = SlurmLibrary(slurm.cluster, environment={**slurm.env, "PYTHONPATH": ""})
    with pytest.raises(SchedulerError, match=r"^pyslurm is not installed\..*via: commands") as raised:
        scheduler.snapshot()
    assert f"{sys.executable} -m pip install" in str(raised.value)
    assert f"pyslurm=={slurm.release[:5]}.*" in str(raised.value)


def test_another_releases_pyslurm_is_named_and_never_loaded(slurm, tmp_path):
    scheduler = with_stand_in(slurm, tmp_path, "21.8.1", f"open({str(tmp_path / 'loaded')!r}, 'w')")
    for call in (
        scheduler.snapshot,
        lambda: scheduler.jobs_between(0, 2**31),
        lambda: scheduler.jobs_by_id(["1"]),
        lambda: scheduler.read([FACTOR]),
        lambda: scheduler.write([FACTOR], 2),
    ):
        with pytest.raises(SchedulerError, match=rf"pyslurm 21\.8\.1 .* this cluster runs {slurm.release}"):
            call()
    assert not (tmp_path / "loaded").exists()


def test_an_accounts_knob_can_be_restored_while_pyslurm_is_broken(slurm, tmp_path):
    scheduler = with_stand_in(slurm, tmp_path, "21.8.1", "")
    knob = Knob(Kind.ACCOUNT, "south-bio", Field.GPU_CAP)
    for value in (99, None):
        scheduler.write([knob], value)
        assert scheduler.read([knob]) == {knob: value}


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("raise ImportError('libslurm.so.9: no such file')", r"load its libslurm: libslurm.so.9.*LD_LIBRARY"),
        (
            "raise SystemExit('fatal: Incompatible Slurm plugin')",
            "Incompatible Slurm plugin.*rebuild pyslurm",
        ),
        ("import os; os.kill(os.getpid(), 9)", "exit status -9.*rebuild pyslurm"),
        ("import os; os._exit(0)", "Could not understand the answer of `pyslurm`"),
    ],
)
def test_a_library_that_fails_or_ends_its_process_is_an_error(slurm, tmp_path, code, message):
    scheduler = with_stand_in(slurm, tmp_path, matching(slurm), code)
    for call in (scheduler.snapshot, lambda: scheduler.write([FACTOR], 2)):
        with pytest.raises(SchedulerError, match=message):
            call()


def test_a_library_that_hangs_is_stopped(slurm, tmp_path):
    pid = tmp_path / "pid"
    code = (
        f"import os, pathlib, time; pathlib.Path({str(pid)!r}).write_text(str(os.getpid())); time.sleep(99)"
    )
    with pytest.raises(SchedulerError, match=r"pyslurm failed.*no answer within 4 seconds"):
        with_stand_in(slurm, tmp_path, matching(slurm), code, timeout=4).snapshot()
    assert Process.find(int(pid.read_text())) is None


@pytest.fixture(scope="module")
def real_cluster(start_slurm):
    """Two nodes of four GPUs with a type."""
    ways = [way.split(":") for way in os.environ.get("FAIRSTEER_WAYS", "").split(",")]
    way = next((way for way in ways if way[0] == "pyslurm"), None)
    if way is None:
        pytest.skip("needs a pyslurm that matches Slurm: run `make test-pyslurm`")
    conf = {"AccountingStorageTRES": "gres/gpu,gres/gpu:a100"}
    cluster = start_slurm(nodes=2, suite=way[1] if way[1:] else None, extra_conf=conf)
    retype(cluster, "", "a100")
    return cluster


@pytest.fixture
def cluster(real_cluster):
    yield real_cluster
    real_cluster.cancel_all()


def retype(cluster, old, new):
    services = ("slurmctld", "gpu1", "gpu2", "cpu1")
    for service in services:
        cluster.stop(service)
    conf = Path(cluster.env["SLURM_CONF"])
    conf.write_text(conf.read_text().replace(f"Gres=gpu:{old and old + ':'}4", f"Gres=gpu:{new}:4"))
    gres = conf.with_name("gres.conf")
    gres.write_text(gres.read_text().replace(f"Name=gpu {old and f'Type={old} '}", f"Name=gpu Type={new} "))
    for service in services:
        cluster.start(service)


def agrees(cluster, environment):
    """The snapshot through pyslurm, once it has been seen to equal that of the commands."""

    def parts(snapshot):
        queue = sorted(job._replace(priority=0) for job in snapshot.queue)
        reservations = sorted(record._replace(elapsed=0) for record in snapshot.reservations)
        return queue, sorted(snapshot.nodes), reservations, snapshot.loaded

    library = SlurmLibrary(cluster.cluster, environment=environment)
    commands = SlurmCommands(cluster.cluster, environment=cluster.env)
    eventually(lambda: parts(library.snapshot()) == parts(commands.snapshot()))
    return library.snapshot()


@pytest.mark.pyslurm
def test_pyslurm_itself_reads_an_ordinary_cluster(cluster, tmp_path):
    """Without the commands that it replaces, so that handing over to them cannot pass for its work."""
    reads_queue = metadata.version("pyslurm") >= "25.11"
    for name in ("scontrol", "sacctmgr", *([] if reads_queue else ["squeue"])):
        (tmp_path / name).symlink_to(cluster.directory / "cluster" / "bin" / name)
    started(cluster, cluster.submit("south-ai", 8, 300, "--job-name=\udce9", "--comment=\udce9"))
    for options in (
        "--gpus=a100:3 --time=3-01:02:00",
        "--gres=gpu:a100:2 --ntasks=20",
        "--gres=gpu --ntasks=20",
        "--gpus-per-task=2 --ntasks=3 --time=0",
        "--gpus=1 --array=1-999:2%4",
        "--gpus=1 --array=" + ",".join(str(n * n) for n in range(31)),
        "--gpus=1 --hold",
        "--gpus=1 : --account=south-ai --gpus=2",
    ):
        sbatch(cluster, options)
    cluster.run(
        "scontrol", "create", "reservation", "ReservationName=r", "Nodes=cpu1", *RESERVE, "Flags=DAILY"
    )
    maintenance = ("ReservationName=m", "Nodes=gpu1", "Flags=MAINT,IGNORE_JOBS")
    cluster.run("scontrol", "create", "reservation", *maintenance, *RESERVE)
    try:
        snapshot = agrees(cluster, {**cluster.env, "PATH": str(tmp_path)})
    finally:
        for name in "rm":
            cluster.run("scontrol", "delete", f"ReservationName={name}")
    assert sorted(job.size.gpus for job in snapshot.queue) == [1, 1, 1, 1, 2, 2, 3, 4, 6, 8]
    assert [record.reservation for record in snapshot.reservations] == ["r"]


@pytest.mark.pyslurm
def test_a_request_without_a_count_is_still_counted_on_every_node(cluster):
    started(cluster, cluster.submit("south-ai", 8, 300))
    sbatch(cluster, "--gres=gpu:a100 --ntasks=20")
    assert sorted(job.size.gpus for job in agrees(cluster, cluster.env).queue) == [2, 8]


@pytest.mark.pyslurm
def test_a_name_that_is_not_utf8_stops_nothing(cluster):
    name = "ReservationName=caf\udce9"
    cluster.run("scontrol", "create", "reservation", name, *RESERVE, "Nodes=cpu1")
    try:
        snapshot = agrees(cluster, cluster.env)
    finally:
        cluster.run("scontrol", "delete", name)
    assert [record.reservation for record in snapshot.reservations] == ["caf\ufffd"]


@pytest.mark.pyslurm
def test_a_type_of_digits_is_not_taken_for_a_count(cluster):
    retype(cluster, "a100", "3090")
    try:
        started(cluster, cluster.submit("south-ai", 8, 300))
        sbatch(cluster, "--gres=gpu:3090:2")
        snapshot = agrees(cluster, cluster.env)
    finally:
        cluster.cancel_all()
        retype(cluster, "3090", "a100")
    assert sorted(node.size.gpus for node in snapshot.nodes) == [0, 4, 4]
    assert sorted(job.size.gpus for job in snapshot.queue) == [2, 8]


@pytest.mark.pyslurm
def test_a_factor_of_zero_is_written_and_one_refusal_keeps_back_no_other(cluster):
    scheduler = SlurmLibrary(cluster.cluster, environment=cluster.env)
    with pytest.raises(SchedulerError, match="partition gone"):
        scheduler.write([FACTOR._replace(name="gone"), FACTOR], 0)
    assert scheduler.read([FACTOR]) == {FACTOR: 0}
    assert "PriorityJobFactor=0 " in cluster.run("scontrol", "show", "partition", "gpu")
