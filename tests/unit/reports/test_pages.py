import re
import shlex
from dataclasses import replace
from datetime import datetime
from xml.etree import ElementTree

import pytest
import yaml
from typer.testing import CliRunner

from fairsteer.cli.main import app
from fairsteer.model.actions import Action
from fairsteer.model.cycles import Outcome
from fairsteer.publish.making import Request, make_report
from fairsteer.reports.model import Event, Report, Steering
from fairsteer.reports.pages import cells
from fairsteer.reports.pages.compose import compose
from fairsteer.reports.pages.html import report_html
from fairsteer.reports.pages.safety import cleaner
from fairsteer.reports.privacy import narrowed
from fairsteer.service.sources import Sources
from fairsteer.store.backup import RESTORE
from support.pages import Page, with_everything
from support.samples import FOREIGN, HOSTILE, many, sample_report, write_centre

ARABIC = FOREIGN[4]


@pytest.fixture(scope="module")
def six(tmp_path_factory):
    return sample_report(tmp_path_factory.mktemp("six"))


@pytest.fixture(scope="module")
def sixty(tmp_path_factory):
    return sample_report(tmp_path_factory.mktemp("sixty"), many(60, FOREIGN), days=20)


def read(report):
    return Page(report_html(report))


def numbers(row):
    return [float(cell.replace(cells.MINUS, "-").replace(",", "").removesuffix("%")) for cell in row]


def day(text):
    return datetime.fromisoformat(text)


def test_every_action_and_outcome_has_words(six):
    """mypy sees to it that what is journalled is an `Action`. A restore writes its own row."""
    at, names = six.periods[0].start, {*Action, *Outcome, RESTORE, "policy"}
    events = [Event(at, "", action, "", "") for action in (*Action, RESTORE, "policy")]
    steering = Steering(at, at, 7, 7, dict.fromkeys(Outcome, 1), {}, 0, events, 0)
    rows = read(replace(six, steering=steering)).rows["steering"]
    assert len(rows) >= len(events) + len(Outcome)
    assert names & {cell for row in rows for cell in row} == set()


def test_the_first_page_has_the_models_figures(six):
    page = read(six)
    assert all(sentence in page.text["summary"] for sentence in six.verdict)
    for d, heading in zip(six.summary.domains, six.outlook.domains, strict=True):
        shares, gaps, outlook = page.rows_of("summary", d.name)
        expected = [d.target_share, d.attainable_share, d.delivered_share]
        assert numbers(shares) == pytest.approx([100 * share for share in expected], abs=0.051)
        target, unasked, demand, unserved, scheduling, delivered = numbers(gaps)
        hours = [d.target_hours, d.demand_gap_hours, d.scheduling_gap_hours, d.delivered_hours]
        assert [target, unasked, unserved, delivered] == pytest.approx(hours, abs=0.51)
        assert [demand, scheduling] == pytest.approx([100 * d.demand_gap, 100 * d.scheduling_gap], abs=0.051)
        expected = [heading.target_share, heading.delivered_share, heading.heading_share]
        assert numbers(outlook[:3]) == pytest.approx([100 * share for share in expected], abs=0.051)
        assert outlook[3].startswith("No") == (not heading.reachable)


def test_the_other_sections_have_the_models_figures(six):
    page = read(six)
    for number, detail in enumerate(six.details, 1):
        (loans,), (waits,) = (page.rows_of(section, detail.name) for section in ("loans", "waits"))
        expected = [detail.lent_hours, detail.borrowed_hours, detail.cap_hits]
        assert numbers(loans[:3]) == pytest.approx(expected, abs=0.51)
        assert waits[:2] == [cells.duration(detail.waits.median), cells.duration(detail.waits.p95)]
        assert numbers(waits[3:]) == [detail.waits.jobs, detail.waits.withdrawn]
        gaps = [
            d.delivered_share - d.target_share
            for p in six.periods
            for d in p.domains
            if d.name == detail.name
        ]
        (row,) = page.rows_of("periods", detail.name)
        assert numbers(row) == pytest.approx([100 * gap for gap in gaps], abs=0.051)
        assert all(sentence in page.text[f"domain-{number}"] for sentence in detail.verdict)
        for use in [*detail.accounts, *detail.users]:
            (row,) = page.rows_of(f"domain-{number}", use.name)
            assert numbers(row) == pytest.approx([use.hours, 100 * use.share], abs=0.51)


