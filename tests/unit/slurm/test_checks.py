"""Each site check, firing and not, on a site that suits every lever until a test changes it."""

from dataclasses import replace

import pytest

from fairsteer.model.cluster import Node, Snapshot
from fairsteer.model.findings import Level
from fairsteer.model.jobs import Size
from fairsteer.model.knobs import Field, Kind, Knob
from fairsteer.model.reach import Reach
from fairsteer.schedulers.slurm.checks import inspect_site
from fairsteer.schedulers.slurm.site import Caller, Partition, Privilege, Qos, Site, words

WARNING, NO_EFFECT, HARM = Level.WARNING, Level.NO_EFFECT, Level.HARM

CONFIG = {
    "ClusterName": "hpc",
    "PriorityType": "priority/multifactor",
    "PriorityWeightAge": "100",
    **{f"PriorityWeight{name}": "10000" for name in ("Assoc", "QOS", "Partition")},
    "PriorityWeightFairShare": "500",
    "AccountingStorageTRES": "cpu,mem,license/x,gres/gpu",
    "AccountingStorageEnforce": "associations,limits,qos",
    "PreemptType": "preempt/none",
    "PreemptMode": "OFF",
}
BILLED = "CPU=1.0,GRES/gpu=8"
GPU, SHORT = Partition("gpu", billing_weights=BILLED), Partition("short", billing_weights=BILLED)
NODES = (
    Node("g1", ("gpu", "short"), Size(gpus=4, gpu_types="a100=4")),
    Node("g2", ("gpu",), Size(gpus=4, gpu_types="v100=4")),
    Node("c1", ("cpu",), Size(cpus=8)),
)
KNOBS = {
    "account_priority": [Knob(Kind.ACCOUNT, "sci", Field.PRIORITY)],
    "job_site_factor": [],
    "fairshare": [Knob(Kind.ACCOUNT, "sci", Field.FAIRSHARE)],
    "qos_priority": [Knob(Kind.QOS, "normal", Field.PRIORITY)],
    "partition_priority": [Knob(Kind.PARTITION, name, Field.PRIORITY) for name in ("gpu", "short")],
    "gpu_caps": [Knob(Kind.ACCOUNT, "sci", Field.GPU_CAP)],
}
PRIORITY_LEVERS = [lever for lever in KNOBS if lever != "gpu_caps"]
CAPS = {"gpu_caps": KNOBS["gpu_caps"]}
QOS_CAPS = {"gpu_caps": [Knob(Kind.QOS, "normal", Field.GPU_CAP)]}
ROOT = Caller("root", Privilege.ADMIN)


def only(lever):
    return {lever: KNOBS[lever]}


def inspect(
    levers=KNOBS, *, qos=(), partitions=(), caller=ROOT, values=None, reach=None, clusters=("hpc",), **config
):
    """The account `sci` may use the QOS normal, `bio` below it also long, and `art` only other."""
    site = Site(
        config=CONFIG | config,
        partitions={p.name: p for p in (GPU, SHORT, Partition("cpu"), *partitions)},
        qos={q.name: q for q in (Qos("normal"), Qos("long"), Qos("other"), *qos)},
        granted_qos={"sci": words("normal"), "bio": words("normal,long"), "art": words("other")},
        caller=caller,
        clusters=clusters,
    )
    snapshot = Snapshot(0, (), NODES, {"sci": "root", "bio": "sci", "art": "root"}, values or {}, site=site)
    knobs = {lever: dict.fromkeys(each, "domain") for lever, each in levers.items()}
    wanted = Reach("gpu", knobs, dict.fromkeys(PRIORITY_LEVERS, 1000), words("gpu,short"))
    return inspect_site(snapshot, replace(wanted, **(reach or {})))


def problems(*levers, **changes):
    found = [finding for finding in inspect(*levers, **changes) if finding.level is not Level.OK]
    assert all(finding.fix for finding in found)
    return {(finding.check, finding.lever): finding.level for finding in found}


def fix(*levers, **changes):
    (found,) = (finding for finding in inspect(*levers, **changes) if finding.level is not Level.OK)
    return found.fix


def each(check, level, levers=PRIORITY_LEVERS):
    return {(check, lever): level for lever in levers}


def on_caps(check, level):
    return {(check, "gpu_caps"): level}


