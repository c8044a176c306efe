"""Keeps users' text from disturbing the text around it. One pass covers the document, so none is missed."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import assert_never

from fairsteer.model.text import printable
from fairsteer.reports.pages import document as d

_LETTERS = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff"
_RIGHT_TO_LEFT = re.compile(f"[{_LETTERS}](?:[ _/-]*[{_LETTERS}]|[_-]?[0-9])*")

Clean = Callable[[str], str]


def cleaner(names: Iterable[str] = ()) -> Clean:
    """Makes a text printable, and isolates what runs from right to left. Each of `names` is kept whole.

    Without that, a number that follows an Arabic or Hebrew name is shown before it.
    """
    known = sorted({printable(name) for name in names if _RIGHT_TO_LEFT.search(name)}, key=len, reverse=True)
    whole = [rf"(?<!\w){re.escape(name)}(?!\w)" for name in known]
    pattern = re.compile("|".join([*whole, _RIGHT_TO_LEFT.pattern]))

    def clean(text: str) -> str:
        text = printable(text)
        return text if text.isascii() else pattern.sub("\u2068\\g<0>\u2069", text)

    return clean


def made_safe(document: d.Document, clean: Clean) -> d.Document:
    sections = [
        replace(
            section, title=clean(section.title), blocks=[_block(block, clean) for block in section.blocks]
        )
        for section in document.sections
    ]
    return d.Document(clean(document.title), clean(document.subtitle), clean(document.footer), sections)


def _block(block: d.Block, clean: Clean) -> d.Block:
    match block:
        case d.Heading() | d.Paragraph():
            return replace(block, text=clean(block.text))
        case d.Bullets():
            return d.Bullets([*map(clean, block.items)])
        case d.Facts() | d.Terms():
            return replace(block, items=[(clean(first), clean(second)) for first, second in block.items])
        case d.Figures():
            return replace(block, items=[(clean(title), drawing) for title, drawing in block.items])
        case d.Table():
            return replace(block, rows=[[_cell(cell, clean) for cell in row] for row in block.rows])
        case d.Code():
            # People copy it, so it gets no invisible marks.
            lines = block.text.replace("\r\n", "\n").split("\n")
            return replace(block, text="\n".join(map(printable, lines)))
        case d.Legend():
            return block
    assert_never(block)


def _cell(cell: d.Cell, clean: Clean) -> d.Cell:
    if isinstance(cell, d.Drawing) or (text := clean(cell.text)) == cell.text:
        return cell
    return replace(cell, text=text)