def test_a_domains_gaps_are_named_by_their_signs(six):
    page = read(six)
    assert six.summary.domains[0].demand_gap < 0 < six.summary.domains[2].demand_gap
    assert page.rows_of("domain-1", "Did not ask") and not page.rows_of("domain-1", "Had room for more")
    assert page.rows_of("domain-3", "Had room for more") and not page.rows_of("domain-3", "Did not ask")


def test_of_sixty_domains_the_first_page_has_the_largest_gaps_and_the_sum_of_the_rest(sixty):
    page, domains = read(sixty), sixty.summary.domains
    shown = [d for d in domains if page.rows_of("summary", cleaner()(d.name))]
    rest = [d for d in domains if d not in shown]
    sizes = [[abs(d.demand_gap) + abs(d.scheduling_gap) for d in some] for some in (shown, rest)]
    assert 3 <= len(shown) <= 8 and min(sizes[0]) >= max(sizes[1])
    _, gaps = page.rows_of("summary", f"The other {len(rest)} together")
    assert numbers(gaps)[-1] == pytest.approx(sum(d.delivered_hours for d in rest), abs=0.51)
    assert all(len(page.rows_of("domains", cleaner()(d.name))) == 3 for d in domains)


def test_accounts_and_users_beyond_the_heaviest_are_summed(six):
    detail, whole = six.details[0], six.summary.domains[0].delivered_hours
    uses = [replace(detail.accounts[0], name=f"a{n}", hours=whole / 40, share=1 / 40) for n in range(40)]
    detail = replace(detail, accounts=uses, users=uses[:20], other_users=20, other_users_hours=whole / 2)
    page = read(replace(six, details=[detail, *six.details[1:]]))
    for kind in ("accounts", "users"):
        (row,) = page.rows_of("domain-1", f"35 other {kind}")
        assert numbers(row) == pytest.approx([whole * 35 / 40, 87.5], abs=0.51)


def test_suggestions_revisions_and_steering_are_told(six):
    report = with_everything(six)
    page = read(report)
    assert "1 suggestion, a proposed policy and 1 note for the staff" in page.text["summary"]
    assert "Revised: the figures for 5 to 18 January 2026" in page.text["summary"]
    assert "1 warning" in page.text["summary"] and "never ended" in page.text["quality"]
    ours, _, theirs = page.text["decide"].partition("For the centre's staff")
    assert "Ask materials why." in ours and "Add it." in theirs
    assert all(part in ours for part in ("4.3 points", "1.2 points", report.proposal.diff))
    assert "Ask materials why." in page.text["domain-1"] and "Ask materials" not in page.text["domain-2"]
    assert page.rows_of("revisions", "materials") == [["1,500", "1,250", f"{cells.MINUS}250"]]
    assert "steer in 60 of them" in page.text["steering"] and "1,205 changes" in page.text["steering"]
    assert page.rows_of("steering", "a_new_lever") == [["5"]]
    assert "7 changes for it, with 2 limits set and 1 job sent back" in page.text["domain-1"]


@pytest.mark.parametrize(
    ("steering", "said"),
    [
        (None, "made from accounting files"),
        (Steering(None, None, 0, 0, {}, {}, 0, [], 0), "did not run"),
        (Steering("2026-01-05T00:00:00Z", "2026-01-06T09:00:00Z", 9, 0, {}, {}, 0, [], 0), "only watching"),
    ],
)
def test_it_says_when_fairsteer_did_not_steer(six, steering, said):
    assert said in read(replace(six, steering=steering)).text["steering"]


def test_hostile_names_stay_text_and_nothing_is_fetched(tmp_path):
    text = "</style></pre></title><script src=//example.org/x>\x1b[2J\u202e"
    html = report_html(with_everything(sample_report(tmp_path, HOSTILE, jobs=400), text))
    page = Page(html)
    assert not {tag for tag, _ in page.tags} & {"script", "img", "link", "iframe", "object", "image", "use"}
    attributes = [pair for _, found in page.tags for pair in found.items()]
    assert not [key for key, _ in attributes if key.startswith("on") or key in ("src", "style")]
    ids = [value for key, value in attributes if key == "id"]
    assert len(ids) == len(set(ids))
    assert {value for key, value in attributes if key == "href"} <= {f"#{name}" for name in ids}
    assert not re.search(r"url\(|@import|\x1b|\u202e", html)
    assert any(value.startswith("default-src 'none'") for key, value in attributes if key == "content")
    assert all(len(page.rows_of("summary", name)) == 3 for name in HOSTILE)


