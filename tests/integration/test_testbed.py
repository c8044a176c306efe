"""The testbed itself: it works, stays private, and leaves nothing behind."""

import ipaddress
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import httpx
import psycopg
import pytest
import sqlalchemy
import yaml
from hypothesis import given
from hypothesis import strategies as st

from fairsteer.errors import InputError
from fairsteer.policy.load import load_policy
from fairsteer.settings.config import load_config
from fairsteer.testbed import prepare, programs, suites
from fairsteer.testbed.layout import override
from fairsteer.testbed.load import StandingQueue
from fairsteer.testbed.packages import Apt, Unavailable
from fairsteer.testbed.processes import Daemon, Process, ServiceError, wait_until
from fairsteer.testbed.slurm import NotUp, Testbed
from support.services import skip_if_unavailable

SMALL = {"nodes": 1, "gpus_per_node": 2, "cpu_nodes": 0}
CLI = [sys.executable, "-c", "from fairsteer.cli.testbed import app; app()"]


@pytest.fixture(scope="module")
def own_cluster(start_slurm):
    return start_slurm()


@pytest.fixture
def bed(own_cluster):
    yield own_cluster
    own_cluster.cancel_all()


def setting(bed, name):
    lines = bed.run("scontrol", "show", "config").splitlines()
    return next(line.split("=", 1)[1].strip() for line in lines if line.startswith(f"{name} "))


def recorded(bed, job, field="State"):
    return bed.run("sacct", "-nXP", "-j", job, "-o", field).strip()


def queued(bed, state):
    return bed.run("squeue", "-h", "-t", state, "-o", "%a").split()


def listeners(process):
    """The addresses of a process's listening TCP sockets."""
    links = {os.path.realpath(fd).rpartition("/")[2] for fd in Path(f"/proc/{process.pid}/fd").iterdir()}
    tables = [table.read_text().splitlines()[1:] for table in Path("/proc/net").glob("tcp*")]
    rows = [line.split() for table in tables for line in table]
    found = [row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in links]
    return [str(ipaddress.ip_address(bytes.fromhex(local.split(":")[0])[::-1])) for local in found]


def addresses(bed):
    return {name: found for name, process in bed.processes.items() if (found := listeners(process))}


@pytest.mark.slurm
class TestCluster:
    def test_jobs_run_and_their_gpus_are_recorded_and_billed(self, bed, monkeypatch):
        monkeypatch.setenv("SBATCH_PARTITION", "elsewhere")
        monkeypatch.setenv("SLURM_CONF", os.devnull)
        on_gpus, on_cpus = bed.submit("north-ai", 3, 0), bed.submit("south-bio", 0, 0)
        # The end of a very short job can reach the database before its other fields do.
        fields = "State,Partition,Account"
        assert wait_until(lambda: recorded(bed, on_gpus, fields) == "COMPLETED|gpu|north-ai", 60, 0.3)
        assert wait_until(lambda: recorded(bed, on_cpus, fields) == "COMPLETED|cpu|south-bio", 60, 0.3)
        assert {"gres/gpu=3", "billing=3"} <= set(recorded(bed, on_gpus, "AllocTRES").split(","))

    def test_domains_cut_across_the_account_tree(self, bed):
        tree = bed.run("sacctmgr", "-nP", "show", "assoc", "format=Account,ParentName").split()
        expected = {f"{top}-{field}|{top}" for top in ("north", "south") for field in ("ai", "mat", "bio")}
        assert expected <= set(tree)
        with pytest.raises(ServiceError, match="Invalid account"):
            bed.submit("west-ai", 1, 0)

    def test_only_slurm_listens_and_only_on_loopback(self, bed):
        assert addresses(bed) == {name: ["127.0.0.1"] for name in bed.layout.ports}
        for private in (Path(bed.layout.scratch), bed.directory / "cluster"):
            assert private.stat().st_mode & 0o077 == 0

    def test_reconfigure_applies_overrides_and_jobs_carry_on(self, bed):
        job = bed.submit("north-ai", 1, 300)
        assert wait_until(lambda: queued(bed, "R"), 60, 0.2)
        bed.reconfigure({"accountingstorageenforce": "associations", "PriorityWeightQOS": ""})
        assert setting(bed, "AccountingStorageEnforce") == "associations"
        assert setting(bed, "PriorityWeightQOS") == "0"
        with pytest.raises(ServiceError, match="NoSuchKey"):
            bed.reconfigure({"NoSuchKey": "1"})
        assert setting(bed, "PriorityWeightQOS") == "0"
        bed.reconfigure({})
        assert setting(bed, "PriorityWeightQOS") == "100000"
        assert bed.run("squeue", "-h", "-j", job, "-o", "%T").strip() == "RUNNING"

    def test_records_made_while_slurmdbd_is_stopped_arrive_later(self, bed):
        bed.stop("slurmdbd")
        try:
            job = bed.submit("north-ai", 1, 0)
            with pytest.raises(ServiceError):
                recorded(bed, job)
        finally:
            bed.start("slurmdbd")
        assert wait_until(lambda: recorded(bed, job) == "COMPLETED", 90, 0.5)


