"""Writes the settings reference and the JSON Schemas from the models. `make docs` runs it."""

import json
from pathlib import Path

from fairsteer.importers.workflows.own import WorkflowFile
from fairsteer.policy.schema import Policy
from fairsteer.settings.config import Config
from fairsteer.settings.reference import json_schema, reference

SETTINGS = """\
# Settings

`make docs` generates this page and the JSON Schemas ([configuration](schema/config.json),
[policy](schema/policy.json)) from the code.
`fairsteer schema config` and `fairsteer schema policy` print them.

A duration has a unit: `30s`, `10m`, `4h`, `14d`, `1h30m`. A percentage is `4%`, or the fraction `0.04`.
`NAME` stands for a name of your own.

## The configuration

Commands read `--config FILE`, else `$FAIRSTEER_CONFIG`, else `fairsteer.yaml`.
Paths in it are relative to it.

{config}

## The policy

[policy.md](policy.md) has examples.

{policy}
"""


def pages() -> dict[str, str]:
    return {
        "settings.md": SETTINGS.format(config=reference(Config), policy=reference(Policy)),
        "schema/config.json": json.dumps(json_schema(Config), indent=2) + "\n",
        "schema/policy.json": json.dumps(json_schema(Policy), indent=2) + "\n",
        "schema/workflow.json": json.dumps(json_schema(WorkflowFile), indent=2) + "\n",
    }


if __name__ == "__main__":
    for name, text in pages().items():
        (Path(__file__).parent / name).write_text(text, encoding="utf-8")
