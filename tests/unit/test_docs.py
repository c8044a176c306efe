"""The manual keeps up with the code."""

import dataclasses
import re
import runpy
from pathlib import Path

import pytest

from fairsteer.reports import model
from support import cli

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "sql" / "README.md"]


def test_the_generated_pages_are_current():
    for name, text in runpy.run_path(str(ROOT / "docs" / "generate.py"))["pages"]().items():
        assert (ROOT / "docs" / name).read_text(encoding="utf-8") == text, "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere_and_commands_exist(page):
    text = page.read_text(encoding="utf-8")
    for target in re.findall(r"]\((?!http|#)([^)#]+)", text):
        assert (page.parent / target).exists()
    for command, rest in re.findall(
        r"(?:^|`)fairsteer ((?:policy |store |testbed |workflow |forecast |hint )?[a-z]+)([^`#\n]*)",
        _code(text),
        re.M,
    ):
        usage = cli.text(*command.split(), "--help")
        assert [flag for flag in re.findall(r"--[a-z-]+", rest) if flag not in usage] == []


def _code(text):
    return "\n".join(re.findall(r"```.*?```|`[^`\n]+`", text, re.S))


def test_every_key_of_a_report_is_described():
    manual = "".join((ROOT / "docs" / page).read_text() for page in ("report-keys.md", "suggestions.md"))
    records = [record for record in vars(model).values() if dataclasses.is_dataclass(record)]
    keys = {field.name for record in records for field in dataclasses.fields(record)}
    assert len(keys) > 100
    assert [key for key in sorted(keys) if not re.search(rf"[`.]{key}[`.[]", manual)] == []
