"""Three domains with standing queues and a target of 60/30/10: in shadow mode, then enforced."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime

from fairsteer.testbed.load import StandingQueue
from support import cli
from support.sites import LEVERS, SHARES, gpu_seconds, settings, submit_options, write_site


@dataclass
class Phase:
    shares: dict
    mae: float
    """In points."""
    busy: float
    """In percent."""
    settings: tuple
    log: str

    def __str__(self):
        shares = "/".join(f"{share:.1f}" for share in self.shares.values())
        return f"shares {shares}, MAE {self.mae:.2f}, busy {self.busy:.1f}%"


def experiment(slurm, folder, lever, accounts, shadow_seconds, enforce_seconds, refresh=True, **config):
    """Returns both phases and the configuration, with fairsteer's settings still in force."""
    options = {
        account: submit_options(lever, name) for name, listed in accounts.items() for account in listed
    }
    depth = 2 * slurm.gpus * len(accounts) // len(options)
    with StandingQueue(slurm, list(options), depth, (6, 14), sbatch_args=options, refresh=refresh) as queue:
        queue.wait(10)
        phases = []
        for mode, seconds in (("shadow", shadow_seconds), ("enforce", enforce_seconds)):
            # Each phase is a period of its own, or the second would set about repaying the first.
            start = int(time.time())
            period = {"length": "1d", "start": datetime.fromtimestamp(start, UTC).isoformat()}
            file = write_site(
                folder, slurm, {lever: LEVERS[lever]}, accounts, mode, {"period": period}, **config
            )
            with cli.daemon(file) as daemon:
                queue.wait(start + seconds - time.time())
                used = gpu_seconds(slurm, start, start + seconds)
            shares = {name: 100 * used[name] / used.total() for name in SHARES}
            mae = sum(abs(shares[name] - SHARES[name]) for name in SHARES) / len(SHARES)
            phases.append(
                Phase(shares, mae, 100 * used.total() / seconds / slurm.gpus, settings(slurm), daemon.log())
            )
    slurm.cancel_all()
    return *phases, file
