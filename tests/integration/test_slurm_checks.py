"""The site checks against a real Slurm of this module's own, and that what they warn of is true."""

import pwd
import re
import shlex

import pytest

from fairsteer.model.findings import Level
from fairsteer.model.knobs import Field, Kind, Knob
from fairsteer.model.reach import Reach
from fairsteer.schedulers.slurm import database
from fairsteer.schedulers.slurm.adapter import SlurmCommands
from fairsteer.testbed.processes import ServiceError, wait_until

pytestmark = pytest.mark.slurm

CAP = Knob(Kind.ACCOUNT, "north", Field.GPU_CAP)
KNOBS = {
    "account_priority": {Knob(Kind.ACCOUNT, "north", Field.PRIORITY): "a"},
    "job_site_factor": {},
    "fairshare": {Knob(Kind.ACCOUNT, "north", Field.FAIRSHARE): "a"},
    "qos_priority": {Knob(Kind.QOS, "normal", Field.PRIORITY): "a"},
    "partition_priority": {Knob(Kind.PARTITION, "gpu", Field.PRIORITY): "a"},
    "gpu_caps": {CAP: "a"},
}
PRIORITY_LEVERS = set(KNOBS) - {"gpu_caps"}
WEIGHTS = {"PriorityWeightFairshare": "10000", "PriorityWeightAge": "100"}


@pytest.fixture(scope="module")
def cluster(start_slurm):
    return start_slurm(nodes=1, extra_conf=WEIGHTS)


@pytest.fixture
def slurm_commands(cluster):
    return SlurmCommands(cluster.cluster, environment=cluster.env, site_factors=True)


@pytest.fixture(scope="class")
def reconfigure(cluster):
    """Each call starts from the defaults, so they need to be put back only once."""
    yield lambda settings: cluster.reconfigure(WEIGHTS | settings)
    cluster.reconfigure(WEIGHTS)


class Problems(dict):
    """The level of each check and lever that is not fine."""

    def __init__(self, findings):
        self.findings = [finding for finding in findings if finding.level is not Level.OK]
        super().__init__(((f.check, f.lever), f.level) for f in self.findings)

    def fix_first(self, cluster):
        """Runs the command that the first finding prints."""
        program, *words = shlex.split(re.search("`(sacctmgr [^`]+)`", self.findings[0].fix)[1])
        cluster.run(program, "-i", *words)


def problems(slurm_commands):
    reach = Reach("gpu", KNOBS, dict.fromkeys(PRIORITY_LEVERS, 1000), frozenset({"gpu"}))
    return Problems(slurm_commands.inspect(slurm_commands.snapshot(), reach))


def sacctmgr(cluster, words):
    cluster.run("sacctmgr", "-i", *words.split())


def in_force(cluster, text):
    assert wait_until(lambda: text in cluster.run("scontrol", "show", "assoc_mgr"), 30, pause=0.2)


def test_deny_on_limit_gets_a_job_refused(cluster, slurm_commands):
    sacctmgr(cluster, "add qos strict Flags=DenyOnLimit")
    assert problems(slurm_commands) == {}
    sacctmgr(cluster, "modify account north-ai set QOS+=strict")
    found = problems(slurm_commands)
    assert found == {("deny-on-limit", "gpu_caps"): Level.HARM}

    slurm_commands.write([CAP], 2)
    in_force(cluster, "gres/gpu=2(")
    with pytest.raises(ServiceError, match="AssocGrpGRES"):
        cluster.submit("north-ai", 3, 1, "--qos=strict")
    slurm_commands.write([CAP], None)

    found.fix_first(cluster)
    assert problems(slurm_commands) == {}
    sacctmgr(cluster, "modify account north-ai set QOS-=strict")


def test_a_qos_limit_lets_a_job_past_an_accounts_cap(cluster, slurm_commands):
    slurm_commands.write([CAP], 1)
    sacctmgr(cluster, "modify qos normal set GrpTRES=gres/gpu=44")
    found = problems(slurm_commands)
    assert found == {("cap-overridden", "gpu_caps"): Level.NO_EFFECT}

    in_force(cluster, "gres/gpu=44(")
    job = cluster.submit("north-ai", 3, 300)
    assert wait_until(lambda: "RUNNING" in cluster.run("squeue", "-h", "-j", job, "-o%T"), 30)
    cluster.cancel_all()
    slurm_commands.write([CAP], None)

    found.fix_first(cluster)
    assert problems(slurm_commands) == {}


