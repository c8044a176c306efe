"""Which reports are made and kept, and how a change to a kept period is told."""

import json

import pytest

from fairsteer.errors import FairsteerError
from fairsteer.model.times import DAY, HOUR, MINUTE
from fairsteer.publish import drafting
from fairsteer.publish.publisher import Busy, Trouble
from fairsteer.store.reports import report_standing
from support import cli
from support.office import CLOSE, WEEK, Office, relay
from support.stage import START, decision


def names(office):
    return [kept.name for kept in office.reports.kept()]


def test_a_close_is_reported_once_after_settling_to_every_place(office, box, hook, tmp_path):
    mail = relay(box.port, to="staff@example.org", leads={"AI": "lead@example.org"})
    office.configure(folder="out/new", formats="csv, json", mail=mail, webhooks={"chat": hook.url})
    assert office.round(CLOSE - 1) == []
    office.round(CLOSE)
    assert office.round(CLOSE + HOUR) == []

    (whole,), (page,), (post,) = box.to("staff@example.org"), box.to("lead@example.org"), hook.posts
    files = {part.get_filename(): part.get_payload(decode=True) for part in whole.iter_attachments()}
    assert files == {file.name: file.read_bytes() for file in (tmp_path / "out/new").iterdir()}
    report = json.loads(files["c-2026-01-05-final.json"])
    assert [d["delivered_hours"] for d in report["periods"][0]["domains"]] == [60, 30, 10]
    assert report["periods"][0]["complete"]
    assert whole["subject"].endswith("5 to 11 January 2026 (final)")
    assert " ".join(report["verdict"]) in " ".join(whole.get_body().get_content().split())
    assert (post.json["event"], post.json["verdict"]) == ("report.closed", report["verdict"])
    assert post.json["period"]["domains"] == report["periods"][0]["domains"]
    sent_to_lead = "".join(str(part.get_content()) for part in page.walk() if not part.is_multipart())
    assert "ada-ai" in sent_to_lead
    assert "ada-mat" not in sent_to_lead and '"mat"' not in sent_to_lead
    remade = cli.data(*report["origin"]["command"].split()[1:])
    assert remade["periods"] == report["periods"]


def test_without_a_place_to_send_to_it_is_only_kept(office, tmp_path):
    office.configure(hide_users=True)
    office.round(CLOSE)
    assert names(office) == ["c-2026-01-05-final"]
    assert office.outbox.deliveries() == []
    assert not list(tmp_path.rglob("*final*"))
    assert sorted(files := office.reports.files(1)) == ["csv", "json", "text"]
    assert b"ada-" not in b"".join(files.values())


def test_it_waits_for_the_cluster_that_is_behind(tmp_path):
    office = Office(tmp_path, clusters=("c", "d"))
    office.move(CLOSE + DAY, read=["c"])
    assert office.round() == [
        Trouble("a report is due, and waits until cluster d's accounting has been read")
    ]
    office.round(CLOSE + DAY)
    assert names(office) == ["c+d-2026-01-05-final"]


def test_a_first_start_on_years_of_history_sends_nothing(tmp_path, hook):
    office = Office(tmp_path, now=START + 150 * WEEK + 2 * DAY)
    office.configure(schedule="daily", webhooks={"chat": hook.url})
    assert office.round(office.now + HOUR) == []


def test_after_an_outage_all_are_kept_and_only_the_newest_is_sent(office, hook, tmp_path):
    office.configure(schedule="daily", folder="out", webhooks={"chat": hook.url})
    back = START + 3 * WEEK + 3 * DAY
    for reached in (CLOSE + DAY, CLOSE + WEEK + DAY, back):  # Polling catches up window by window.
        office.move(reached)
        office.now = back
        office.round()
    assert [(post.json["event"], post.json["period"]["start"][:10]) for post in hook.posts] == [
        ("report.closed", "2026-01-19"),
        ("report.scheduled", "2026-01-26"),
    ]
    assert len(list(tmp_path.glob("out/*-final.csv"))) == 3


def test_the_schedule_follows_the_policys_clock_and_few_reports_stay(tmp_path, box):
    office = Office(tmp_path, policy=decision(timezone="Asia/Tokyo"), now=START + 4 * DAY)
    mail = relay(box.port, to="staff@example.org", to_at_close="chair@example.org")
    office.configure(schedule="daily at 10:00", keep_scheduled=2, mail=mail)
    for day in range(4, 8):
        office.round(START + day * DAY + HOUR - 1)
        office.round(START + day * DAY + HOUR)
    # On Monday the closed week's report stands in for one on the first hours of the next.
    assert names(office) == [
        "c-2026-01-05-as-of-2026-01-10T1000",
        "c-2026-01-05-as-of-2026-01-11T1000",
        "c-2026-01-05-final",
    ]
    assert (len(box.to("staff@example.org")), len(box.to("chair@example.org"))) == (4, 1)


