"""`init`, `doctor` and `schema`."""

import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from fairsteer.cli import options as o
from fairsteer.cli.clusters import Answer, configured, for_each, meant
from fairsteer.cli.output import as_json, deliver, make_dir, warn
from fairsteer.errors import InputError
from fairsteer.model.text import counted

app = typer.Typer()


class Runs(StrEnum):
    SLURM = "slurm"
    PBS = "pbs"


@app.command()
def init(
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="FILE", help="A dump. By default, the live cluster.")
    ] = None,
    directory: Annotated[Path, typer.Option("--dir", help="Where to write.")] = Path(),
    policy: Annotated[Path | None, typer.Option(help="Use this policy, and write no starter.")] = None,
    store: o.StoreUrl = None,
    cluster: o.ClusterName = None,
    scheduler: Annotated[
        Runs | None, typer.Option(case_sensitive=False, help="By default, the one that is found.")
    ] = None,
    resource: o.ResourceOption = None,
    timezone: o.Zone = None,
    columns: o.Columns = None,
    delimiter: o.Delimiter = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace files that exist, keeping them as NAME.old.")
    ] = False,
    format: o.As = o.Format.TEXT,
) -> None:
    """Write a configuration and a starter policy. They are made from the cluster, or from a dump."""
    from fairsteer.service.sources import Sources
    from fairsteer.service.starter import draft_from_cluster, draft_from_files, starter_config
    from fairsteer.settings.config import DEFAULT_CONFIG, DEFAULT_STORE
    from fairsteer.settings.yamltree import MAX_BYTES
    from fairsteer.textfile import read_text

    config_file, policy_file = directory / DEFAULT_CONFIG, policy or directory / "policy.yaml"
    written = [config_file] if policy else [policy_file, config_file]
    if not force and (there := [str(path) for path in written if path.exists()]):
        raise InputError(f"{' and '.join(there)}: already there; use another --dir, or --force to replace")
    sources = Sources(files or (), None, None, policy, cluster, timezone or o.UTC_ZONE, resource)
    sources.reading(columns, delimiter, strict=False)
    draft = (draft_from_files if files else draft_from_cluster)(sources, scheduler and scheduler.value)
    if not store and config_file.exists():
        store = _store_in(config_file)
    config_text = starter_config(draft, os.path.relpath(policy_file, directory), store or DEFAULT_STORE)
    make_dir(directory)
    for path, text in ((policy_file, draft.policy), (config_file, config_text)):
        if text and path.exists():
            deliver(read_text(path, MAX_BYTES), path.with_name(f"{path.name}.old"))
            sources.notes.warnings.append(f"the earlier {path} is kept as {path.name}.old")
        if text:
            deliver(text, path)
    warn(sources.notes.warnings)
    if format is o.Format.JSON:
        unfit = {fit.lever: fit.objection for fit in draft.fits if fit.objection}
        paths = {"config": str(config_file), "policy": str(policy_file)}
        print(as_json({**paths, "cluster": draft.cluster, "levers": draft.chosen, "unfit": unfit}))
        return
    levers = ", ".join(draft.chosen) or f"none fits; {config_file} says why"
    print(f"Wrote {' and '.join(map(str, written))}, in shadow mode. Levers: {levers}.")
    then = f"report {files[0]} --policy {policy_file}" if files else f"doctor --config {config_file}"
    print(f"Next: {'' if policy else f'put the real shares in {policy_file}, then '}run `fairsteer {then}`.")


def _store_in(config_file: Path) -> str | None:
    """A new configuration keeps the old one's store, which holds the values that `release` restores."""
    from fairsteer.settings.yamlfile import read_yaml

    try:
        store = read_yaml(config_file).data.get("store")
    except InputError:
        return None
    return store if isinstance(store, str) else None


@app.command()
def doctor(
    config: o.ConfigFile = None,
    store: o.StoreUrl = None,
    cluster: o.OnlyCluster = None,
    format: o.As = o.Format.TEXT,
) -> None:
    """Check the store, the scheduler, privileges and each lever. Exits with 1 if something cannot be used."""
    from fairsteer.cli import views
    from fairsteer.model.findings import Level
    from fairsteer.service.doctor import diagnose
    from fairsteer.service.gate import starting_policy

    settings = configured(config, store)
    decision = starting_policy(settings)

    def work(name: str) -> Answer:
        findings = sorted(diagnose(settings.on(name), decision), key=lambda f: list(Level).index(f.level))
        problems = sum(finding.blocks for finding in findings)
        warnings = sum(finding.level == Level.WARNING for finding in findings)
        said = f"{counted(problems, 'problem')}, {counted(warnings, 'warning')}."
        data = {"ok": not problems, "findings": [views.finding_json(finding) for finding in findings]}
        return Answer(data, views.blocks(views.findings_text(findings), said), ok=not problems)

    for_each(meant(settings, cluster), work, format)


class Schema(StrEnum):
    CONFIG = "config"
    POLICY = "policy"
    WORKFLOW = "workflow"


@app.command()
def schema(
    of: Annotated[Schema, typer.Argument(help="Which file.")],
    format: Annotated[
        o.Format, typer.Option(help="JSON Schema, or a reference in Markdown.")
    ] = o.Format.JSON,
) -> None:
    """Print the schema of the configuration, the policy or a workflow."""
    from fairsteer.importers.workflows.own import WorkflowFile
    from fairsteer.policy.schema import Policy
    from fairsteer.settings.config import Config
    from fairsteer.settings.reference import json_schema, reference

    model = Config if of is Schema.CONFIG else Policy if of is Schema.POLICY else WorkflowFile
    print(as_json(json_schema(model)) if format is o.Format.JSON else reference(model))
