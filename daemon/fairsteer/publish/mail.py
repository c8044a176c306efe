"""Sends one mail to one recipient."""

import base64
import smtplib
import socket
import ssl
from collections.abc import Mapping
from contextlib import closing, suppress
from datetime import UTC, datetime
from email.message import EmailMessage
from email.policy import SMTP

from fairsteer.model.text import printable
from fairsteer.publish.wire import Deadline, Undelivered
from fairsteer.service.credentials import mail_password, trust
from fairsteer.settings.reports import Mail, parse_address
from fairsteer.store.outbox import Delivery

Attachments = Mapping[str, tuple[str, bytes]]
"""The media type and the content, by file name."""
_TOO_LARGE = 552
_LEFT_OUT = "The report's files were too large for the mail server. The centre's staff have them."


def send_mail(mail: Mail, delivery: Delivery, files: Attachments, now: int) -> str:
    """Returns a remark, if there is one to make."""
    deadline, where = Deadline(mail.timeout), "mail server {}:{}".format(*mail.server)
    password = mail_password(mail) if mail.user else ""
    context = trust(mail.ca_file) if mail.encryption != "none" else None
    try:
        with deadline.running(), closing(_Session(mail, deadline, context)) as session:
            session.begin(password)
            remark = session.hand_over(delivery, files, now)
            with suppress(OSError):  # It has taken the mail, so trying again would send it twice.
                session.quit()
            return remark
    except smtplib.SMTPRecipientsRefused as error:
        raise _refusal(where, "the recipient", *error.recipients[delivery.target], deadline) from None
    except smtplib.SMTPDataError as error:
        raise _refusal(where, "the mail", error.smtp_code, error.smtp_error, deadline) from None
    except smtplib.SMTPAuthenticationError as error:
        # Its own words could repeat what it was sent.
        raise _refusal(where, "the login", error.smtp_code, b"", deadline, general=True) from None
    except smtplib.SMTPResponseException as error:
        what = "the sender" if isinstance(error, smtplib.SMTPSenderRefused) else "the session"
        raise _refusal(where, what, error.smtp_code, error.smtp_error, deadline, general=True) from None
    except OSError as error:
        raise Undelivered(f"{where}: {deadline.explain(error)}", general=True) from None


def _refusal(
    where: str, what: str, code: int, reply: bytes | str, deadline: Deadline, *, general: bool = False
) -> Undelivered:
    if deadline.passed or not 400 <= code < 600:
        return Undelivered(f"{where}: {deadline.explain(OSError())}", general=True)
    words = " ".join((reply if isinstance(reply, str) else reply.decode(errors="replace")).split())
    why = f"{where} refused {what}: {code} {printable(words)[:200]}".strip()
    return Undelivered(why, permanent=code >= 500, general=general)


class _Session(smtplib.SMTP):
    def __init__(self, mail: Mail, deadline: Deadline, context: ssl.SSLContext | None) -> None:
        super().__init__(timeout=deadline.seconds)
        self._mail, self._deadline, self._context, self._host = mail, deadline, context, mail.host

    def _get_socket(self, host: str, port: int, timeout: float) -> socket.socket:
        connection = socket.create_connection((host, port), timeout)
        self._deadline.guard(connection)
        if self._context and self._mail.encryption == "tls":
            return self._context.wrap_socket(connection, server_hostname=host)
        return connection

    def begin(self, password: str) -> None:
        code, greeting = self.connect(*self._mail.server)
        if code != 220:
            raise smtplib.SMTPConnectError(code, greeting)
        self.ehlo_or_helo_if_needed()
        if self._mail.encryption == "starttls":
            if not self.has_extn("starttls"):
                fix = "correct `port`, or write `security: none` for a relay that you trust"
                raise Undelivered(f"the mail server does not offer STARTTLS; {fix}", general=True)
            self.starttls(context=self._context)
            self.ehlo_or_helo_if_needed()
        if self._mail.user:
            self._log_in(self._mail.user, password)

    def _log_in(self, user: str, password: str) -> None:
        offered = self.esmtp_features.get("auth", "").upper().split()
        if (user + password).isascii() and {"PLAIN", "LOGIN", "CRAM-MD5"} & set(offered):
            self.login(user, password)
        elif "PLAIN" in offered:  # smtplib can send only ASCII.
            secret = base64.b64encode(f"\0{user}\0{password}".encode(errors="surrogateescape")).decode()
            code, reply = self.docmd("AUTH", f"PLAIN {secret}")
            if code != 235:
                raise smtplib.SMTPAuthenticationError(code, reply)
        else:
            raise Undelivered("the mail server offers no login by this password; remove `user`", general=True)

    def hand_over(self, delivery: Delivery, files: Attachments, now: int) -> str:
        sender = parse_address(self._mail.sender).addr_spec
        try:
            self.sendmail(sender, [delivery.target], compose(self._mail, delivery, files, now))
        except (smtplib.SMTPDataError, smtplib.SMTPSenderRefused) as error:
            if error.smtp_code != _TOO_LARGE or not files:
                raise
            message = delivery.message | {"text": f"{delivery.message['text']}\n\n{_LEFT_OUT}"}
            self.hand_over(delivery._replace(message=message), {}, now)
            return "without its files, which were too large for the server"
        return ""


def compose(mail: Mail, delivery: Delivery, files: Attachments, now: int) -> bytes:
    sender, message = parse_address(mail.sender), EmailMessage(SMTP.clone(cte_type="7bit"))
    message["From"], message["To"] = sender, delivery.target
    # The library would decode `=?...?=` in a name, and a line break can be spelt that way.
    message["Subject"] = printable(delivery.message["subject"]).replace("=?", "= ?")
    message["Date"] = datetime.fromtimestamp(now, UTC)
    message["Message-ID"] = f"<{delivery.id}@{sender.domain}>"
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(delivery.message["text"])
    for name, (media_type, content) in files.items():
        main, _, sub = media_type.partition("/")
        charset = {"charset": "utf-8"} if main == "text" else {}
        message.add_attachment(content, maintype=main, subtype=sub, filename=name, params=charset)
    return message.as_bytes()
