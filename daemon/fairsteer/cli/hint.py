"""`fairsteer hint`."""

import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fairsteer.cli.options import As, ClusterName, ConfigFile, Format
from fairsteer.cli.output import as_json, tell, warn
from fairsteer.errors import InputError
from fairsteer.model.text import printable

if TYPE_CHECKING:
    from fairsteer.settings.advisers.hints import Hints
    from fairsteer.settings.config import Config

app = typer.Typer(no_args_is_help=True, help="Read wishes for placement, written in plain words.")

RulesOnly = Annotated[bool, typer.Option("--rules-only", help="Use neither the encoder nor an endpoint.")]
ModelDir = Annotated[
    Path | None,
    typer.Option("--model-dir", metavar="DIR", help="The encoder's files.", show_default="the hub's cache"),
]
NodesFile = Annotated[
    Path | None, typer.Option("--nodes-file", metavar="FILE", help="A nodes file, as for `place`.")
]
TopologyFiles = Annotated[
    list[Path] | None,
    typer.Option("--topology", metavar="FILE", help="A topology.conf, or a table of nodes."),
]
Local = Annotated[bool, typer.Option("--local", help="Ask this host's scheduler, with no configuration.")]


def config_if_any(path: Path | None) -> "Config | None":
    from fairsteer.settings.config import config_path, load_config

    is_named = path or os.environ.get("FAIRSTEER_CONFIG")
    return load_config(config_path(path)) if is_named or config_path(path).exists() else None


def reading_settings(config: "Config | None", rules_only: bool, model_dir: Path | None) -> "Hints":
    from fairsteer.settings.advisers.hints import Hints

    settings = (config.advisers.hints if config else None) or Hints()
    if rules_only:
        return settings.model_copy(update={"encoder": False, "endpoint": None})
    return settings.model_copy(update={"encoder": True, "model_dir": model_dir}) if model_dir else settings


def note(text: str) -> None:
    tell(f"note: {printable(text)}")


@app.command()
def parse(
    hints: Annotated[
        list[str] | None, typer.Argument(metavar="HINT", help="By default, each line of standard input.")
    ] = None,
    nodes: NodesFile = None,
    topology: TopologyFiles = None,
    local: Local = False,
    rules_only: RulesOnly = False,
    model_dir: ModelDir = None,
    config: ConfigFile = None,
    cluster: ClusterName = None,
    format: As = Format.TEXT,
) -> None:
    """Print the intents of each hint, on one line. A cluster adds its own names."""
    from fairsteer.advisers.hints.lines import hints_from
    from fairsteer.advisers.hints.reader import open_reader
    from fairsteer.cli.hint_site import HintSite
    from fairsteer.cli.hint_views import reading_line

    site = HintSite.of(config, cluster, nodes, topology or [], local)
    warn(site.warnings)
    reader = open_reader(reading_settings(site.config, rules_only, model_dir), note)
    if not hints and sys.stdin is None:
        raise InputError("standard input is closed; give a hint as an argument")
    for number, text in enumerate(hints if hints and hints != ["-"] else hints_from(sys.stdin.buffer), 1):
        reading = reader.read(text, site.names)
        if reading.refusal:
            warn([f"hint {number} was not read: {reading.refusal}"])
        intents = {"intents": [intent.brief() for intent in reading.intents]}
        print(json.dumps(intents) if format is Format.JSON else reading_line(reading), flush=True)


@app.command()
def evaluate(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="JSON lines of text, language and intents.")],
    rules_only: RulesOnly = False,
    model_dir: ModelDir = None,
    show_wrong: Annotated[
        bool, typer.Option("--show-wrong", help="List the hints that were misread.")
    ] = False,
    config: ConfigFile = None,
    format: As = Format.TEXT,
) -> None:
    """Score the rules, the encoder and any endpoint on labelled hints."""
    from fairsteer.advisers.hints.evaluation import compare, read_labelled
    from fairsteer.cli.hint_views import scores_text

    labelled = read_labelled(file)
    methods = compare(labelled, reading_settings(config_if_any(config), rules_only, model_dir), note)
    if format is Format.JSON:
        print(as_json({"hints": len(labelled), "methods": methods}))
    else:
        print(scores_text(methods, show_wrong))
