import math
import re
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairsteer.reports.pages import svg
from fairsteer.reports.pages.bars import Bars
from fairsteer.reports.pages.html import theme_css
from fairsteer.reports.pages.lines import Timeline, settled_scale, time_ticks
from fairsteer.reports.pages.svg import Scale

MONDAY = datetime(2026, 1, 5, tzinfo=UTC)
quick = settings(derandomize=True, deadline=None, max_examples=150)


def shapes(drawing, **attributes):
    found = ElementTree.fromstring(drawing.svg).iter()
    return [shape for shape in found if attributes.items() <= shape.attrib.items()]


def labels(drawing):
    return [shape.text for shape in shapes(drawing) if shape.text]


def strokes(drawing, colour):
    """The numbers of each unbroken piece of a path."""
    (path,) = shapes(drawing, stroke=colour)
    return [[*map(float, re.findall(r"-?[\d.]+", piece))] for piece in path.get("d").split("M")[1:]]


def days(count, periods=()):
    """Its plot runs from 38 to 158 across, and from 107 up to 7."""
    steps = [(MONDAY + timedelta(day), MONDAY + timedelta(day + 1)) for day in range(count)]
    return Timeline(steps, periods, width=166, height=125)


@quick
@given(st.lists(st.floats(-1e12, 1e12), max_size=4), st.integers(3, 8))
def test_a_scale_holds_its_values_in_a_few_round_steps(values, most):
    scale = Scale.over(values, most)
    assert all(-1e-6 <= scale.part(value) <= 1 + 1e-6 for value in [0, *values])
    assert 2 <= len(scale.ticks) <= most + 1
    assert f"{scale.step:.6e}"[:8] in ("1.000000", "2.000000", "5.000000")


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([0.39], ["0%", "10%", "20%", "30%", "40%"]),
        ([0.1 + 0.2], ["0%", "10%", "20%", "30%"]),
        ([0.012], ["0%", "0.5%", "1%", "1.5%"]),
        ([math.nan, 0], ["0%", "50%", "100%"]),
    ],
)
def test_an_axis_has_round_labels(values, expected):
    assert labels(Bars(Scale.over(values)).axis()) == expected


def test_large_and_small_numbers_are_short():
    assert [*map(svg.as_number, (0, 100, 0.002, 2500, 200_000, 1.5e6))] == [
        "0",
        "100",
        "0.002",
        "2.5k",
        "200k",
        "1.5M",
    ]


def test_a_bullet_puts_each_value_where_the_axis_says():
    bars = Bars(Scale(0, 0.5, 0.1), width=232)
    ticks = {shape.text: float(shape.get("x")) for shape in shapes(bars.axis()) if shape.text}
    assert (ticks["0%"], ticks["20%"], ticks["50%"]) == (16, 96, 216)
    row = bars.bullet(0.25, 0.2, 0.4, "")
    (pale,), (solid,) = shapes(row, fill=svg.PALE), shapes(row, fill=svg.STRONG)
    assert [(float(bar.get("x")), float(bar.get("width"))) for bar in (pale, solid)] == [(16, 100), (16, 80)]
    assert float(solid.get("height")) < float(pale.get("height"))
    assert strokes(row, svg.INK)[0][0] == 176


def test_opposed_bars_meet_at_zero():
    row = Bars(Scale(-100, 100, 50), width=232).opposed(30, 80, "")
    bars = [*shapes(row, fill=svg.PALE), *shapes(row, fill=svg.STRONG)]
    assert [(float(bar.get("x")), float(bar.get("width"))) for bar in bars] == [(86, 30), (116, 80)]


def test_an_arrow_points_from_one_value_to_the_other():
    bars = Bars(Scale(0, 1, 0.5), width=232)
    shaft, head = strokes(bars.shift(0.5, 0.25, ""), svg.INK)
    assert (shaft[0], shaft[2], head[0], head[2]) == (116, 66, 70, 66)
    assert not shapes(bars.shift(0.5, 0.5, ""), stroke=svg.INK)


def test_a_line_breaks_where_a_period_starts_or_a_value_is_missing():
    timeline = days(6, [0, 0, 0, 1, 1, 1])
    chart = timeline.line([0.1, 0.2, 0.3, 0.5, None, 1.0], [0.5] * 3 + [0.25] * 3, Scale(0, 1, 0.5), "")
    assert strokes(chart, svg.STRONG) == [[58, 97, 78, 87, 98, 77], [98, 57, 118, 57], [138, 7, 158, 7]]
    assert strokes(chart, svg.INK) == [[38, 57, 57, 98, 82, 158]]


def test_periods_of_one_step_are_joined():
    chart = days(3, [0, 1, 2]).line([0, 1, 0], [], Scale(0, 1, 0.5), "")
    assert strokes(chart, svg.STRONG) == [[78, 107, 118, 7, 158, 107]]


def test_an_area_holds_each_value_through_its_step():
    chart = days(2).area([50, 100], [], Scale(0, 100, 50), "")
    assert shapes(chart, fill=svg.PALE)[0].get("d") == "M38.0 107.0V57.0H98.0V7.0H158.0V107.0"


def test_only_the_start_of_a_period_may_be_cut_off():
    assert settled_scale([1.0, *[0.1] * 9], [0.15], [0] * 10).high == pytest.approx(0.15)
    assert settled_scale([*[0.1] * 9, 1.0], [0.15], [0] * 10).high == 1


@pytest.mark.parametrize(
    ("length", "expected"),
    [
        (timedelta(hours=20), "5 Jan,06:00,12:00,18:00"),
        (timedelta(days=28), "5 Jan,12 Jan,19 Jan,26 Jan,2 Feb"),
        (timedelta(days=364), "Apr,Jul,Oct,2027"),
        (timedelta(days=1500), "2027,2028,2029,2030"),
    ],
)
def test_time_is_labelled_at_round_moments(length, expected):
    assert ",".join(label for _, label in time_ticks(MONDAY, MONDAY + length, 5)) == expected


@quick
@given(st.integers(0, 10**8), st.integers(1, 10**9), st.integers(2, 8))
def test_any_range_gets_a_few_ticks_within_it(offset, seconds, most):
    start = MONDAY + timedelta(seconds=offset)
    end = start + timedelta(seconds=seconds)
    moments = [at for at, _ in time_ticks(start, end, most)]
    assert 1 <= len(moments) <= most
    assert [start, *moments, end] == sorted([start, *moments, end])


def lightness(colour):
    """Relative luminance, as WCAG defines it."""
    parts = [int(colour[at : at + 2], 16) / 255 for at in (1, 3, 5)]
    linear = [part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in parts]
    return sum(weight * part for weight, part in zip((0.2126, 0.7152, 0.0722), linear, strict=True))


def test_marks_differ_in_lightness_and_share_the_themes_colours():
    levels = [lightness(colour) + 0.05 for colour in (svg.INK, svg.STRONG, svg.PALE)]
    assert all(lighter / darker > 2.5 for darker, lighter in pairwise(levels))
    assert 1.05 / (lightness(svg.MUTED) + 0.05) > 4.5
    for name in ("INK", "MUTED", "GRID", "STRONG", "EDGE", "PALE", "PAPER"):
        assert f"--{name.lower()}: {getattr(svg, name)};" in theme_css()
