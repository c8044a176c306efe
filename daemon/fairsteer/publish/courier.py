"""Works through the outbox: one attempt at each delivery that is due."""

import unicodedata
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from fairsteer.errors import InputError
from fairsteer.files import save
from fairsteer.model.times import HOUR, MINUTE
from fairsteer.publish.mail import Attachments, send_mail
from fairsteer.publish.messages import TEST_SUBJECT, TEST_TEXT, chat_text
from fairsteer.publish.site import recipients
from fairsteer.publish.webhook import send_post
from fairsteer.publish.wire import Undelivered
from fairsteer.reports.render import MEDIA_TYPES, ReportFormat, ending_of
from fairsteer.settings.reports import Reports
from fairsteer.store.outbox import Delivery, Outbox, Status
from fairsteer.store.reports import WHOLE, Kept, ReportStore

MOST_ATTEMPTS = 20
LONGEST_PAUSE = 6 * HOUR


def pause_after(attempts: int) -> int:
    return min(MINUTE << min(attempts - 1, 20), LONGEST_PAUSE)


def destination(delivery: Delivery) -> str:
    page = f" (the page of {delivery.domain})" if delivery.domain else ""
    names = {"folder": "the folder", "mail": delivery.target, "webhook": f"webhook {delivery.target}"}
    return names[delivery.channel] + page


@dataclass(frozen=True)
class Courier:
    settings: Reports
    store: ReportStore
    clock: Callable[[], float]

    @property
    def outbox(self) -> Outbox:
        return Outbox(self.store.database)

    def deliver(self, stopping: Callable[[], bool], *, at_once: bool = False) -> Iterator[Delivery]:
        """Yields each as it stands afterwards. A server that is down is waited for only once."""
        down: dict[tuple[str, str], Undelivered] = {}
        for delivery in self.outbox.deliveries(Status.PENDING):
            if stopping():
                return
            due = at_once or delivery.next_at <= self.clock()
            kept = self.store.get(delivery.report_id) if due else None
            if kept and (settled := self._attempt(delivery, kept, down)):
                yield settled

    def _attempt(
        self, delivery: Delivery, kept: Kept, down: dict[tuple[str, str], Undelivered]
    ) -> Delivery | None:
        if not self._still_wanted(delivery):
            return self.outbox.change(
                delivery, status=Status.DROPPED, detail="no longer in the configuration"
            )
        now, attempts = int(self.clock()), delivery.attempts + 1
        pause = pause_after(attempts)
        # Counted beforehand, so that a crash cannot send it again and again.
        mine = self.outbox.change(delivery, attempts=attempts, tried_at=now, next_at=now + pause)
        if mine is None:
            return None
        server = (mine.channel, mine.target if mine.channel == "webhook" else "")
        try:
            if server in down:
                raise down[server]
            remark = hand_over(self.settings, mine, self._files(mine, kept), now)
        except Undelivered as failure:
            if failure.general:
                down[server] = failure
            status = Status.FAILED if failure.permanent or attempts >= MOST_ATTEMPTS else Status.PENDING
            next_at = now + min(max(pause, failure.wait), LONGEST_PAUSE)
            return self.outbox.change(mine, status=status, detail=str(failure), next_at=next_at)
        return self.outbox.change(mine, status=Status.SENT, detail=remark)

    def _still_wanted(self, delivery: Delivery) -> bool:
        if delivery.channel == "mail":
            wanted = {(domain, address.lower()) for domain, address in recipients(self.settings.mail)}
            return (delivery.domain, delivery.target.lower()) in wanted
        return (
            bool(self.settings.folder)
            if delivery.channel == "folder"
            else delivery.target in self.settings.webhooks
        )

    def _files(self, delivery: Delivery, kept: Kept) -> Attachments:
        formats = cast(list[ReportFormat], delivery.message.get("formats", []))
        files = self.store.files(kept.id, delivery.domain) if formats else {}
        name = "-".join([kept.name, *_words(delivery.domain[:40])])
        return {
            f"{name}.{ending_of(format)}": (MEDIA_TYPES[format], files[format])
            for format in formats
            if format in files
        }

    def supersede(self, newest: Kept) -> None:
        """So that a server that comes back gets no pile of stale reports. News of a revision stays."""
        pending = self.outbox.deliveries(Status.PENDING)
        served = {(d.channel, d.target, d.domain) for d in pending if d.report_id == newest.id}
        stale = {k.id for k in self.store.kept("scheduled") if k.id < newest.id and not k.tells_revisions}
        for old in (d for d in pending if d.report_id in stale and (d.channel, d.target, d.domain) in served):
            self.outbox.change(old, status=Status.DROPPED, detail=f"report {newest.id} took its place")

    def revive(self, number: int | None) -> None:
        """Makes a report's failed deliveries pending again. By default, the newest of each kind's."""
        numbers = [number] if number else list({kept.kind: kept.id for kept in self.store.kept()}.values())
        for delivery in self.outbox.deliveries(Status.FAILED):
            if delivery.report_id in numbers:
                self.outbox.change(delivery, status=Status.PENDING, attempts=0)


def _words(text: str) -> list[str]:
    """Letters, digits and marks. In many scripts the vowels are marks."""
    return "".join(c if unicodedata.category(c)[0] in "LNM" else " " for c in text).split()


def hand_over(settings: Reports, delivery: Delivery, files: Attachments, now: int) -> str:
    """A secret that cannot be read is worth another attempt, since staff can mend that meanwhile."""
    try:
        if delivery.channel == "webhook":
            send_post(settings.webhooks[delivery.target], delivery, now)
        elif delivery.channel == "mail":
            assert settings.mail is not None
            return send_mail(settings.mail, delivery, files, now)
        else:
            assert settings.folder is not None
            _write(settings.folder, files)
    except InputError as error:
        raise Undelivered(str(error), general=True) from None
    return ""


def _write(folder: Path, files: Attachments) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot be made ({error.strerror}); correct `folder`") from None
    for name, (_, content) in files.items():
        save(content, folder / name)


def trials(settings: Reports, addresses: list[str], now: int) -> Iterator[Delivery]:
    """Sends a test message, past the outbox: to the addresses given, or else to `to` and every webhook."""
    letter = {"subject": TEST_SUBJECT, "text": TEST_TEXT}
    notice = {"text": chat_text([TEST_SUBJECT, TEST_TEXT]), "event": "test"}
    staff = [address for domain, address in recipients(settings.mail, "scheduled") if domain == WHOLE]
    tests = [Delivery(str(uuid.uuid4()), "mail", to, WHOLE, letter, now) for to in addresses or staff]
    if not addresses:
        tests += [
            Delivery(str(uuid.uuid4()), "webhook", name, WHOLE, notice, now) for name in settings.webhooks
        ]
    for test in tests:
        try:
            hand_over(settings, test, {}, now)
            yield test._replace(status=Status.SENT, attempts=1, tried_at=now)
        except Undelivered as failure:
            yield test._replace(status=Status.FAILED, attempts=1, tried_at=now, detail=str(failure))
