"""`fairsteer reports`, and reporting within `fairsteer run`."""

import signal
import time
from dataclasses import replace

import pytest

from fairsteer.errors import FairsteerError
from fairsteer.model.times import Span
from fairsteer.publish.agenda import Order
from fairsteer.publish.apart import draft_apart
from fairsteer.service.polling import Interrupted
from support import cli
from support.office import CLOSE, WEEK, Office, relay
from support.receivers import HOST, SECRET_PATH, slow_server
from support.stage import START


def test_list_show_and_send(office, box, tmp_path, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: office.now)
    config = ("--config", office.file)
    assert "no report is kept yet" in cli.refusal("reports", "show", *config)
    box.refusals = {"gone@example.org": "550 No such user"}
    office.configure(mail=relay(box.port, to="gone@example.org", leads={"ai": "lead@example.org"}))
    office.move(CLOSE)
    assert "kept c-2026-01-05-final as report 1" in cli.text("reports", "send", *config, code=1)
    table = cli.text("reports", "list", *config).splitlines()
    assert " ".join(table[1].split()) == "1 5 to 11 January 2026 closed 2026-01-12 06:00 1 failed, 1 sent"
    assert table[-1].startswith("report 1 to gone@example.org: failed") and "550 No such user" in table[-1]
    box.refusals = {}
    assert [d["target"] for d in cli.data("reports", "send", *config)["deliveries"]] == ["gone@example.org"]
    (listed,) = cli.data("reports", "list", "--store", office.url)["reports"]
    assert (listed["formats"], listed["pages"]) == (["csv", "json", "text"], ["ai"])
    assert [d["status"] for d in listed["deliveries"]] == ["sent", "sent"]

    office.ran("ai", 5, START)
    assert cli.data("reports", "show", *config)["periods"][0]["delivered_hours"] == 100
    cli.text("reports", "show", 1, "--domain", "ai", "--output", tmp_path / "page.csv", *config)
    (attached,) = box.to("lead@example.org")[0].iter_attachments()
    assert (tmp_path / "page.csv").read_bytes() == attached.get_payload(decode=True)
    assert "it is there as csv, json, text" in cli.refusal("reports", "show", "--format", "html", *config)
    assert "its pages are: ai" in cli.refusal("reports", "show", "--domain", "mat", *config)
    assert "report 9 is not kept" in cli.refusal("reports", "send", 9, *config)


def test_a_test_message_spares_the_committee_and_the_leads(office, box, hook):
    command = ("reports", "test", "--config", office.file)
    assert "nobody to send to" in cli.refusal(*command)
    mail = relay(
        box.port, to="staff@example.org", to_at_close="chair@example.org", leads={"ai": "l@example.org"}
    )
    office.configure(mail=mail, webhooks={"chat": hook.url})
    hook.answers = [(404, {})]
    assert cli.text(*command, code=1).splitlines() == [
        "staff@example.org: sent",
        "webhook chat: it answered 404 Not Found; check its address",
    ]
    cli.text(*command, "--to", "me@example.org")
    assert ([to for (to,), _ in box.mails], len(hook.posts)) == (["staff@example.org", "me@example.org"], 1)
    assert office.outbox.deliveries() == []


def test_a_reports_process_is_ended_when_it_is_late_or_unwanted(office):
    order, config = Order("closed", Span(START, START + WEEK), True), office.site.config
    with pytest.raises(Interrupted):
        draft_apart(office.site, order, CLOSE, iter([False, True]).__next__)
    hasty = config.model_copy(update={"reports": config.reports.model_copy(update={"timeout": 0.01})})
    with pytest.raises(FairsteerError, match="it took over"):
        draft_apart(replace(office.site, config=hasty), order, CLOSE, lambda: False)


def test_the_daemon_reports_reloads_and_neither_cycles_nor_stopping_wait_for_a_server(tmp_path, hook):
    now = int(time.time())
    office = Office(tmp_path, now=now - WEEK)
    office.move(now)
    (tmp_path / "policy.yaml").write_text("period: week\ndomains: {ai: {share: 1, accounts: [ai]}}")
    without_slurm = {"slurm": {"environment": {"PATH": str(tmp_path)}}}
    with slow_server() as (port, calls):
        stuck = {"url": f"http://{HOST}:{port}{SECRET_PATH}", "timeout": "1h"}
        # Until the reload, the close is still settling.
        office.configure(without_slurm, settle="8d")
        with cli.daemon(office.file) as daemon:
            office.configure(without_slurm, settle="0s", webhooks={"chat": hook.url, "stuck": stuck})
            daemon.send_signal(signal.SIGHUP)
            cli.wait_for(lambda: calls)
            daemon.send_signal(signal.SIGHUP)
            cli.wait_for(lambda: "cycle " in "".join(daemon.log().split("reloaded")[2:]))
    assert [post.json["event"] for post in hook.posts] == ["report.closed"]
    assert "reports: report 1 to webhook chat: sent" in daemon.log() and "s3cr3t" not in daemon.log()
    assert office.statuses() == {"chat": "sent", "stuck": "pending"}
