"""Small pieces of wording."""

from collections.abc import Iterable


def listed(names: Iterable[object], most: int = 5) -> str:
    items = [str(name) for name in names]
    return ", ".join(items[:most]) + (f" and {len(items) - most} more" if len(items) > most else "")


def counted(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"


def printable(text: str) -> str:
    """Keeps users' text from moving the cursor or starting a line of its own."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def show_hours(hours: float) -> str:
    return f"{hours:,.1f}" if hours >= 10 or not hours else f"{hours:.3g}" if hours >= 0.001 else "<0.001"


def hours_of(resource: str) -> str:
    return {"gpu": "GPU-hours", "cpu": "CPU-hours"}.get(resource, f"{resource}-hours")
