"""Every adviser and all their levers at once, in the daemon, on a real Slurm and a real PostgreSQL."""

import random
import time
from contextlib import closing
from pathlib import Path

import pytest

from fairsteer.model.times import DAY, iso
from fairsteer.service.sources import Sources
from fairsteer.store.database import Database
from fairsteer.web.access import Access
from fairsteer.web.app import create_app
from fairsteer.web.centre import Centre
from support import cli
from support.dashboard import PAGES, client_of
from support.history import contents
from support.sites import settings, write_site
from support.workflows import as_user, write_workflow

pytestmark = [pytest.mark.slurm, pytest.mark.postgres]

NODES = {"NodeName=gpu1": "Features=v100,r1", "NodeName=gpu2": "Features=a100,r2"}
LEVERS = {
    "account_priority": {},
    "job_hints": {},
    "job_placement": {},
    "class_priority": {"partitions": ["gpu", "short"]},
    "workflow_deadlines": {},
}
ADVISERS = {
    "forecast": {"learn": False, "history": "7d"},
    "run_times": {},
    "classify": {},
    "hints": {"encoder": False},
    "placement": {"pools": {"gpu": ["a100"], "standard": ["v100"]}},
}
SECRET = "nightingale"
LONG = 1200


def history(path, count=150):
    chance, now = random.Random(1), int(time.time())
    lines = ["JobID|User|Account|Partition|Submit|Start|End|State|AllocTRES|Timelimit"]
    for number in range(count):
        start = now - DAY - chance.randrange(4 * DAY)
        times = "|".join(iso(at)[:19] for at in (start - 60, start, start + chance.randrange(60, 9000)))
        owner = f"u{number % 3}|north-{('ai', 'mat', 'bio')[number % 3]}"
        lines.append(f"{900_000 + number}|{owner}|gpu|{times}|COMPLETED|cpu=1,gres/gpu=1,node=1|04:00:00")
    path.write_text("\n".join(lines) + "\n")
    return path


def set_on(slurm):
    """Each waiting job's preference, nice value and excluded nodes."""
    rows = slurm.run("squeue", "-h", "-t", "PD", "-O", "JobID,Prefer,Nice").replace("(null)", "-")
    excluded = dict(row.split("|") for row in slurm.run("squeue", "-h", "-o", "%A|%x").split())
    return {
        job: (prefer, int(nice), excluded[job]) for job, prefer, nice in map(str.split, rows.splitlines())
    }


def test_all_advisers_work_side_by_side_and_release_leaves_no_trace(start_slurm, postgres_url, tmp_path):
    slurm = start_slurm(nodes=2, cpu_nodes=0, extra_conf=NODES)
    slurm.run("scontrol", "create", "PartitionName=short", "Nodes=gpu[1-2]")
    config = write_site(tmp_path, slurm, LEVERS, store=postgres_url, cycle="5s", advisers=ADVISERS)
    here = ("--config", config)
    cli.text("import", history(tmp_path / "jobs.sacct"), *here)
    slurm.submit("north-mat", slurm.gpus, LONG)
    cli.wait_for(lambda: not set_on(slurm))
    plain, own = slurm.submit("north-ai", 1, LONG), slurm.submit("north-bio", 1, LONG, "-Cv100")
    hint = f"--comment=hint: keep off rack r2, and away from job {SECRET}"
    hinted = slurm.submit("north-bio", 1, LONG, hint, "-J", SECRET, "--array=1-2")
    slurm.submit("north-bio", 1, LONG, "--comment=hint: \udcff\n%s $(id) <b>", "-J", "\udcfe|")
    tasks = {name: {"command": ["true"], "runtime": "1m", "gpus": 1} for name in "ab"}
    tasks["b"]["after"] = ["a"]
    flow = write_workflow(tmp_path / "flow.yaml", tasks, deadline="10m", account="north-ai")
    with as_user(slurm):
        cli.text("workflow", "submit", flow)
    before = settings(slurm), set_on(slurm)

    def all_have_advised():
        advisers = cli.data("status", *here)["advisers"]
        assert not any(each["trouble"] for each in advisers), advisers
        return all(each["made"] for each in advisers if each["name"] != "class_model")

    with cli.daemon(config) as daemon:
        cli.wait_for(lambda: time.sleep(2) or all_have_advised(), 240)
        now = set_on(slurm)
        assert (now[hinted], now[own]) == (("r1", 0, "gpu2"), ("-", 0, ""))
        assert now[plain][0] == "a100" and now[plain][1] > 0
        assert {change["lever"] for change in cli.data("history", *here)["changes"]} >= set(LEVERS)
        loaded = Path(f"/proc/{daemon.pid}/maps").read_text()
        assert not [name for name in ("torch", "xgboost", "onnxruntime") if name in loaded]

        assert "late task of its owner" in cli.text("explain", plain, *here)
        assert "gpu2" in cli.text("hint", "explain", "--job", hinted, *here)
        assert cli.data("place", plain, *here)
        client = client_of(
            create_app(Centre(Sources(store_url=postgres_url), False, time.time), Access(), "")
        )
        shown = [client.get(f"/{page}").raise_for_status().text for page in (*PAGES, "metrics")]
        shown += [cli.text(command, *here) for command in ("status", "plan", "history", "doctor")]
        assert not [text for text in (*shown, daemon.log()) if SECRET in text]

        cli.text("release", *here)
        assert (settings(slurm), set_on(slurm)) == before
    assert "failed" not in daemon.log()

    copy = f"sqlite:///{tmp_path}/copy.db"
    cli.text("store", "backup", tmp_path / "backup", *here)
    cli.text("store", "restore", tmp_path / "backup", "--store", copy)
    with closing(Database.open(postgres_url)) as first, closing(Database.open(copy)) as second:
        kept, restored = contents(first), contents(second)
    for table in ("advice", "job_requests", "plan_changes"):
        assert kept[table] and sorted(map(repr, restored[table])) == sorted(map(repr, kept[table]))
    assert SECRET not in repr(kept)
