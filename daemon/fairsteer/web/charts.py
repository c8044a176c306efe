"""The report's charts for the live shares, in colours that the style sheet can turn dark."""

import re
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import pairwise
from zoneinfo import ZoneInfo

from markupsafe import Markup

from fairsteer.reports.pages import bars, lines, svg
from fairsteer.reports.pages.document import Drawing
from fairsteer.reports.tables import percent
from fairsteer.web.schema import Share, Shares

_ROLES = {
    svg.INK: "ink",
    svg.MUTED: "muted",
    svg.GRID: "line",
    svg.STRONG: "accent",
    svg.EDGE: "edge",
    svg.PALE: "pale",
    svg.PAPER: "card",
}
_COLOUR = re.compile("|".join(_ROLES))
_SPARK_WIDTH, _SPARK_HEIGHT = 130, 26


def _shown(drawing: Drawing) -> Markup:
    """A drawing holds none of the users' text."""
    themed = Markup(_COLOUR.sub(lambda colour: f"var(--{_ROLES[colour[0]]})", drawing.svg))
    return Markup('<span class="drawing" role="img" aria-label="{}">{}</span>').format(drawing.alt, themed)


@dataclass(frozen=True)
class ShareCharts:
    shares: Shares

    @cached_property
    def _bars(self) -> bars.Bars:
        largest = (max(s.target_share, s.attainable_share, s.delivered_share) for s in self.shares.domains)
        return bars.Bars(svg.Scale.over(largest, 6), width=320, height=22)

    def axis(self) -> Markup:
        return _shown(self._bars.axis())

    def bar(self, share: Share) -> Markup:
        alt = f"{percent(share.delivered_share)} delivered against a target of {percent(share.target_share)}"
        return _shown(
            self._bars.bullet(share.attainable_share, share.delivered_share, share.target_share, alt)
        )

    def bar_legend(self) -> list[tuple[Markup, str]]:
        keys = {"Target": bars.MARK_KEY, "Attainable": bars.PALE_KEY, "Delivered": bars.SOLID_KEY}
        return [(_shown(key), label) for label, key in keys.items()]

    def course_legend(self) -> list[tuple[Markup, str]]:
        return [(_shown(lines.LINE_KEY), "Its share over time"), (_shown(lines.DASHED_KEY), "Its target")]

    def course(self, share: Share) -> Markup:
        zone = ZoneInfo(self.shares.timezone)
        moments = [datetime.fromisoformat(point.at).astimezone(zone) for point in share.course]
        delivered, targets, scale = _series(share)
        timeline = lines.Timeline([*pairwise(moments)], width=380, height=170)
        return _shown(timeline.line(delivered[1:], targets[1:], scale, _course_alt(share)))

    def spark(self, share: Share) -> Markup:
        """Without axes, and to the domain's own scale."""
        if len(share.course) < 2:
            return Markup()
        delivered, targets, scale = _series(share)
        times = [datetime.fromisoformat(point.at).timestamp() for point in share.course]
        xs = [1 + (_SPARK_WIDTH - 2) * (at - times[0]) / (times[-1] - times[0]) for at in times]

        def moves(values: list[float]) -> str:
            ys = (1 + (_SPARK_HEIGHT - 2) * (1 - min(scale.part(value), 1)) for value in values)
            return "M" + " ".join(f"{x:.0f} {y:.1f}" for x, y in zip(xs, ys, strict=True))

        shapes = [
            svg.path(moves(delivered), svg.STRONG, 1.7, ' stroke-linejoin="round"'),
            svg.path(moves(targets), svg.INK, 1, ' stroke-dasharray="4 2.5"'),
        ]
        return _shown(svg.drawing(_SPARK_WIDTH, _SPARK_HEIGHT, shapes, _course_alt(share)))


def _series(share: Share) -> tuple[list[float], list[float], svg.Scale]:
    delivered = [point.delivered_share for point in share.course]
    targets = [point.target_share for point in share.course]
    return delivered, targets, lines.settled_scale(delivered, targets, [0] * len(targets), 5)


def _course_alt(share: Share) -> str:
    halfway, last = share.course[len(share.course) // 2], share.course[-1]
    return f"Its share was {percent(halfway.delivered_share)} halfway, and is {percent(last.delivered_share)}"
