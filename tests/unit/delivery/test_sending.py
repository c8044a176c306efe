"""Mail and webhooks against servers on loopback."""

import base64
import email
import email.policy
import hashlib
import hmac
import logging

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairsteer.model.times import DAY, HOUR, MINUTE
from fairsteer.publish.courier import MOST_ATTEMPTS, hand_over
from fairsteer.publish.mail import compose, send_mail
from fairsteer.publish.messages import chat_text
from fairsteer.publish.webhook import send_post
from fairsteer.publish.wire import Undelivered
from fairsteer.settings.reports import PASSWORD_VARIABLE, Mail, Reports, Webhook
from fairsteer.store.outbox import Delivery, Status
from fairsteer.store.reports import report_standing
from support.office import CLOSE, relay
from support.receivers import (
    HOST,
    SECRET_PATH,
    certificate,
    closed_port,
    mail_server,
    slow_server,
    webhook_server,
)
from support.stage import START

LETTER = Delivery("id-1", "mail", "ada@example.org", "", {"subject": "Shares", "text": "Größe\n.\nend"}, 0)
NOTICE = Delivery("id-2", "webhook", "chat", "", {"text": "hello"}, 0)


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    return certificate(tmp_path_factory.mktemp("tls"))


def mailing(port, files=None, timeout=None, **more):
    mail = Mail.model_validate(relay(port, to=LETTER.target) | more)
    return send_mail(mail.model_copy(update={"timeout": timeout or 30}), LETTER, files or {}, START)


def posting(url, timeout=None, **more):
    send_post(Webhook(url=url, **more).model_copy(update={"timeout": timeout or 30}), NOTICE, START)


def failure(send, *args, **options):
    with pytest.raises(Undelivered) as caught:
        send(*args, **options)
    assert "s3cr3t" not in str(caught.value)
    return caught.value


@pytest.mark.parametrize("password", ["s3cr3t word", "s3cr3t-größe"])
def test_starttls_comes_before_the_login(tls, tmp_path, monkeypatch, password):
    (tmp_path / "password").write_bytes(f"\ufeff{password}\r\n".encode())
    secure = {"security": "starttls", "ca_file": tls[0], "user": "fs"}
    with mail_server(tls_context=tls[1], require_starttls=True, auth_required=True) as box:
        box.password = password
        mailing(box.port, **secure, password_file=tmp_path / "password")
        assert box.logins == [("fs", True)]
        monkeypatch.setenv(PASSWORD_VARIABLE, password)
        mailing(box.port, **secure)
        box.password = "another"
        refused = failure(mailing, box.port, **secure)
    assert refused.permanent and str(refused).endswith("refused the login: 535")
    assert [mail.get_content().splitlines() for _, mail in box.mails] == [["Größe", ".", "end"]] * 2


def test_nothing_is_sent_to_a_server_that_cannot_prove_its_name(tls, tmp_path, box):
    with mail_server(tls=tls[1]) as secure, webhook_server(tls[1]) as hook:
        assert "certificate is not trusted" in str(failure(mailing, secure.port, security="tls"))
        assert "certificate is not trusted" in str(failure(posting, hook.url))
        assert (secure.mails, hook.posts) == ([], [])
        mailing(secure.port, security="tls", ca_file=tls[0])
        posting(hook.url, ca_file=tls[0])
        assert (len(secure.mails), len(hook.posts)) == (1, 1)
    trusted, context = certificate(tmp_path, "DNS:other.example")
    with mail_server(tls_context=context) as other:
        assert "mismatch" in str(failure(mailing, other.port, security="starttls", ca_file=trusted))
    assert "does not offer STARTTLS" in str(failure(mailing, box.port, security="starttls"))
    assert "TLS failed" in str(failure(mailing, box.port, security="tls"))
    assert box.mails == other.mails == []


def test_files_that_are_too_large_are_left_out():
    with mail_server(data_size_limit=5000) as box:
        remark = mailing(box.port, {"r.pdf": ("application/pdf", bytes(9000))})
    ((_, mail),) = box.mails
    assert "too large" in remark and "too large" in mail.get_content()


@pytest.mark.parametrize("drip", [False, True], ids=["hangs", "drips"])
def test_a_slow_server_is_given_up_on(drip):
    with slow_server(*([b"220-hello\r\n"] * 2 if drip else [])) as (port, _):
        by_mail = failure(mailing, port, timeout=0.2)
    with slow_server(*([b"HTTP/1.1 200 OK\r\nx: ", b"y"] if drip else [])) as (port, _):
        by_post = failure(posting, f"http://{HOST}:{port}{SECRET_PATH}", timeout=0.2)
    assert all("no whole answer" in str(each) and not each.permanent for each in (by_mail, by_post))


def test_a_server_that_is_down_or_speaks_another_protocol_is_tried_again():
    with closed_port() as down, slow_server(f"what is {SECRET_PATH}?\r\n\r\n".encode()) as (other, _):
        for port, why in ((down, "Connection refused"), (other, "another protocol")):
            for each in (failure(mailing, port), failure(posting, f"http://{HOST}:{port}{SECRET_PATH}")):
                assert why in str(each) and not each.permanent


def test_each_status_is_judged_and_no_redirect_is_followed(hook, caplog):
    caplog.set_level(logging.INFO)
    statuses = {307: True, 400: True, 404: True, 408: False, 429: False, 500: False, 503: False}
    hook.answers = [(status, {"location": f"{hook.url}/elsewhere"}) for status in statuses]
    assert {status: failure(posting, hook.url).permanent for status in statuses} == statuses
    assert [post.path for post in hook.posts] == [SECRET_PATH] * len(statuses)
    assert "s3cr3t" not in caplog.text
    waits = {"120": 120, "Mon, 05 Jan 2026 00:10:00 GMT": 600, "soon": 0, "²": 0}
    hook.answers = [(429, {"retry-after": text}) for text in waits]
    assert {text: failure(posting, hook.url).wait for text in waits} == waits


