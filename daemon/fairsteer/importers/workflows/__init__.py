"""Reads workflow files, whose formats are recognised from their content."""

from pathlib import Path

from fairsteer.errors import InputError
from fairsteer.importers.workflows.dax import read_dax
from fairsteer.importers.workflows.wfformat import read_wfformat
from fairsteer.model.workflow import GraphError, Workflow
from fairsteer.textfile import display_name, read_text

MAX_BYTES = 128 << 20


def read_workflow(path: Path) -> Workflow:
    """WfFormat or Pegasus DAX, compressed or not. The workflow is named after the file."""
    text, source = read_text(path, MAX_BYTES), display_name(path)
    reader = read_dax if text.lstrip().startswith("<") else read_wfformat
    try:
        return reader(text, source, path.name.split(".")[0])
    except GraphError as error:
        raise InputError(f"{source}: {error}") from None
