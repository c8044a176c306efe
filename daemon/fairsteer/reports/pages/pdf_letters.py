"""Which fonts a PDF is set in, and what stands in for the letters that none of them has."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import typst

from fairsteer.model.text import listed, printable

TEMPLATE = Path(__file__).with_name("pdf_template")
"""The only folder that Typst may read."""

_BUILT_IN = "Libertinus Serif"
_SANS = ("Noto Sans", "Open Sans", "Liberation Sans", "Arial", "Helvetica", "Nimbus Sans", "DejaVu Sans")
_CJK_SCRIPTS = ("CJK", "HANGUL", "HIRAGANA", "KATAKANA", "BOPOMOFO", "IDEOGRAPHIC", "FULLWIDTH", "HALFWIDTH")
_NO_LETTER = "\uffff"
_FEW, _QUOTED = 3, 60
_ISOLATES = re.compile("[\u2068\u2069]")


@dataclass(frozen=True)
class Lettering:
    families: list[str]
    """In the order in which they are tried."""
    stand_ins: dict[str, str]
    """For the domains whose names cannot be shown, longest first."""
    missing: frozenset[str]
    warnings: list[str]

    @classmethod
    def of(cls, texts: Iterable[str], accounts: dict[str, str], fonts: typst.Fonts) -> "Lettering":
        """No font for mathematics is used: it has the letters of several scripts, but cannot join them."""
        unusual = [_ISOLATES.sub("", text) for text in dict.fromkeys(texts) if not text.isascii()]
        letters = sorted({letter for text in unusual for letter in text if not letter.isascii()})
        families = _families(letters, fonts.families())
        if missing := _missing(letters, families, fonts):
            others = [*families, *(family for family in fonts.families() if "Math" not in family)]
            if (still := _missing(sorted(missing), others, fonts)) != missing:
                families, missing = others, still
        return cls(families, _stand_ins(accounts, missing), missing, [*_warnings(unusual, missing)])

    @property
    def note(self) -> str:
        """For the reader, who sees no warning."""
        said = "Letters for which there was no font are given by their Unicode numbers, as in [U+6750]."
        return said if self.missing else ""

    def shown(self, text: str) -> str:
        if self.missing.isdisjoint(text):
            return text
        for name, stand_in in self.stand_ins.items():
            if name in text:
                text = stand_in.join(re.split(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text))
        return _spelt(text, self.missing)


def _stand_ins(accounts: dict[str, str], missing: frozenset[str]) -> dict[str, str]:
    """By the last part of a domain's name, which is all that an indented row shows."""
    leaves = [(printable(domain).rpartition("/")[2], printable(one)) for domain, one in accounts.items()]
    uses = Counter(name for name, _ in leaves)
    return {
        name: f"{_begun(name, missing)} (account {account})"
        for name, account in sorted(leaves, key=lambda pair: -len(pair[0]))
        if uses[name] == 1 and account and missing.isdisjoint(account) and not missing.isdisjoint(name)
    }


def _script(letter: str) -> str:
    script = re.split("[ -]", unicodedata.name(letter, ""))[0]
    return "CJK" if script in _CJK_SCRIPTS else script.title()


def _families(letters: Iterable[str], installed: Collection[str]) -> list[str]:
    """The usual ones. Left to itself, Typst may take a script from a typewriter face."""
    sans = [family for family in _SANS if family in installed]
    scripts = dict.fromkeys("CJK SC" if script == "CJK" else script for script in map(_script, letters))
    by_script = [family for script in scripts if (family := f"Noto Sans {script}") in installed]
    return [*(sans[:1] or [_BUILT_IN]), *by_script, *sans[1:], _BUILT_IN]


def _missing(letters: list[str], families: list[str], fonts: typst.Fonts) -> frozenset[str]:
    """Typst gives no warning of an empty box, so each letter is measured against one."""
    asked = {"letters": [_NO_LETTER, *letters], "families": [_BUILT_IN, *families]}
    probe = typst.Compiler(
        TEMPLATE / "letters.typ", root=TEMPLATE, font_paths=fonts, sys_inputs={"data": json.dumps(asked)}
    )
    box, *sizes = json.loads(probe.query("<sizes>", field="value", one=True))
    return frozenset(letter for letter, size in zip(letters, sizes, strict=True) if size == box)


def _spelt(text: str, missing: Collection[str]) -> str:
    return "".join(
        f"[U+{' '.join(f'{ord(letter):04X}' for letter in run)}]" if lacking else "".join(run)
        for lacking, run in groupby(text, missing.__contains__)
    )


def _begun(name: str, missing: Collection[str]) -> str:
    """Up to the first few letters that must be spelt."""
    places = [at for at, letter in enumerate(name) if letter in missing]
    return (
        _spelt(name, missing) if len(places) <= _FEW else f"{_spelt(name[: places[_FEW - 1] + 1], missing)}…"
    )


def _warnings(texts: list[str], missing: frozenset[str]) -> Iterator[str]:
    """One for each package, quoting the shortest texts that show the want of it."""
    packages = {letter: _package(letter) for letter in missing}
    for package in sorted(set(packages.values())):
        wanted = {letter for letter in missing if packages[letter] == package}
        quoted: list[str] = []
        for text in sorted((text for text in texts if wanted.intersection(text)), key=len):
            if lacking := wanted.intersection(text):
                first = 0 if len(text) <= _QUOTED else max(0, min(map(text.index, lacking)) - 10)
                quoted.append(f"'{text[first : first + _QUOTED]}'")
                wanted -= lacking
        yield (
            f"no font here has all the letters of {listed(quoted)}, so the PDF gives their Unicode numbers; "
            f"install {package} (its name on Debian and Ubuntu) and make it again"
        )


def _package(letter: str) -> str:
    if _script(letter) == "CJK":
        return "fonts-noto-cjk"
    return "fonts-noto-color-emoji" if "\U0001f300" <= letter <= "\U0001faff" else "fonts-noto-core"