@pytest.mark.parametrize("written", ["the key", "whsec_" + base64.b64encode(b"the key").decode()])
def test_a_post_is_signed(hook, tmp_path, written):
    (tmp_path / "key").write_text(f"{written}\n")
    posting(hook.url, secret_file=tmp_path / "key")
    (post,) = hook.posts
    signed = f"{post.headers['webhook-id']}.{post.headers['webhook-timestamp']}.".encode() + post.body
    expected = base64.b64encode(hmac.new(b"the key", signed, hashlib.sha256).digest()).decode()
    assert (post.headers["webhook-signature"], post.json["id"]) == (
        f"v1,{expected}",
        post.headers["webhook-id"],
    )


def test_a_file_with_no_usable_address_is_never_quoted(tmp_path):
    reports = Reports(webhooks={"chat": {"url_file": tmp_path / "url"}})
    assert "Could not read" in str(failure(hand_over, reports, NOTICE, {}, START))
    for content in ("s3cr3t", "https://[s3cr3t", "s3cr3t\ns3cr3t", ""):
        (tmp_path / "url").write_text(content)
        assert not failure(hand_over, reports, NOTICE, {}, START).permanent


PIECES = [
    "\r\n",
    "\n",
    "\u2028",
    "Bcc: x@example.org",
    "=?utf-8?q?=0D=0ABcc:_x?=",
    "材料",
    " ",
    "a" * 90,
    "`",
    "``",
]
PIECES += ["<!channel>", "@here", "[a](https://example.org)", "<script>", "=cmd|", "\udc80", "=", "?"]
hostile = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)


@settings(max_examples=40)
@given(hostile)
def test_a_name_adds_no_header_and_no_markup(name):
    mail = Mail.model_validate(relay(25, to=LETTER.target))
    raw = compose(mail, LETTER._replace(message={"subject": f"S {name}", "text": "t"}), {}, START)
    plain = email.message_from_bytes(compose(mail, LETTER, {}, START))
    parsed = email.message_from_bytes(raw, policy=email.policy.default)
    assert (parsed.keys(), parsed.get_content().strip()) == (plain.keys(), "t")
    assert raw.isascii() and "\n" not in parsed["subject"]
    before, inside, after = chat_text([name] * 30).split("```")
    assert before == after == "" and len(inside) < 4000
    assert not [active for active in ("<", "`", "@here", "://") if active in inside]


def test_each_recipient_has_its_own_fate(office, box):
    box.refusals = {"full@example.org": "452 Mailbox full", "gone@example.org": "550 No such user"}
    office.configure(
        mail=relay(box.port, to="full@example.org, gone@example.org; ok@example.org, OK@example.org")
    )
    office.round(CLOSE)
    assert list(office.statuses().values()) == ["sent", "pending", "failed"]
    assert report_standing(office.database)[1:3] == (1, 1)
    box.refusals, box.after_data = {}, ["451 Try later"]
    assert office.round(CLOSE + MINUTE - 1) == []
    assert office.round(CLOSE + MINUTE)[0].detail.endswith("refused the mail: 451 Try later")
    office.round(CLOSE + 3 * MINUTE)
    assert [to for (to,), _ in box.mails] == ["OK@example.org", "full@example.org"]
    office.round(at_once=True)
    assert len(box.mails) == 3 and set(office.statuses().values()) == {"sent"}


def test_pauses_grow_until_it_gives_up(office, hook, tmp_path):
    office.configure(webhooks={"chat": hook.url})
    hook.answers = [(429, {"retry-after": "600"})] + [(500, {})] * 50
    (tried,), pauses = office.round(CLOSE)[-1:], []
    while tried.status is Status.PENDING:
        pauses.append((tried.next_at - office.now) // MINUTE)
        (tried,) = office.round(tried.next_at)
    assert pauses == [10, 2, 4, 8, 16, 32, 64, 128, 256, *[360] * 10]
    assert (tried.status, len(hook.posts)) == (Status.FAILED, MOST_ATTEMPTS)
    assert len({post.body for post in hook.posts}) == 1
    assert not [file for file in tmp_path.glob("s.db*") if b"s3cr3t" in file.read_bytes()]


def test_a_server_that_is_down_is_called_once_a_round_and_gets_only_the_newest(office, box):
    to = [f"{name}@example.org" for name in "abc"]
    with slow_server(b"421 Busy\r\n") as (port, calls):
        office.configure(schedule="daily", mail=relay(port, to=to))
        office.round(START + DAY + 7 * HOUR)
        office.round(START + 2 * DAY + 7 * HOUR)
        assert len(calls) == 2
    office.configure(mail=relay(box.port, to=to[:2]))
    office.round(office.now + HOUR)
    assert [mail["subject"][-22:] for _, mail in box.mails] == ["(as of 7 January 2026)"] * 2
    assert [d.status for d in office.outbox.deliveries()] == ["dropped"] * 3 + ["sent", "sent", "dropped"]


def test_a_folder_that_cannot_be_made_is_tried_again(office, tmp_path):
    (tmp_path / "out").touch()
    office.configure(folder="out/reports")
    assert "cannot be made" in office.round(CLOSE)[-1].detail
    (tmp_path / "out").unlink()
    office.round(CLOSE + MINUTE)
    assert (tmp_path / "out/reports/c-2026-01-05-final.csv").read_bytes() == office.reports.files(1)["csv"]
