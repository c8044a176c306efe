"""Sets up fairsteer beside a testbed, and looks at Slurm without going through fairsteer."""

import re
import subprocess
from collections import Counter

import yaml

from fairsteer.testbed.layout import user_name

SHARES = {"ai": 60, "mat": 30, "bio": 10}
ACROSS_THE_TREE = {name: [f"north-{name}", f"south-{name}"] for name in SHARES}
SIBLINGS = {name: [name] for name in SHARES}

LEVERS = {
    "account_priority": {},
    "job_site_factor": {},
    "fairshare": {},
    "qos_priority": {"qos": {name: f"q-{name}" for name in SHARES}},
    "partition_priority": {"partitions": {name: f"p-{name}" for name in SHARES}},
    "gpu_caps": {},
}


def write_site(folder, slurm, levers, accounts=ACROSS_THE_TREE, mode="enforce", policy=(), **config):
    domains = {name: {"share": share, "accounts": accounts[name]} for name, share in SHARES.items()}
    # A period that no test can straddle.
    period = {"length": "3650d", "start": "2026-01-01"}
    rules = {"version": 1, "period": period, "domains": domains} | dict(policy)
    cluster = {"slurm": {"environment": slurm.env}, "levers": levers, "polling": {"chunk": "3650d"}}
    settings = {"mode": mode, "cycle": "2s", "clusters": {slurm.cluster: cluster}} | config
    (folder / "policy.yaml").write_text(yaml.safe_dump(rules, sort_keys=False))
    (folder / "fairsteer.yaml").write_text(yaml.safe_dump(settings))
    return folder / "fairsteer.yaml"


def add_own_objects(slurm):
    """Gives each domain a top-level account, a QOS and a partition of its own."""
    nodes = slurm.run("sinfo", "-h", "-p", "gpu", "-o", "%N").strip()
    for name in SHARES:
        slurm.run("sacctmgr", "-i", "add", "qos", f"q-{name}")
        slurm.run("sacctmgr", "-i", "add", "account", name, f"qos=normal,q-{name}", "defaultqos=normal")
        slurm.run("sacctmgr", "-i", "add", "user", user_name(), f"account={name}")
        billing = "TRESBillingWeights=CPU=0,GRES/gpu=1"
        slurm.run("scontrol", "create", f"PartitionName=p-{name}", f"Nodes={nodes}", billing)


def submit_options(lever, domain):
    options = {"qos_priority": [f"--qos=q-{domain}"], "partition_priority": [f"--partition=p-{domain}"]}
    return options.get(lever, [])


def settings(slurm):
    """All that an administrator would compare before and after."""
    dump = slurm.directory / "dump.cfg"
    slurm.run("sacctmgr", "dump", slurm.cluster, f"file={dump}")
    own_values = slurm.run(
        "sacctmgr", "-P", "show", "assoc", "woplimits", "format=account,user,partition,share,priority,grptres"
    )
    return (
        dump.read_text(),
        own_values,
        slurm.run("sacctmgr", "-P", "show", "qos"),
        slurm.run("scontrol", "show", "partition"),
    )


def with_epochs(slurm, *argv):
    env = slurm.env | {"SLURM_TIME_FORMAT": "%s"}
    return subprocess.run(argv, env=env, capture_output=True, text=True, check=True, timeout=60).stdout


def gpu_seconds(slurm, start, end):
    """By domain, between two moments, from sacct alone."""
    rows = with_epochs(
        slurm, "sacct", "-aXDPn", "-S", "now-1days", "-E", "now", "-o", "Account,Start,End,AllocTRES"
    )
    used = Counter()
    for account, began, ended, tres in (row.split("|") for row in rows.splitlines()):
        if began.isdigit() and (gpus := re.search(r"gres/gpu=(\d+)", tres)):
            overlap = min(int(ended) if ended.isdigit() else end, end) - max(int(began), start)
            used[account.rpartition("-")[2]] += int(gpus[1]) * max(overlap, 0)
    return used