def test_a_limit_factor(cluster, slurm_commands):
    sacctmgr(cluster, "modify qos normal set LimitFactor=2")
    found = problems(slurm_commands)
    assert found == {("limit-factor", "gpu_caps"): Level.WARNING}
    found.fix_first(cluster)
    assert problems(slurm_commands) == {}


def test_privilege_is_read_from_the_database(cluster, slurm_commands, monkeypatch):
    """The commands still run as the testbed's owner; only the user who is looked up differs."""
    monkeypatch.setattr(database, "geteuid", lambda: pwd.getpwnam("daemon").pw_uid)
    assert problems(slurm_commands) == {("privilege", lever): Level.NO_EFFECT for lever in KNOBS}
    sacctmgr(cluster, "add user daemon account=north")
    sacctmgr(cluster, "add coordinator account=north names=daemon")
    assert problems(slurm_commands)["privilege", "account_priority"] is Level.NO_EFFECT
    sacctmgr(cluster, "add coordinator account=root names=daemon")
    found = problems(slurm_commands)
    assert found["privilege", "account_priority"] is Level.WARNING
    found.fix_first(cluster)
    found = problems(slurm_commands)
    assert set(found) == {
        ("privilege", "qos_priority"),
        ("privilege", "partition_priority"),
    }
    found.fix_first(cluster)
    assert problems(slurm_commands) == {}


class TestOtherSlurmConf:
    def test_settings_that_make_levers_useless(self, reconfigure, slurm_commands):
        reconfigure(
            {
                "PriorityWeightAssoc": "",
                "PriorityWeightAge": "50000",
                "AccountingStorageEnforce": "associations",
                "SchedulerParameters": "assoc_limit_stop",
                "PartitionName=gpu": "Nodes=gpu1 Default=YES",
            }
        )
        assert problems(slurm_commands) == {
            ("priority-weight", "account_priority"): Level.NO_EFFECT,
            ("priority-weight", "job_site_factor"): Level.WARNING,
            ("priority-weight", "fairshare"): Level.WARNING,
            ("gpus-billed", "fairshare"): Level.NO_EFFECT,
            ("limits-enforced", "gpu_caps"): Level.NO_EFFECT,
            ("assoc-limit-stop", "gpu_caps"): Level.HARM,
        }

    def test_a_site_with_slurms_defaults_of_old(self, reconfigure, slurm_commands):
        reconfigure(
            {"PriorityType": "priority/basic", "AccountingStorageTRES": "", "PartitionName=gpu": "Nodes=gpu1"}
        )
        found = problems(slurm_commands)
        assert {lever for check, lever in found if check == "priority-type"} == PRIORITY_LEVERS
        assert found["gpus-tracked", None] is Level.NO_EFFECT

    def test_preemption_by_priority(self, cluster, reconfigure, slurm_commands):
        reconfigure({"PreemptType": "preempt/qos", "PreemptMode": "CANCEL"})
        sacctmgr(cluster, "add qos urgent Preempt=normal")
        assert problems(slurm_commands) == {("preemption", "qos_priority"): Level.HARM}
        sacctmgr(cluster, "delete qos urgent")

        sacctmgr(cluster, "modify qos normal set PreemptMode=WITHIN,CANCEL")
        found = problems(slurm_commands)
        assert found == {("preemption", lever): Level.HARM for lever in PRIORITY_LEVERS}

        # Raising a waiting job's priority is enough to kill a running one.
        victim = cluster.submit("north-ai", 4, 300)
        assert wait_until(lambda: "RUNNING" in cluster.run("squeue", "-h", "-j", victim, "-o%T"), 30)
        waiting = cluster.submit("north-ai", 4, 300, "--nice=50000")
        slurm_commands.write([Knob(Kind.JOB, waiting, Field.SITE_FACTOR)], 1_000_000)
        assert wait_until(
            lambda: "PREEMPTED" in {job.state for job in slurm_commands.jobs_by_id([victim])}, 30
        )
        cluster.cancel_all()

        found.fix_first(cluster)
        assert problems(slurm_commands) == {}