def test_a_suitable_site_gets_only_good_news():
    found = inspect()
    assert {finding.level for finding in found} == {Level.OK}
    assert {f.check for f in found} == {
        *["gpus-tracked", "gpus-billed", "privilege", "priority-weight", "preemption", "caps"]
    }


def test_levers_that_are_not_used_are_not_checked():
    assert problems({}, PriorityType="priority/basic", SchedulerParameters="assoc_limit_stop") == {}


def test_priority_type():
    assert problems(PriorityType="priority/basic") == each("priority-type", NO_EFFECT)


@pytest.mark.parametrize(
    ("lever", "weight"),
    [
        ("account_priority", "PriorityWeightAssoc"),
        ("fairshare", "PriorityWeightFairShare"),
        ("qos_priority", "PriorityWeightQOS"),
        ("partition_priority", "PriorityWeightPartition"),
    ],
)
def test_a_weight_of_0(lever, weight):
    assert problems(**{weight: "0"}) == {("priority-weight", lever): NO_EFFECT}
    assert f"`{weight}=10000`" in fix(**{weight: "0"})


def test_a_weight_that_others_overrule():
    lever, overruled = only("account_priority"), {("priority-weight", "account_priority"): WARNING}
    assert problems(lever, PriorityWeightFairShare="9900") == {}
    assert problems(lever, PriorityWeightFairShare="9901") == overruled
    assert problems(lever, PriorityWeightTRES="CPU=1000,GRES/gpu=9000") == overruled
    assert "`PriorityWeightAssoc=501000`" in fix(lever, PriorityWeightFairShare="50000")
    assert problems(lever, PriorityWeightFairShare="50000", PriorityFlags="NO_NORMAL_ASSOC") == {}


def test_a_weight_is_a_rival_only_where_its_factor_differs_between_jobs():
    lever, overruled = only("job_site_factor"), {("priority-weight", "job_site_factor"): WARNING}
    assert problems(lever, qos=[Qos("unused", priority=9)], partitions=[Partition("cpu", job_factor=9)]) == {}
    assert problems(lever, qos=[Qos("long", priority=9)]) == overruled
    assert problems(lever, partitions=[replace(SHORT, job_factor=9)]) == overruled
    values = {Knob(Kind.ACCOUNT, "sci", Field.PRIORITY): 4, Knob(Kind.ACCOUNT, "art", Field.PRIORITY): None}
    assert "`clusters.hpc.levers.job_site_factor.top: 106000`" in fix(lever, values=values)


def test_a_site_factor_plugin():
    assert problems(PrioritySiteFactorPlugin="site_factor/none") == {}
    found = problems(PrioritySiteFactorPlugin="site_factor/ours")
    assert found == {("site-factor-plugin", "job_site_factor"): NO_EFFECT}


def test_priorities_that_only_rise():
    assert "`PriorityFlags=MAX_TRES`" in fix(only("fairshare"), PriorityFlags="INCR_ONLY,MAX_TRES")
    assert problems(only("job_site_factor"), PriorityFlags="INCR_ONLY") == {}


def test_tiers():
    assert problems(partitions=[Partition("cpu", tier=5)], reach={"partitions": words("gpu,short,cpu")}) == {}
    expected = each("priority-tier", WARNING) | {("priority-tier", "partition_priority"): NO_EFFECT}
    assert problems(partitions=[replace(SHORT, tier=5)]) == expected


def test_gpus_that_are_not_tracked():
    tres = {"AccountingStorageTRES": "cpu,mem,license/x,gres/gpumem"}
    assert problems(**tres) == {("gpus-tracked", None): NO_EFFECT}
    assert "`AccountingStorageTRES=license/x,gres/gpumem,gres/gpu`" in fix(**tres)
    assert problems(only("fairshare"), reach={"resource": "cpu"}, **tres) == {}


def test_gpus_tracked_only_by_type():
    both = "gres/gpu:a100,gres/gpu:v100"
    assert problems(AccountingStorageTRES=both) == on_caps("gpus-tracked", NO_EFFECT)
    assert problems({}, AccountingStorageTRES="gres/gpu:a100") == {("gpus-tracked", None): WARNING}


@pytest.mark.parametrize("weights", ["", "CPU=1", "GRES/gpu=0.0", "GRES/gpumem=1"])
def test_gpus_that_are_not_billed(weights):
    gpu, short = (replace(partition, billing_weights=weights) for partition in (GPU, SHORT))
    assert problems(partitions=[gpu, short]) == {("gpus-billed", "fairshare"): NO_EFFECT}
    assert problems(partitions=[short]) == {("gpus-billed", "fairshare"): WARNING}
    assert problems(partitions=[short], reach={"partitions": words("gpu")}) == {}


