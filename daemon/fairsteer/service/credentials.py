"""The secrets and certificates that sending a report needs. Each is read afresh, and never repeated."""

import base64
import os
import ssl
from pathlib import Path

from fairsteer.errors import InputError, SchedulerError
from fairsteer.schedulers.slurm.rest.tokens import read_small_file
from fairsteer.settings.reports import PASSWORD_VARIABLE, Mail, Webhook, url_problem

_LONGEST = 8192


def mail_password(mail: Mail) -> str:
    password = _line(mail.password_file, "password") if mail.password_file else os.getenv(PASSWORD_VARIABLE)
    if not password:
        raise InputError(f"{mail.user} has no password; name a `password_file`, or set {PASSWORD_VARIABLE}")
    return password


def webhook_url(webhook: Webhook) -> str:
    if webhook.url_file is None:
        assert webhook.url is not None
        return webhook.url.get_secret_value()
    url = _line(webhook.url_file, "webhook's address").strip()
    if problem := url_problem(url, webhook.allow_plain_http):
        raise InputError(f"{webhook.url_file}: {problem}")
    return url


def signing_key(webhook: Webhook) -> bytes | None:
    """As in Standard Webhooks, a key that starts with `whsec_` is in base64."""
    if webhook.secret_file is None:
        return None
    key = _line(webhook.secret_file, "signing key").strip()
    if not key.startswith("whsec_"):
        return key.encode()
    try:
        return base64.b64decode(key.removeprefix("whsec_"), validate=True)
    except ValueError:
        raise InputError(f"{webhook.secret_file}: what follows whsec_ is not base64; copy it again") from None


def trust(ca_file: Path | None) -> ssl.SSLContext:
    """It verifies both the certificate and the host's name."""
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        why = "it holds none in PEM" if isinstance(error, ssl.SSLError) else error.strerror
        raise InputError(f"{ca_file}: cannot be read as certificates ({why}); correct `ca_file`") from None


def _line(file: Path, what: str) -> str:
    try:
        lines = [line for line in read_small_file(file, _LONGEST, what).splitlines() if line.strip()]
    except SchedulerError as error:
        raise InputError(str(error)) from None
    if len(lines) != 1:
        raise InputError(f"{file}: write the {what} on one line, and nothing else")
    return lines[0]
