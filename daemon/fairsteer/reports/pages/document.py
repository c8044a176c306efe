"""The blocks that pages are made of. All text is plain, and each format escapes it in its own way."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Drawing:
    svg: str
    """A whole SVG document with presentation attributes only: no style sheet, and none of the users' text."""
    width: float
    """In CSS pixels, of which a page's text is `PAGE_WIDTH` wide. It may be shown smaller."""
    height: float
    alt: str


PAGE_WIDTH = 680


@dataclass(frozen=True)
class Text:
    text: str
    style: Literal["plain", "strong", "muted", "code"] = "plain"
    link: str = ""
    """The `anchor` of a section."""
    indent: int = 0


Cell = Text | Drawing


@dataclass(frozen=True)
class Column:
    title: str
    kind: Literal["text", "number", "drawing"] = "number"
    """Text wraps anywhere and takes the width that is left. Numbers never wrap, and are set to the right."""
    group: str = ""
    """A title over neighbouring columns that have the same."""


@dataclass(frozen=True)
class Table:
    columns: list[Column]
    rows: list[list[Cell]]
    dense: bool = False
    """In smaller type with tighter rows."""
    head_rows: int = 0
    """So many of the first rows belong to the header and repeat with it. They hold a drawing's axis."""
    half: bool = False
    """Needs half the width, so two such tables in a row stand side by side."""


@dataclass(frozen=True)
class Heading:
    """Within a section."""

    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str
    style: Literal["plain", "lead", "note", "warning", "advice"] = "plain"
    """`advice` is what to do about the paragraph before it."""


@dataclass(frozen=True)
class Bullets:
    items: list[str]


@dataclass(frozen=True)
class Facts:
    """A few large figures side by side, each above its label."""

    items: list[tuple[str, str]]
    """The figure, then the label."""


@dataclass(frozen=True)
class Legend:
    items: list[tuple[Drawing, str]]


@dataclass(frozen=True)
class Figures:
    """Drawings under their titles, so many to a row. A page may break between rows."""

    items: list[tuple[str, Drawing]]
    across: int = 1


@dataclass(frozen=True)
class Terms:
    items: list[tuple[str, str]]
    """A term and its meaning."""


@dataclass(frozen=True)
class Code:
    text: str
    diff: bool = False


Block = Heading | Paragraph | Bullets | Facts | Legend | Figures | Table | Terms | Code


@dataclass(frozen=True)
class Section:
    title: str
    """Empty for the first, which stands under the document's title."""
    anchor: str
    """Of ASCII letters, digits and hyphens."""
    blocks: list[Block]
    new_page: bool = False
    listed: bool = True
    """In the contents. A domain's page is not, as the first table links to it."""


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    footer: str
    sections: list[Section]