def test_a_late_record_is_told_once_and_the_first_edition_stays(office, box):
    office.round(CLOSE)
    first = office.reports.files(1)
    office.ran("mat", 8, START + DAY)
    leads = {"mat": "mat@example.org", "bio": "bio@example.org"}
    office.configure(mail=relay(box.port, to="staff@example.org", leads=leads))
    by_hand = cli.data("report", "--config", office.file, "--from", "2026-01-12", "--hide-users")
    assert [revision["hours"] for revision in by_hand["revisions"]] == [{"mat": [30, 38]}]
    assert by_hand["verdict"][-1] == (
        "Late or corrected records have changed the GPU-hours of 5 to 11 January 2026 since that period's "
        "report was kept on 12 January 2026: mat has 8.0 more."
    )
    office.round(CLOSE + WEEK)
    office.round(CLOSE + 2 * WEEK)
    told = {
        to: ["Late or" in mail.get_body().get_content() for mail in box.to(f"{to}@example.org")]
        for to in ("staff", "mat", "bio")
    }
    assert told == {"staff": [True, False], "mat": [True, False], "bio": [False, False]}
    assert names(office)[:2] == ["c-2026-01-05-final", "c-2026-01-05-final-edition-2"]
    assert (office.reports.files(1), office.reports.get(2).hours["mat"]) == (first, 38)


def test_the_committee_hears_of_a_revision_that_a_scheduled_report_tells(office, box):
    office.configure(schedule="daily", mail=relay(box.port, to_at_close="chair@example.org"))
    office.round(CLOSE)
    office.ran("mat", 8, START + DAY)
    office.round(CLOSE + 2 * DAY)
    office.round(CLOSE + 3 * DAY)
    assert ["Late or" in mail.get_body().get_content() for mail in box.to("chair@example.org")] == [
        False,
        True,
    ]


def test_a_leads_file_is_named_in_the_domains_own_script(tmp_path, box):
    name = "भौतिक विज्ञान <&> lab"
    office = Office(tmp_path, policy=decision({name: {"share": 1, "accounts": ["ai"]}}))
    office.configure(mail=relay(box.port, leads={name: "lead@example.org"}))
    office.round(CLOSE)
    (mail,) = box.to("lead@example.org")
    assert name in mail["subject"]
    assert [part.get_filename() for part in mail.iter_attachments()] == [
        "c-2026-01-05-final-भौतिक-विज्ञान-lab.csv"
    ]


def test_only_like_is_compared_with_like(tmp_path):
    office = Office(tmp_path, clusters=("c", "d"))
    office.round(CLOSE)

    def revised(*options):
        return [r["hours"] for r in cli.data("report", "--config", office.file, *options)["revisions"]]

    office.ran("ai", 1, START + DAY, seconds=10)
    assert revised() == []
    office.ran("stranger", 5, START + DAY)
    assert revised() == [{"unassigned": [0, 5]}]
    (tmp_path / "other.yaml").write_text("period: week\ndomains: {all: {share: 1, accounts: ['*']}}")
    unlike = {
        "--cluster": "c",
        "--resource": "cpu",
        "--as-of": "2026-01-08",
        "--policy": tmp_path / "other.yaml",
    }
    assert [revised(*option) for option in unlike.items()] == [[]] * 4


def test_a_report_that_cannot_be_made_is_put_off_and_not_lost(office):
    def broken(*_):
        raise FairsteerError("no memory")

    office.maker = broken
    (trouble,) = office.round(CLOSE)
    assert trouble.failure and trouble.message.endswith("is put off for 1m: no memory")
    office.maker = drafting.draft
    assert office.round(CLOSE + MINUTE - 1) == []
    assert office.round(CLOSE + MINUTE) == office.reports.kept() != []


def test_a_format_that_fails_and_a_lead_without_a_domain_hold_nothing_back(office, box, monkeypatch):
    real = drafting.render
    monkeypatch.setattr(
        drafting, "render", lambda report, format: 1 / 0 if format == "pdf" else real(report, format)
    )
    office.configure(
        formats="pdf csv", mail=relay(box.port, to="a@example.org", leads={"gone": "b@example.org"})
    )
    said = [news.message for news in office.round(CLOSE) if isinstance(news, Trouble)]
    assert "the pdf file could not be made" in said[0] and "'gone' under `leads`" in said[1]
    ((_, mail),) = box.mails
    assert [part.get_filename() for part in mail.iter_attachments()] == ["c-2026-01-05-final.csv"]


@pytest.mark.parametrize("kind", ["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def test_two_daemons_and_a_restart_send_each_report_once(kind, request, tmp_path, hook):
    office = Office(tmp_path, request.getfixturevalue("postgres_url") if kind == "postgres" else None)
    settings = {"schedule": "weekly on tuesday", "keep_scheduled": 1, "webhooks": {"chat": hook.url}}
    office.configure(**settings)
    hook.answers = [(503, {})] * 2
    office.move(CLOSE)
    first = office.publisher.round()
    next(first)
    office.configure(**settings)
    with pytest.raises(Busy):
        office.round()
    (tried, *_) = list(first)[-1:]
    assert report_standing(office.database)[1:] == (1, 0, CLOSE)
    assert office.outbox.change(tried._replace(attempts=0), attempts=1) is None
    office.round(CLOSE + MINUTE)
    office.configure(**settings)
    office.round(CLOSE + HOUR)
    office.round(CLOSE + 2 * HOUR)
    assert [post.json["id"] for post in hook.posts] == [tried.id] * 3
    office.ran("ai", 1, START)
    office.round(CLOSE + 2 * DAY)
    office.round(CLOSE + WEEK + 2 * DAY)
    assert [(k.kind, k.edition) for k in office.reports.kept()] == [
        ("closed", 1),
        ("closed", 2),
        ("closed", 1),
        ("scheduled", 1),
    ]
    assert report_standing(office.database) == (office.reports.kept()[-1], 0, 0, None)
    office.database.close()
