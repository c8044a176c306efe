"""The `reports` section, and its schedule."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from apscheduler.triggers.cron import CronTrigger
from hypothesis import given, settings
from hypothesis import strategies as st

from fairsteer.errors import InputError
from fairsteer.model.findings import Level
from fairsteer.model.times import DAY, iso
from fairsteer.service.reporting_checks import check_reporting
from fairsteer.settings.config import load_config
from fairsteer.settings.reports import PASSWORD_VARIABLE
from fairsteer.settings.schedule import parse_schedule
from support.stage import START, decision

MAIL = "mail: {host: smtp.example.org, from: fs@example.org, "


def coming(text, count=2, moment=START, zone=UTC):
    schedule = parse_schedule(text)
    return [iso(moment := schedule.after(moment, zone), zone)[5:16] for _ in range(count)]


def read(tmp_path, section):
    (tmp_path / "f.yaml").write_text(f"clusters: {{c: {{}}}}\nreports:\n  {section}\n")
    return load_config(tmp_path / "f.yaml").reports


def test_schedules_as_people_write_them():
    expected = {
        "Daily": ["01-05T07:00", "01-06T07:00"],
        "every day at 6.30pm": ["01-05T18:30", "01-06T18:30"],
        "daily 12am": ["01-06T00:00", "01-07T00:00"],
        "weekly": ["01-05T07:00", "01-12T07:00"],
        "weekly on Friday at 16:00": ["01-09T16:00", "01-16T16:00"],
        "Tuesdays and thurs 09:15": ["01-06T09:15", "01-08T09:15"],
        "monthly": ["02-01T07:00", "03-01T07:00"],
        "monthly on the 15th at 8": ["01-15T08:00", "02-15T08:00"],
        "0 7 * * 0": ["01-11T07:00", "01-18T07:00"],
        "0 7 * * 7": ["01-11T07:00", "01-18T07:00"],
        "0 7 * * sat-sun": ["01-10T07:00", "01-11T07:00"],
        "0 7 13 * 5": ["01-09T07:00", "01-13T07:00"],
        "0 0 29 feb *": ["02-29T00:00", "02-29T00:00"],
        "@monthly": ["02-01T00:00", "03-01T00:00"],
    }
    assert {text: coming(text) for text in expected} == expected
    assert coming("weekdays", moment=START + 4 * DAY) == ["01-09T07:00", "01-12T07:00"]
    assert parse_schedule("Never") is None


def test_a_change_of_the_clocks_neither_skips_nor_repeats_a_report():
    zone = ZoneInfo("Europe/Berlin")
    spring, autumn = (int(datetime(2026, *day, tzinfo=zone).timestamp()) for day in ((3, 29), (10, 25)))
    assert coming("daily at 02:30", 2, spring, zone) == ["03-29T03:30", "03-30T02:30"]
    assert coming("daily at 02:30", 2, autumn, zone) == ["10-25T02:30", "10-26T02:30"]


@settings(max_examples=50)
@given(
    st.sampled_from(["0", "*/20", "5,50", "10-30/10"]),
    st.sampled_from(["7", "*", "*/5", "20-23"]),
    st.sampled_from(["1", "31", "10-12", "*/10"]) | st.integers(0, 7),
    st.sampled_from(["*", "1-12/3", "jul"]),
    st.integers(START, START + 800 * DAY),
)
def test_cron_lines_agree_with_apscheduler_given_weekdays_by_name(minute, hour, day, month, moment):
    weekday = isinstance(day, int)
    name = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"][day % 7] if weekday else ""
    line = f"{minute} {hour} * {month} {{}}" if weekday else f"{minute} {hour} {day} {month} *"
    trigger = CronTrigger.from_crontab(line.format(name), UTC)
    expected = trigger.get_next_fire_time(None, datetime.fromtimestamp(moment + 1, UTC))
    assert parse_schedule(line.format(day)).after(moment, UTC) == expected.timestamp()


@pytest.mark.parametrize(
    ("section", "said"),
    [
        ("schedule: fortnightly", "write daily, weekdays"),
        ("schedule: every 2 weeks", "write daily, weekdays"),
        ("schedule: daily at 25:00", "from 00:00 to 23:59"),
        ("schedule: monthly on the 31st", "every month has"),
        ("schedule: 0 0 7 * * 1", "five fields"),
        ("schedule: 0 7 * * 8", "day of the week cannot be '8'"),
        ("schedule: 0 7 30 2 *", "no month"),
        ("formats: [docx]", "'docx'"),
        (MAIL + "}", "nobody would get"),
        (MAIL + 'to: "a@example.org\\nBcc: b@example.org"}', "write an address"),
        (MAIL + "to: a@example.org b@example.org}", "write an address"),
        (MAIL + "to: a@example.org, user: u, password: s3cr3t}", "password_file"),
        (MAIL + "to: a@example.org, user: u, security: none}", "unencrypted"),
        ("mail: {host: 'smtp.example.org:25', from: a@b, to: a@b}", "`port` has a key"),
        ("webhooks: https://example.org/s3cr3t", "a short name"),
        ("webhooks: {url: 'https://example.org/s3cr3t'}", "a short name"),
        ("webhooks: {'https://example.org/s3cr3t': }", "a short name"),
        ("webhooks: {chat: 'http://example.org/s3cr3t'}", "unencrypted"),
        ("webhooks: {chat: example.org/s3cr3t}", "write one address"),
        ("webhooks: {chat: {url_file: 'https://example.org/s3cr3t'}}", "name of a file"),
        ("webhooks: {chat: {}}", "either `url` or `url_file`"),
    ],
)
def test_a_fault_is_placed_and_no_secret_is_repeated(tmp_path, section, said):
    with pytest.raises(InputError) as caught:
        read(tmp_path, section)
    assert said in str(caught.value) and "line 3" in str(caught.value) and "s3cr3t" not in str(caught.value)


def test_ports_follow_security_and_names_may_hold_commas(tmp_path):
    servers = [
        read(tmp_path, f"{MAIL}to: a@example.org, {more}}}").mail
        for more in ("", "port: 465", "security: SSL", "security: none")
    ]
    assert [(mail.encryption, mail.server[1]) for mail in servers] == [
        ("starttls", 587),
        ("tls", 465),
        ("tls", 465),
        ("none", 25),
    ]
    mail = read(tmp_path, MAIL + """to: '"Ng, Zoë" <z@example.org>; b@example.org'}""").mail
    assert mail.to == ('"Ng, Zoë" <z@example.org>', "b@example.org")


def test_doctor_names_each_fault_and_says_when_reports_come(tmp_path, monkeypatch):
    monkeypatch.delenv(PASSWORD_VARIABLE, raising=False)

    def findings(section):
        return [(f.level, f.message) for f in check_reporting(read(tmp_path, section), decision(), START)]

    faulty = (
        f"folder: f.yaml/out\n  {MAIL}user: u, ca_file: f.yaml, leads: {{ai: a@b, oi: a@b}}}}\n"
        "  webhooks: {chat: {url_file: chat.url}}"
    )
    faults = ["cannot be written", "has no password", "as certificates", "chat.url", "'oi'"]
    for (level, message), fault in zip(findings(faulty), faults, strict=True):
        assert level is Level.BROKEN and fault in message
    (tmp_path / "chat.url").write_text("https://example.org/s3cr3t\n")
    (tmp_path / "chat.url").chmod(0o644)
    (_, outline), (level, _) = findings("schedule: fridays\n  webhooks: {chat: {url_file: chat.url}}")
    assert outline == (
        "reports go to the store, 1 webhook; this period's is due at 2026-01-12 06:00:00, and the schedule's "
        "next time is 2026-01-09 07:00:00 (UTC)"
    )
    assert level is Level.WARNING
    assert findings("") == []
