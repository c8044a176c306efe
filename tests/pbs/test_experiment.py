"""The daemon moves the shares of a real PBS to 60/30/10, and `release` leaves no trace."""

import os
import random
import re
import threading
import time
from collections import Counter
from contextlib import contextmanager
from datetime import UTC, datetime

import pytest

from support import cli
from support.experiment import Phase
from support.pbs import FAIR, GPUS, QUICK_MOM, SCHED_CONFIG, USERS
from support.pbs_site import ACROSS_ACCOUNTS, BY_PROJECT, install_hook, write_site
from support.sites import SHARES

pytestmark = [pytest.mark.pbs, pytest.mark.alone]

SHADOW, ENFORCE = 60, 180


@contextmanager
def standing_queue(server, options):
    """Keeps as many jobs of 6 to 14 seconds waiting for each domain as there are GPUs."""
    closing, streams = threading.Event(), {name: random.Random(name) for name in SHARES}

    def refill():
        waiting = {name: len(server.run("qselect", "-s", "Q", "-u", USERS[name]).split()) for name in SHARES}
        for level in range(GPUS):
            for name, stream in streams.items():
                if waiting[name] <= level:
                    server.submit(USERS[name], 1, *options(name, stream), seconds=stream.randint(6, 14))

    def keep_full():
        while not closing.wait(1):
            refill()

    refill()
    thread = threading.Thread(target=keep_full)
    thread.start()
    try:
        yield
        assert thread.is_alive()
    finally:
        closing.set()
        thread.join()


def gpu_seconds(server, earlier, start, end):
    """By domain, from the accounting log alone. `earlier` is how much of it other tests wrote."""
    runs, owners = {}, {user: name for name, user in USERS.items()}
    for line in "".join(server.log_since(dict(earlier)).values()).splitlines():
        _, kind, job, text = [*line.split(";", 3), "", "", ""][:4]
        if kind in ("S", "E"):
            runs[job] = dict(re.findall(r"(\S+?)=(\S+)", text))
    used = Counter()
    for said in runs.values():
        seconds = min(int(said.get("end", end)), end) - max(int(said["start"]), start)
        used[owners[said["user"]]] += max(seconds, 0) * int(said["Resource_List.ngpus"])
    return used


def set_up(server, lever):
    """The lever's settings, the policy's rules, and how a domain submits."""
    if lever == "domain_priority":
        return (
            {},
            ACROSS_ACCOUNTS,
            lambda name, stream: ("-A", stream.choice(ACROSS_ACCOUNTS[name]["accounts"])),
        )
    if lever == "queue_priority":
        server.qmgr(*(f"create queue {name} queue_type=e,enabled=true,started=true" for name in SHARES))
        rules = {name: {"queues": [name]} for name in SHARES}
        return {"queues": {name: name for name in SHARES}}, rules, lambda name, _: ("-q", name)
    if lever == "fairshare":
        groups = {name: server.group_of(user) for name, user in USERS.items()}
        mom = (server.home / "mom_priv" / "config").read_text()
        server.put("mom_priv/config", mom + QUICK_MOM)
        lines = (f"{group}  {10 + at} root 10  # the site's\n" for at, group in enumerate(groups.values()))
        server.put("sched_priv/resource_group", "".join(lines))
        for group in groups.values():
            server.run("pbsfs", "-s", group, "1")
        server.put("sched_priv/sched_config", SCHED_CONFIG + FAIR + "fairshare_decay_time: 00:00:20\n")
        return {}, {name: {"groups": [group]} for name, group in groups.items()}, lambda *_: ()
    return {}, BY_PROJECT, lambda name, _: ("-P", name)


def experiment(server, folder, lever):
    settings, rules, options = set_up(server, lever)
    config = write_site(folder, server, {lever: settings}, rules)
    if lever != "fairshare":
        install_hook(server, config, **({"formula": "queue_priority"} if lever == "queue_priority" else {}))
    before, phases = (server.settings(), server.files()), []
    server.log_since(earlier := {})
    with standing_queue(server, options):
        time.sleep(10)
        for mode, seconds in (("shadow", SHADOW), ("enforce", ENFORCE)):
            start = int(time.time())
            period = {"length": "1d", "start": datetime.fromtimestamp(start, UTC).isoformat()}
            write_site(folder, server, {lever: settings}, rules, mode, {"period": period})
            with cli.daemon(config) as daemon:
                time.sleep(start + seconds - time.time())
                used = gpu_seconds(server, earlier, start, start + seconds)
            shares = {name: 100 * used[name] / used.total() for name in SHARES}
            mae = sum(abs(shares[name] - SHARES[name]) for name in SHARES) / len(SHARES)
            now = (server.settings(), server.files())
            phases.append(Phase(shares, mae, 100 * used.total() / seconds / GPUS, now, daemon.log()))
    return before, *phases, config


@pytest.mark.parametrize("lever", os.environ.get("FAIRSTEER_PBS_LEVERS", "domain_priority").split(","))
def test_enforcing_reaches_the_target_and_release_restores_pbs(server, tmp_path, capsys, lever):
    before, shadow, enforce, config = experiment(server, tmp_path, lever)
    with capsys.disabled():
        print(f"\n{lever}\n  shadow:  {shadow}\n  enforce: {enforce}")
    assert shadow.settings == before and "would make" in shadow.log
    assert shadow.mae > 10
    assert max(abs(enforce.shares[name] - SHARES[name]) for name in SHARES) <= 3
    assert 101 > enforce.busy >= shadow.busy - 2 > 85
    server.qmgr("set server scheduling = False")  # So that the jobs which wait can be looked at.
    restored = cli.data("release", "--config", config)["restored"]
    assert restored or lever == "gpu_caps", "only caps are given back when the daemon stops"
    waiting = server.run("qselect", "-s", "Q").split()
    assert waiting and not re.search(r"fairsteer_points = [1-9]", server.run("qstat", "-f", *waiting))
    server.qmgr("set server scheduling = True")
    assert (server.settings(), server.files()) == before
