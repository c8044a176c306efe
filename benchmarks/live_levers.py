"""Runs the 60/30/10 experiment on a real Slurm once for each lever, and prints a row for each.

.venv/bin/python benchmarks/live_levers.py [--no-refresh] [LEVER ...]
"""

import argparse
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from fairsteer.testbed.slurm import Testbed
from support import cli
from support.experiment import experiment
from support.sites import ACROSS_THE_TREE, LEVERS, SIBLINGS, add_own_objects, settings


def measure(lever, refresh):
    # Fair Tree ranks once a minute, so it needs a weight that counts and many minutes.
    slow = lever == "fairshare" or not refresh
    weights = {"PriorityWeightFairshare": "1000000"} if lever == "fairshare" else {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        slurm = Testbed.up(folder / "slurm", extra_conf=weights)
        try:
            accounts = ACROSS_THE_TREE if lever in ("account_priority", "job_site_factor") else SIBLINGS
            if accounts is SIBLINGS:
                add_own_objects(slurm)
            before, seconds = settings(slurm), (180, 600) if slow else (90, 180)
            shadow, enforce, config = experiment(slurm, folder, lever, accounts, *seconds, refresh=refresh)
            cli.text("release", "--config", config)
            print(
                f"{lever}: shadow {shadow}; enforce {enforce}; restored {settings(slurm) == before}",
                flush=True,
            )
        finally:
            slurm.down()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("levers", nargs="*", default=list(LEVERS))
    parser.add_argument(
        "--no-refresh", action="store_true", help="leave priorities to Slurm's one-minute timer"
    )
    options = parser.parse_args()
    for each in options.levers:
        measure(each, not options.no_refresh)
