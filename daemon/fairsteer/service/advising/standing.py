"""Which method each adviser has in use, for `status` and the dashboard."""

from typing import Any

from fairsteer.model.advice import Advice
from fairsteer.model.times import iso, show_duration
from fairsteer.service.advising.registry import chores
from fairsteer.settings.config import Config
from fairsteer.store.store import Store


def advice_in_use(store: Store, config: Config | None) -> list[Advice]:
    """Of the advisers that the configuration turns on, or without one, of all that have ever run."""
    stored = store.advice.summaries()
    if config is None or store.cluster not in config.cluster_names:
        return list(stored.values())
    found = []
    for chore in chores(config.on(store.cluster)):
        advice = stored.get(chore.name) or Advice(chore.name, 0, "")
        found.append(advice if advice.made else advice._replace(in_use=chore.fallback))
    return found


def advice_line(advice: Advice, now: int) -> str:
    when = (
        f"as of {show_duration(max(now - advice.made, 0))} ago"
        if advice.made
        else "as none has been made yet"
    )
    parts = [f"{advice.name}: {advice.in_use or 'nothing'}, {when}", advice.note]
    parts += [f"The last try failed: {advice.trouble}"] if advice.trouble else []
    return ". ".join(part.rstrip(".") for part in parts if part)


def advice_json(advice: Advice) -> dict[str, Any]:
    times = {"made": advice.made, "data_from": advice.since, "data_to": advice.until}
    return {
        "name": advice.name,
        "in_use": advice.in_use or None,
        "note": advice.note,
        **{key: iso(time) if time else None for key, time in times.items()},
        "scores": dict(advice.scores),
        "trouble": advice.trouble or None,
    }
