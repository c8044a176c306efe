"""Reads a report's pages back, and adds what only a store or a long history would put into a report."""

from dataclasses import replace
from html.parser import HTMLParser

from fairsteer.reports import model as m


class Page(HTMLParser):
    """The tags, and each section's text and table rows. The text within drawings is left out."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.rows = [], {"": ""}, {}
        self._section, self._hidden, self._row = "", 0, None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        self._hidden += tag in ("svg", "style")
        if tag == "section":
            self._section = dict(attributes)["id"]
            self.text[self._section], self.rows[self._section] = "", []
        elif tag == "tr":
            self.rows[self._section].append(row := [])
            self._row = row
        elif tag in ("td", "th"):
            self._row.append("")

    def handle_endtag(self, tag):
        self._hidden -= tag in ("svg", "style")
        self._row = None if tag == "tr" else self._row
        self._section = "" if tag == "section" else self._section

    def handle_data(self, data):
        if not self._hidden:
            self.text[self._section] += data
            if self._row:
                self._row[-1] += data.strip("\n")

    def rows_of(self, section, name):
        """The cells with text, after the name, of each row that has it."""
        return [[cell for cell in row[1:] if cell] for row in self.rows[section] if row[0] == name]


def with_everything(report, text="materials"):
    """`text` goes into every field that can hold users' text."""
    first, period = report.summary.domains[0].name, report.periods[0]
    effects = [
        m.DomainEffect(d.name, d.target_share, d.attainable_share, d.delivered_share, d.attainable_share)
        for d in report.summary.domains
    ]
    diff = f"--- a/policy.yaml\n+++ b/policy.yaml\n@@ -3 +3 @@\n domains:\n-  {text}: 34\n+  {text}: 28\n"
    events = [m.Event(period.start, text, "pause", text, text), m.Event(period.end, "", "release", "", "")]
    outcomes, changes = {"steady": 70, "applied": 30}, {"account_priority": 1200, "a_new_lever": 5}
    return replace(
        report,
        title=text,
        warnings=[f"{text} has a job that never ended"],
        suggestions=[
            m.Suggestion("unused_share", first, f"{text} left 900 hours.", f"Ask {text} why.", {}),
            m.Suggestion("chore", None, f"{text} is in no domain.", "Add it.", {}, "staff"),
        ],
        proposal=m.Proposal(f"Lower {text}.", diff, m.Effect("replay", f"Of {text}.", 0.043, 0.012, effects)),
        revisions=[
            m.Revision(period.start, period.end, period.end, {first: (1500.0, 1250.0)}, f"Late: {text}.")
        ],
        steering=m.Steering(period.start, period.end, 100, 60, outcomes, changes, 2, events, 3),
        details=[replace(report.details[0], changes=7, limits_set=2, recalls=1), *report.details[1:]],
        origin=replace(report.origin, sources=[text], clusters=[text]),
    )