def test_privilege():
    operator = Caller("fs", Privilege.OPERATOR)
    assert problems(caller=Caller("fs", Privilege.NONE)) == each("privilege", NO_EFFECT, KNOBS)
    assert problems(caller=operator) == each("privilege", NO_EFFECT, ["qos_priority", "partition_priority"])
    assert "name=fs set AdminLevel=Admin`" in fix(QOS_CAPS, caller=operator)


def test_a_coordinator():
    lever = {"fairshare": [Knob(Kind.ACCOUNT, "bio", Field.FAIRSHARE)]}
    for account, level in (("root", NO_EFFECT), ("sci,bio", WARNING), ("bio", NO_EFFECT), ("art", NO_EFFECT)):
        caller = Caller("fs", Privilege.NONE, coordinates=words(account))
        assert problems(lever, caller=caller) == {("privilege", "fairshare"): level}
    users = {"account_priority": [Knob(Kind.ASSOCIATION, "bio/ann/", Field.PRIORITY)]}
    caller = Caller("fs", Privilege.NONE, coordinates=words("bio"))
    assert problems(users, caller=caller) == {("privilege", "account_priority"): WARNING}


def test_private_data():
    user = Caller("fs", Privilege.NONE)
    assert problems({}, caller=user, PrivateData="usage") == {}
    assert problems({}, caller=Caller("fs", Privilege.OPERATOR), PrivateData="jobs") == {}
    assert problems({}, caller=user, PrivateData="jobs,usage") == {("private-data", None): NO_EFFECT}
    assert problems({}, caller=user, PrivateData="reservations") == {("private-data", None): WARNING}
    assert problems({}, caller=replace(user, hidden_in_database=words("accounts,usage"))) == {}
    user = replace(user, hidden_in_database=words("users"))
    assert problems({}, caller=user) == {("private-data", None): NO_EFFECT}


def test_a_name_that_no_write_would_take():
    lever = {"fairshare": [Knob(Kind.ACCOUNT, "a b", Field.FAIRSHARE)]}
    assert problems(lever) == {("unsafe-name", "fairshare"): NO_EFFECT}


def test_qos_that_other_clusters_share():
    assert problems(clusters=("hpc", "old")) == {("qos-shared", "qos_priority"): WARNING}


@pytest.mark.parametrize(
    "site",
    [
        {"PreemptType": "preempt/qos", "PreemptMode": "WITHIN,REQUEUE"},
        {"PreemptType": "preempt/qos", "PreemptMode": "GANG,UNKNOWN"},
        {"PreemptType": "preempt/qos", "qos": [Qos("long", preempt_mode=words("priority,cancel"))]},
        {"PreemptType": "preempt/partition_prio", "PreemptMode": "PRIORITY,CANCEL"},
        {
            "PreemptType": "preempt/partition_prio",
            "partitions": [replace(GPU, preempt_mode=words("PRIORITY"))],
        },
    ],
)
def test_preemption_by_job_priority(site):
    assert problems(**site) == each("preemption", HARM)
    assert "`clusters.hpc.accept_preemption: true`" in fix(only("fairshare"), **site)
    assert problems(reach={"accept_preemption": True}, **site) == each("preemption", WARNING)
    assert problems(**(site | {"PreemptType": ""})) == {}


def test_preemption_by_qos():
    by_qos = {"PreemptType": "preempt/qos", "PreemptMode": "REQUEUE"}
    assert problems(qos=[Qos("normal", preempts=words("other"))], **by_qos) == {}
    victim = [Qos("other", preempts=words("normal"))]
    assert problems(qos=victim, **by_qos) == {("preemption", "qos_priority"): HARM}
    assert problems(qos=victim, PreemptType="preempt/partition_prio", PreemptMode="REQUEUE") == {}


def test_limits_that_are_not_enforced():
    assert problems(AccountingStorageEnforce="associations,safe") == {}
    assert problems(AccountingStorageEnforce="none") == on_caps("limits-enforced", NO_EFFECT)
    assert "`AccountingStorageEnforce=associations,limits,qos`" in fix(AccountingStorageEnforce="qos")