def test_drawings_are_whole_documents_without_users_text(six):
    drawings = re.findall("<svg.*?</svg>", report_html(six))
    assert len(drawings) > 50
    for drawing in drawings:
        assert all(
            not {"id", "class", "style"} & {*shape.attrib} for shape in ElementTree.XML(drawing).iter()
        )
        assert not re.search("|".join(["nan", "inf", *(detail.name for detail in six.details)]), drawing)


def test_names_that_run_from_right_to_left_are_isolated(sixty):
    clean = cleaner([f"{ARABIC} (2)"])
    assert (
        clean(f"{ARABIC} (2), {ARABIC}, 5 more") == f"\u2068{ARABIC} (2)\u2069, \u2068{ARABIC}\u2069, 5 more"
    )
    text = "".join(read(sixty).text.values())
    assert text.count(ARABIC) == text.count(f"\u2068{ARABIC}\u2069") > 5


def test_a_domains_own_report_names_no_other(six):
    page = read(narrowed(with_everything(six, "the centre"), "fusion"))
    assert [*page.rows] == ["domain-1", "classes", "glossary", "about"]
    text = "".join(page.text.values())
    assert "fusion got" in text and not any(d.name in text for d in six.details if d.name != "fusion")


def test_nested_domains_are_summed_under_their_parent(tmp_path):
    trace, policy = write_centre(tmp_path, jobs=400)
    document = yaml.safe_load(policy.read_text())
    inner = {name: document["domains"].pop(name) for name in ("fusion", "climate")}
    inner["fusion"]["floor"] = "80%"
    document["domains"]["physics"] = {"share": 60, "domains": inner}
    policy.write_text(yaml.safe_dump(document))
    report = make_report(Sources([trace], policy_file=policy), Request(replay=False))
    for page, section in ((read(report), "domains"), (read(narrowed(report, "physics")), "summary")):
        parent, *children = (numbers(page.rows_of(section, name)[0]) for name in ("physics", *inner))
        assert parent == pytest.approx([*map(sum, zip(*children, strict=True))], abs=0.11)
    (made,) = [target for target in report.periods[-1].targets if target.name == "physics/fusion"]
    (row,) = read(report).rows_of("targets", made.name)
    assert [row[1], row[2], row[-1]] == [*map(cells.percent, (made.base, made.floor, made.share))]


def test_every_section_says_something_of_an_empty_period(tmp_path):
    page = read(
        sample_report(tmp_path, request=Request(day("2026-01-19"), day("2026-02-02")), empty=1, jobs=300)
    )
    assert page.rows_of("summary", "materials") == [["40.8%", cells.NOTHING, cells.NOTHING]]
    for section in ("decide", "over-time", "loans"):
        assert "Nothing was delivered" in page.text[section]
    assert "No job ran" in page.text["utilisation"] and "None of its accounts" in page.text["domain-1"]
    assert page.rows_of("periods", "5 Jan 2026 (earlier)")
    assert not re.search(r"\b(None\b(?! of)|nan)", "".join(page.text.values()))


def test_a_range_without_periods_says_what_the_records_cover(tmp_path):
    report = sample_report(tmp_path, request=Request(day("2027-01-19")), jobs=100)
    assert re.search("The records cover . January 2026", read(report).text["summary"])
    assert "Nothing is known of fusion" in read(narrowed(report, "fusion")).text["summary"]
    assert "No jobs have been recorded" in read(Report("", "gpu", "UTC", None, [], [])).text["summary"]


def test_the_command_on_the_page_makes_the_same_page(six, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = shlex.split(compose(six).sections[-1].blocks[-1].text)
    result = CliRunner().invoke(app, command[1:])
    assert result.exit_code == 0, result.output
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == report_html(six)


def test_durations_and_signs_read_plainly():
    assert [*map(cells.duration, (0, 59.7, 90, 3599, 5400, 200_000))] == [
        "0 s",
        "1 min",
        "2 min",
        "1 h",
        "1.5 h",
        "2.3 days",
    ]
    assert [*map(cells.signed_hours, (-1e-6, 1234.4, -12.34))] == ["0", "+1,234", f"{cells.MINUS}12.3"]


def test_the_same_advice_is_given_once(six):
    first = with_everything(six).suggestions[0]
    suggestions = [first, replace(first, finding="So did fusion."), replace(first, advice="Wait.")]
    text = read(replace(six, suggestions=suggestions, proposal=None)).text["decide"]
    assert text.count(first.advice) == 1
    assert f"2. So did fusion.\nFor each of 1 and 2: {first.advice}\n3. " in text
