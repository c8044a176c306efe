"""Sets fairsteer up beside a PBS, whether real or played back."""

import json

import yaml

from support import cli
from support.pbs import FORMULA, USERS
from support.sites import SHARES

BY_PROJECT = {name: {"projects": [name]} for name in SHARES}
ACROSS_ACCOUNTS = {name: {"accounts": [f"north-{name}", f"south-{name}"]} for name in SHARES}
MEMBERS = {prefix + name: [user] for name, user in USERS.items() for prefix in ("", "north-", "south-")}


def write_site(folder, pbs, levers, rules=BY_PROJECT, mode="enforce", policy=(), cluster=(), **config):
    domains = {name: {"share": share, **rules[name]} for name, share in SHARES.items()}
    period = {"length": "3650d", "start": "2026-01-01"}
    reach = {"scheduler": "pbs", "pbs": {"conf": str(pbs.conf), "members": MEMBERS}}
    own = reach | {"levers": levers, "polling": {"chunk": "3650d"}} | dict(cluster)
    decision = {"version": 1, "period": period, "domains": domains} | dict(policy)
    (folder / "policy.yaml").write_text(yaml.safe_dump(decision, sort_keys=False))
    settings = {"mode": mode, "cycle": "2s", "clusters": {pbs.name: own}} | config
    (folder / "fairsteer.yaml").write_text(yaml.safe_dump(settings))
    return folder / "fairsteer.yaml"


def install_hook(pbs, config, *scripts, formula=FORMULA):
    """As the manual says."""
    folder = config.parent / "hook"
    cli.text("pbs", "hook", "--config", config, "--dir", folder)
    pbs.install(folder, *(scripts or ["install.qmgr"]))
    if formula:
        pbs.qmgr(f'set server job_sort_formula = "{formula}"')


def findings(config):
    """Doctor's complaints, by check. Other tests leave bad lines in the log on purpose."""
    found = cli.run("doctor", "--config", config, "--format", "json")
    assert found.code in (0, 1), found
    complaints = (each for each in json.loads(found.out)["findings"] if each["level"] != "ok")
    return {each["check"]: each for each in complaints if each["check"] != "log-lines"}