@pytest.mark.slurm
class TestStandingQueue:
    def test_refills_and_cancels_only_its_own_waiting_jobs(self, bed):
        bed.submit("south-bio", 1, 1, "--hold")
        with StandingQueue(bed, ["north-ai", "south-mat"], depth=3, seconds=(300, 300), gpus=(4,)) as queue:
            assert wait_until(lambda: queue.submitted == 4 + 2 * 3, 60)
            assert Counter(queued(bed, "PD")) == {"north-ai": 3, "south-mat": 3, "south-bio": 1}
        assert queued(bed, "PD") == ["south-bio"]
        assert len(queued(bed, "R")) == 4

    def test_a_new_priority_reaches_waiting_jobs_in_seconds(self, bed):
        def set_priority(value):
            bed.run("sacctmgr", "-i", "modify", "account", "north-ai", "set", f"priority={value}")

        def priority():
            return int(bed.run("squeue", "-h", "-t", "PD", "-o", "%Q"))

        bed.submit("south-bio", 16, 300)
        assert wait_until(lambda: queued(bed, "R"), 60, 0.2)
        with StandingQueue(bed, ["north-ai"], depth=1):
            before = priority()
            set_priority(10)
            try:
                assert wait_until(lambda: priority() > before + 90_000, 25, 0.3)
            finally:
                set_priority(-1)
            # Slurm's own pass, once a minute, could explain one of the two changes but not both.
            assert wait_until(lambda: priority() < before + 10_000, 25, 0.3)

    def test_an_error_in_its_thread_surfaces_on_exit(self, bed):
        options = {"north-ai": []}
        with (
            pytest.raises(ServiceError, match="invalid partition"),
            StandingQueue(bed, ["north-ai"], depth=1, seconds=(0, 0), sbatch_args=options) as queue,
        ):
            options["north-ai"].append("--partition=nowhere")
            queue.wait(60)


