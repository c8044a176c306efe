"""`pbs hook`."""

from pathlib import Path
from typing import Annotated

import typer

from fairsteer.cli import options as o
from fairsteer.cli.clusters import configured
from fairsteer.cli.output import as_json, make_dir, warn
from fairsteer.errors import InputError

app = typer.Typer(no_args_is_help=True, help="Set a PBS server up for steering.")


@app.command()
def hook(
    directory: Annotated[Path, typer.Option("--dir", help="Where to write.")] = Path("fairsteer-hook"),
    config: o.ConfigFile = None,
    cluster: o.ClusterName = None,
    format: o.As = o.Format.TEXT,
) -> None:
    """Write the hook, with a table of the policy's domains and their members. It changes nothing in PBS."""
    import time

    from fairsteer.files import save
    from fairsteer.model.text import listed
    from fairsteer.policy.matching import Matcher
    from fairsteer.schedulers.pbs.hook import for_nobody, hook_files
    from fairsteer.service.gate import starting_policy

    settings = configured(config, None)
    settings = settings.on(cluster) if cluster else settings
    if settings.cluster.scheduler != "pbs":
        raise InputError(f"cluster {settings.cluster_name} lacks `scheduler: pbs`, and only PBS takes hooks")
    policy = starting_policy(settings).policy_at(int(time.time()))
    files = hook_files(Matcher(policy, {}).outline(), settings.cluster.pbs)
    make_dir(directory)
    for name, content in files.items():
        save(content, directory / name)
    typed = (name for leaf in policy.leaves().values() for name in (*leaf.accounts, *leaf.projects))
    if barred := for_nobody(typed, settings.cluster.pbs):
        fix = "list their users under `pbs.members`, and run this again"
        warn([f"the hook would refuse every job that names {listed(barred, 20)}; {fix}"])
    if format is o.Format.JSON:
        print(as_json({"directory": str(directory), "files": list(files)}))
        return
    print(f"Wrote {len(files)} files to {directory}. In that folder, as root on the PBS server, run:")
    print("  qmgr < install.qmgr    the first time")
    print("  qmgr < update.qmgr     after a change to the domains or their members")
    if settings.cluster.pbs.membership == "hook":
        print("PBS will then refuse a job whose account or project is not its user's; see `pbs.members`.")
