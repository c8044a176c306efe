"""Reads workflow files, whose formats are recognised from their content."""

import re
from pathlib import Path

from fairsteer.errors import InputError
from fairsteer.importers.workflows.dax import read_dax
from fairsteer.importers.workflows.own import read_own
from fairsteer.importers.workflows.wfformat import read_wfformat
from fairsteer.model.workflow import GraphError, Workflow
from fairsteer.textfile import display_name, read_text

MAX_BYTES = 128 << 20
_WFFORMAT = re.compile(r'"(?:workflow|schemaVersion)"\s*:')


def read_workflow(path: Path) -> Workflow:
    """WfFormat, Pegasus DAX or our own YAML, compressed or not. The first two take the file's name."""
    text, source = read_text(path, MAX_BYTES), display_name(path)
    first, name = text.lstrip()[:1], path.name.split(".")[0].strip("-") or "workflow"
    if not first:
        raise InputError(f"{source}: it is empty. Give a workflow in WfFormat, Pegasus DAX or YAML.")
    try:
        if first == "<":
            return read_dax(text, source, name)
        # JSON is also YAML, and a script may well write our own format that way.
        if first == "[" or (first == "{" and (_WFFORMAT.search(text) or '"tasks"' not in text)):
            return read_wfformat(text, source, name)
        return read_own(text, source, name)
    except GraphError as error:
        raise InputError(f"{source}: {error}") from None