def test_assoc_limit_stop():
    parameters = "bf_continue,assoc_limit_stop,bf_window=60"
    assert problems(SchedulerParameters=parameters) == on_caps("assoc-limit-stop", HARM)
    assert "`SchedulerParameters=bf_continue,bf_window=60`" in fix(SchedulerParameters=parameters)


def test_deny_on_limit_on_a_qos_that_capped_jobs_could_use():
    harm = on_caps("deny-on-limit", HARM)
    normal, long, other = ([Qos(name, flags=words("DenyOnLimit"))] for name in ("normal", "long", "other"))
    assert problems(qos=long) == harm
    assert problems(qos=long, partitions=[replace(p, deny_qos=words("long")) for p in (GPU, SHORT)]) == {}
    assert problems(qos=long, partitions=[replace(p, allow_qos=words("normal")) for p in (GPU, SHORT)]) == {}
    assert problems(qos=other) == {}
    assert problems(qos=other, AccountingStorageEnforce="limits") == harm
    assert problems(QOS_CAPS, qos=long) == {}
    assert problems(QOS_CAPS, qos=normal) == harm


@pytest.mark.parametrize("caps", [CAPS, QOS_CAPS])
def test_deny_on_limit_on_a_gpu_partition_even_out_of_scope(caps):
    site = {"qos": [Qos("part", flags=words("DenyOnLimit"))], "reach": {"partitions": words("gpu")}}
    assert problems(caps, partitions=[replace(SHORT, qos="part")], **site) == on_caps("deny-on-limit", HARM)
    assert problems(caps, partitions=[Partition("cpu", qos="part")], **site) == {}


def test_a_qos_limit_overrides_an_accounts_cap():
    normal, long, other = (Qos(name, gpu_cap=0) for name in ("normal", "long", "other"))
    assert problems(qos=[other]) == {}
    assert problems(qos=[long]) == on_caps("cap-overridden", WARNING)
    assert problems(qos=[normal, long]) == on_caps("cap-overridden", NO_EFFECT)
    assert "name=long,normal set GrpTRES=gres/gpu=-1`" in fix(qos=[normal, long])


@pytest.mark.parametrize("caps", [CAPS, QOS_CAPS])
def test_a_partitions_limit_overrides_either_cap(caps):
    qos = [Qos("part", gpu_cap=64)]
    gpu, short = (replace(partition, qos="part") for partition in (GPU, SHORT))
    assert problems(caps, qos=qos, partitions=[short]) == on_caps("cap-overridden", WARNING)
    assert problems(caps, qos=qos, partitions=[gpu, short]) == on_caps("cap-overridden", NO_EFFECT)


def test_our_own_cap_on_a_qos_overrides_only_what_is_below_it():
    qos = [Qos("part", gpu_cap=64), Qos("normal", gpu_cap=8, flags=words("OverPartQOS"))]
    assert problems(QOS_CAPS, qos=qos, partitions=[replace(GPU, qos="part")]) == {}
    values = {Knob(Kind.ACCOUNT, "bio", Field.GPU_CAP): 4}
    assert problems(QOS_CAPS, values=values) == on_caps("cap-lifts-limit", HARM)
    assert problems(CAPS, values=values) == {}


def test_limit_factor():
    assert problems(qos=[Qos("long", limit_factor=1.0), Qos("other", limit_factor=2.0)]) == {}
    assert problems(qos=[Qos("long", limit_factor=0.5)]) == on_caps("limit-factor", WARNING)


def test_loans_need_a_qos_that_users_choose_and_the_right_to_recall():
    def found(named="long", **changes):
        return problems({}, reach={"loan_qos": words(named)}, **changes)

    assert found() == {}
    assert found("long,lnog") == {("loan-qos", "loans"): NO_EFFECT}
    assert found("unused", qos=[Qos("unused")]) == {("loan-qos", "loans"): WARNING}
    closed = [replace(partition, deny_qos=words("long")) for partition in (GPU, SHORT)]
    assert found(partitions=closed) == {("loan-qos", "loans"): WARNING}
    assert found(JobRequeue="0") == {("loan-requeue", "loans"): WARNING}
    for accounts, level in (("", NO_EFFECT), ("art", NO_EFFECT), ("sci", WARNING)):
        assert found(caller=Caller("ann", Privilege.NONE, words(accounts))) == {("privilege", "loans"): level}
    assert problems({}, JobRequeue="0") == {}