@pytest.mark.slurm
class TestLifetime:
    def test_down_leaves_no_job_even_after_a_crash(self, tmp_path, bed):
        directory = tmp_path / ("a long name, with spaces # and 100% of " + "x" * 100)
        crashed = Testbed.up(directory, **SMALL)
        try:
            pids = tmp_path / "pids"
            pids.touch()
            script = f"setsid sleep 600 & echo $! $$ $PPID > {shlex.quote(str(pids))}; wait"
            crashed.run("sbatch", "--account=north-ai", "--gpus=1", f"--wrap={script}")
            assert wait_until(lambda: pids.read_text().endswith("\n"), 60)
            ours = [*crashed.processes.values(), *(Process.find(int(n)) for n in pids.read_text().split())]
            crashed.processes["slurmctld"].send(signal.SIGKILL)
            assert wait_until(lambda: "slurmctld" not in crashed.processes, 30)
            bed.submit("north-ai", 1, 300)
            assert wait_until(lambda: queued(bed, "R"), 60, 0.2)
        finally:
            Testbed.open(directory).down()
        assert len(ours) == 8
        assert [process for process in ours if process.alive] == []
        assert not Path(crashed.layout.scratch).exists()
        assert set(bed.processes) == set(bed.services)
        assert queued(bed, "R") == ["north-ai"]
        crashed.down()

    def test_a_failed_start_shows_the_log_and_cleans_up(self, tmp_path):
        with skip_if_unavailable(), pytest.raises(ServiceError, match=r"(?s)slurmctld stopped.*NoSuchKey"):
            Testbed.up(tmp_path, **SMALL, extra_conf={"NoSuchKey": "1"})
        folder = tmp_path / "cluster"
        assert (folder / "processes" / "mariadb").exists()
        assert not any(Daemon(folder, record.name).process for record in folder.glob("processes/*"))
        assert not (folder / "scratch").is_symlink()
        with pytest.raises(NotUp):
            Testbed.open(tmp_path)

    def test_loopback_where_the_host_name_means_another_address(self, start_slurm, monkeypatch):
        monkeypatch.setattr(prepare, "_hostname_is_loopback", lambda: False)
        with skip_if_unavailable():
            programs.hostname_library()
        bed = start_slurm(**SMALL)
        assert addresses(bed) == {name: ["127.0.0.1"] for name in bed.layout.ports}
        assert "libnss_wrapper" in Path(f"/proc/{bed.processes['slurmdbd'].pid}/maps").read_text()
        job = bed.submit("north-ai", 2, 0)
        assert wait_until(lambda: recorded(bed, job) == "COMPLETED", 60, 0.3)

    def test_commands(self, tmp_path):
        def cli(*words):
            done = subprocess.run(
                [*CLI, *words, "--dir", tmp_path], capture_output=True, text=True, timeout=300
            )
            assert done.returncode == 0, done.stderr
            return done.stdout

        with skip_if_unavailable():
            programs.slurm(), programs.mariadb()
        try:
            facts = json.loads(cli("up", "--nodes=1", "--gpus-per-node=1", "--format=json"))
            bed = Testbed.open(tmp_path)
            daemons = bed.processes
            assert f"fairsteer run --config {facts['config']}" in cli("up")
            assert bed.processes == daemons
            load_config(Path(facts["config"]))
            load_policy(Path(facts["policy"]))
            config = yaml.safe_load(Path(facts["config"]).read_text())
            assert config["clusters"]["testbed"]["slurm"]["environment"] == bed.env
            shell = subprocess.run(
                ["/bin/sh"],
                input=cli("env") + "sinfo -h -p gpu -o %N",
                capture_output=True,
                text=True,
                timeout=60,
            )
            assert shell.stdout == "gpu1\n"
            with subprocess.Popen([*CLI, "load", "--dir", tmp_path]) as load:
                filled = wait_until(lambda: len(queued(bed, "PD")) == 6, 60, 0.2)
                load.terminate()
            assert filled
            assert load.returncode == 0
            assert queued(bed, "PD") == []
        finally:
            first = cli("down")
        assert "is down" in first
        assert "No testbed is up" in cli("down")


@pytest.mark.slurm
def test_another_release_runs_jobs_and_serves_rest_to_holders_of_a_token(start_slurm):
    bed = start_slurm(**SMALL, suite="trixie", rest=True)
    assert bed.release >= "24.11"
    job = bed.submit("north-ai", 2, 0)
    assert wait_until(lambda: recorded(bed, job) == "COMPLETED", 60, 0.3)
    assert addresses(bed) == {name: ["127.0.0.1"] for name in bed.layout.ports}
    assert Path(f"/proc/{bed.processes['slurmrestd'].pid}").stat().st_uid != 0

    token = {"X-SLURM-USER-TOKEN": bed.token()}
    with httpx.Client(base_url=bed.rest_url, trust_env=False, timeout=60) as client:
        assert client.get("/openapi/v3").status_code == 401
        paths = client.get("/openapi/v3", headers=token).json()["paths"]
        jobs = max(path for path in paths if path.startswith("/slurmdb/") and path.endswith("/jobs/"))
        assert [record["job_id"] for record in client.get(jobs, headers=token).json()["jobs"]] == [int(job)]

    public, daemons = (bed.directory / "cluster" / "rest" / "scratch").resolve(), bed.processes
    bed.down()
    assert not public.exists()
    assert not any(process.alive for process in daemons.values())


