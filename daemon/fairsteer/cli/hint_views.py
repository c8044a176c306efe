"""Readings of hints, and their scores, as text."""

from collections.abc import Iterable, Mapping
from typing import Any

from fairsteer.model.hints import STRONG, WEAK, Intent, Kind, Reading
from fairsteer.model.text import listed, printable
from fairsteer.reports.tables import text_table

_UNITS = {Kind.GB: " GB", Kind.GBIT: " Gbit/s", Kind.HOURS: " h"}
_STRENGTHS = {WEAK: " (if possible)", STRONG: " (must)"}
_METHODS = {"rules": "Rules", "encoder": "With encoder", "endpoint": "Endpoint"}


def intent_text(intent: Intent) -> str:
    value = intent.value
    shown = (
        listed(value, 8) if isinstance(value, tuple) else f"{value:g}" if isinstance(value, float) else value
    )
    text = intent.name if value is None else f"{intent.name} {shown}{_UNITS.get(intent.name.kind, '')}"
    return text + _STRENGTHS.get(intent.strength, "")


def _intents_text(intents: Iterable[Intent]) -> str:
    return "; ".join(map(intent_text, intents)) or "no intent"


def reading_line(reading: Reading) -> str:
    if reading.refusal:
        return f"refused: {reading.refusal}"
    rest = ", ".join(f'"{printable(part)}"' for part in reading.not_understood)
    return _intents_text(reading.intents) + (f"; not understood: {rest}" if rest else "")


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def scores_text(methods: Mapping[str, Any], show_wrong: bool) -> str:
    scores, titles = list(methods.values()), [_METHODS[name] for name in methods]
    overall = [
        [
            f"Wholly right, {language} ({part['hints']})",
            *(_percent(s["languages"][language]["wholly_right"]) for s in scores),
        ]
        for language, part in scores[0]["languages"].items()
    ]
    overall.append(["Wholly right, all", *(_percent(s["wholly_right"]) for s in scores)])
    overall.append(["Strength right", *(_percent(s["strength_right"]) for s in scores)])
    for key, title in {"p50": "Median", "p95": "95th percentile", "p100": "Slowest"}.items():
        overall.append([f"{title}, ms", *(f"{s['milliseconds'][key]:.1f}" for s in scores)])
    by_intent = []
    for name in dict.fromkeys(name for s in scores for name in s["intents"]):
        parts = [s["intents"].get(name, {}) for s in scores]
        cells = [f"{_percent(part.get('precision'))} / {_percent(part.get('recall'))}" for part in parts]
        by_intent.append([name, str(parts[0].get("labelled", 0)), *cells])
    texts = [
        text_table(["", *titles], overall),
        text_table(["Precision / recall", "Labelled", *titles], by_intent),
    ]
    for wrong in scores[-1]["wrong"] if show_wrong else ():
        sides = (
            f"  {side + ':':9} {_intents_text(map(Intent.from_json, wrong[side]))}"
            for side in ("labelled", "read")
        )
        texts.append("\n".join([printable(wrong["text"]), *sides]))
    return "\n\n".join(texts)