def test_the_mirror_is_debians_own_among_the_machines_sources(tmp_path, monkeypatch):
    if not shutil.which("apt-get"):
        pytest.skip("no apt-get")
    release = {"ID": "debian", "VERSION_CODENAME": "bookworm"}
    monkeypatch.setattr(suites.platform, "freedesktop_os_release", lambda: release)
    sources = tmp_path / "sources.list"
    apt = Apt(tmp_path, (f"-oDir::Etc::SourceList={sources}", f"-oDir::Etc::SourceParts={tmp_path / 'debs'}"))
    apt.prepare()
    sources.write_text("deb file:/security bookworm-security main\n")
    with pytest.raises(ServiceError, match="no mirror of bookworm"):
        suites._mirror(apt)
    lines = ("/vendor bookworm", "/mirror bookworm", "/mirror bookworm-updates")
    sources.write_text("".join(f"deb file:{line} main\n" for line in lines))
    assert suites._mirror(apt) == "file:/mirror/"


def test_a_mirror_that_debian_did_not_sign_is_refused(tmp_path, monkeypatch):
    with skip_if_unavailable():
        suites.unpacked("patchelf", ["patchelf"])
    for suite in ("unsigned", "bookworm"):
        (tmp_path / "dists" / suite).mkdir(parents=True)
        (tmp_path / "dists" / suite / "Release").write_text(f"Codename: {suite}\nComponents: main\n")
    monkeypatch.setattr(suites, "_mirror", lambda apt: tmp_path.as_uri())
    with pytest.raises(Unavailable, match="is not signed"):
        suites.suite_tree("unsigned")


def test_a_folder_with_other_files_is_refused_untouched(tmp_path):
    (tmp_path / "thesis.tex").write_text("years of work")
    with pytest.raises(InputError, match="new or empty folder"):
        Testbed.up(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


@pytest.mark.parametrize(
    "options",
    [
        {"nodes": 0},
        {"rest": True},
        {"suite": "trixie main\ndeb file:/other"},
        {"gpus_per_node": 10**6},
        {"extra_conf": {"SlurmctldHost": "head"}},
        {"extra_conf": {"KillWait": "1\nKillWait=2"}},
    ],
)
def test_bad_options_are_refused_before_anything_is_made(tmp_path, options):
    with pytest.raises(InputError):
        Testbed.up(tmp_path / "new", **options)
    assert not (tmp_path / "new").exists()


def test_a_process_that_took_over_a_recorded_id_is_left_alone(tmp_path):
    daemon = Daemon(tmp_path, "sleeper")
    daemon.start(["sleep", "60"], os.environ)
    process = daemon.process
    try:
        (tmp_path / "processes" / "sleeper").write_text(f"{process.pid} an-earlier-birth\n")
        daemon.stop()
        assert process.alive
    finally:
        process.send(signal.SIGKILL)


def test_without_programs_or_apt_a_service_is_unavailable(tmp_path, monkeypatch):
    for name, value in {"FAIRSTEER_CACHE": tmp_path, "PATH": tmp_path, "FAIRSTEER_UNPACK": 1}.items():
        monkeypatch.setenv(name, str(value))
    for required, outcome in (("0", pytest.skip.Exception), ("1", pytest.fail.Exception)):
        monkeypatch.setenv("FAIRSTEER_REQUIRE_SERVICES", required)
        with pytest.raises(outcome, match="no apt-get"), skip_if_unavailable():
            programs.slurm()
    with pytest.raises(Unavailable):
        programs.postgresql()


SETTINGS = st.dictionaries(st.sampled_from(["A", "AB", "Age", "AgeMax"]), st.text("01,=/", max_size=4))


@given(SETTINGS, SETTINGS)
def test_overrides_replace_whole_keys_only(base, extra):
    merged = override("".join(f"{key}={value}\n" for key, value in base.items()), extra)
    expected = {key: value for key, value in (base | extra).items() if extra.get(key) != ""}
    assert sorted(merged.split()) == sorted(f"{key}={value}" for key, value in expected.items())


@pytest.mark.postgres
def test_postgres_gives_an_empty_database_behind_a_password_on_loopback(postgres, postgres_url):
    engine = sqlalchemy.create_engine(postgres_url, poolclass=sqlalchemy.NullPool)
    assert sqlalchemy.inspect(engine).get_table_names() == []
    assert listeners(Daemon(postgres.directory, "postgres").process) == ["127.0.0.1"]
    with pytest.raises(psycopg.OperationalError, match="password"):
        psycopg.connect(host="127.0.0.1", port=postgres.port, user="fairsteer", password="wrong")
