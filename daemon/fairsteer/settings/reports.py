"""The part of the configuration that says which reports the daemon makes, and who gets them."""

import re
from email.errors import MessageError
from email.headerregistry import Address
from email.utils import parseaddr
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, WithJsonSchema, model_validator

from fairsteer.settings.fields import Duration, Name, PositiveDuration, Section, written
from fairsteer.settings.schedule import parse_schedule
from fairsteer.settings.slurm import is_this_host
from fairsteer.settings.yamlfile import Misplaced

PASSWORD_VARIABLE = "FAIRSTEER_MAIL_PASSWORD"
_PORTS = {"starttls": 587, "tls": 465, "none": 25}
_MAILBOX = re.compile(r"[\w!#$%&'*+/=?^`{|}~.-]{1,64}@[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)*", re.ASCII)
_LISTED = re.compile(r'(?:"[^"]*"|[^,;])+')
_Block = TypeVar("_Block", bound=Section)


def parse_address(text: str) -> Address:
    """`ada@example.org` or `Ada Lovelace <ada@example.org>`."""
    named = re.fullmatch(r"([^<>]*)<([^<>]*)>", text.strip())
    name, mailbox = (named[1].strip(), named[2].strip()) if named else ("", text.strip())
    if name.startswith('"'):
        name = parseaddr(f"{name} <a@b>")[0]
    if text.isprintable() and len(text) <= 320 and "=?" not in text and _MAILBOX.fullmatch(mailbox):
        try:
            return Address(name, addr_spec=mailbox)
        except (ValueError, MessageError):
            pass
    raise ValueError("write an address such as ada@example.org, or Ada Lovelace <ada@example.org>")


def is_local(url: str) -> bool:
    return is_this_host(urlsplit(url).hostname or "")


def url_problem(url: str, allow_plain_http: bool) -> str:
    """Never repeats the address, which is often the only secret of a webhook."""
    forms = "write one address, such as https://chat.example.org/hooks/KEY"
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:
        return forms
    if parts.scheme not in ("http", "https") or not parts.hostname or port == 0 or re.search(r"[^!-~]", url):
        return forms
    if parts.scheme == "http" and not allow_plain_http and not is_local(url):
        return "http would send the report unencrypted to another host; use https, or set allow_plain_http"
    return ""


def _address(text: str) -> str:
    parse_address(text)
    return text


def _addresses(value: Any) -> Any:
    return (
        [part.strip() for part in _LISTED.findall(value) if part.strip()] if isinstance(value, str) else value
    )


def _formats(value: Any) -> Any:
    words = value.replace(",", " ").split() if isinstance(value, str) else value
    if not isinstance(words, list | tuple):
        return words
    spelt = (str(word).lower().lstrip(".") for word in words)
    return list(dict.fromkeys({"txt": "text", "excel": "xlsx"}.get(word, word) for word in spelt))


def _schedule(text: str) -> str:
    parse_schedule(text)
    return text


def _host(text: str) -> str:
    if not re.fullmatch(
        r"([\w-]{1,63}\.)*[\w-]{1,63}\.?|[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]+", text, re.ASCII
    ):
        raise ValueError("write only the host's name, such as smtp.example.org; `port` has a key of its own")
    return text


def _security(value: Any) -> Any:
    word = str(value).lower()
    return {"ssl": "tls", "ssl/tls": "tls", "off": "none", "no": "none", "false": "none"}.get(word, word)


def _file(value: Any) -> Any:
    if "://" in str(value):
        raise Misplaced((), "write the name of a file here, and not an address")
    if "\0" in str(value) or str(value).startswith("~") or not value:
        raise ValueError("write the whole path, or one relative to this file")
    return value


def _listed_as(title: str) -> WithJsonSchema:
    return WithJsonSchema({"type": ["array", "string"], "format": title})


_Address = Annotated[str, AfterValidator(_address)]
_Addresses = Annotated[tuple[_Address, ...], BeforeValidator(_addresses), _listed_as("list of addresses")]
_File = Annotated[Path, BeforeValidator(_file)]
_Format = Literal["html", "pdf", "xlsx", "csv", "json", "text"]


class Mail(Section):
    """Mails the verdict, with the files attached."""

    host: Annotated[str, AfterValidator(_host)]
    """The SMTP server."""
    port: Annotated[int, Field(ge=1, le=65_535)] | None = None
    """When left out, it is 587 for `starttls`, 465 for `tls` and 25 for `none`."""
    security: Annotated[Literal["starttls", "tls", "none"], BeforeValidator(_security)] | None = None
    """When left out, it is `tls` on port 465 and `starttls` on any other. Certificates are verified."""
    ca_file: _File | None = None
    """The certificates to trust, in place of the system's."""
    user: Name | None = None
    """The name to log in with."""
    password_file: _File | None = None
    """The file with its password. When left out, `FAIRSTEER_MAIL_PASSWORD` holds it."""
    sender: _Address = Field(alias="from")
    """The sender's address."""
    to: _Addresses = ()
    """Who gets every report."""
    to_at_close: _Addresses = ()
    """Who gets only the report of each closed period, and any that says that one has changed."""
    leads: dict[Name, _Addresses] = {}
    """For each domain, who gets its page of every report, and nothing of the other domains' pages."""
    timeout: PositiveDuration = written("2m")
    """The longest that sending one mail may take."""

    @model_validator(mode="before")
    @classmethod
    def _no_password(cls, data: Any) -> Any:
        if isinstance(data, dict) and "password" in data:
            fix = f"put the password in a file and name it in `password_file`, or set {PASSWORD_VARIABLE}"
            raise Misplaced(("password",), fix)
        return data

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if not (self.to or self.to_at_close or any(self.leads.values())):
            raise Misplaced((), "nobody would get this mail; add `to`, `to_at_close` or `leads`")
        if self.password_file and not self.user:
            raise Misplaced(("password_file",), "a password needs a `user` beside it")
        if self.user and self.encryption == "none" and not is_this_host(self.host):
            raise Misplaced(("security",), "this would send the password unencrypted; write starttls or tls")
        return self

    @property
    def encryption(self) -> str:
        return self.security or ("tls" if self.port == _PORTS["tls"] else "starttls")

    @property
    def server(self) -> tuple[str, int]:
        return self.host, self.port or _PORTS[self.encryption]


class Webhook(Section):
    """Posts the verdict and the figures as JSON, which Slack and Mattermost show as a message."""

    url: Annotated[SecretStr, WithJsonSchema({"type": "string"})] | None = None
    """Where to post. It never appears in a log, a message or the store."""
    url_file: _File | None = None
    """The file that holds the address, in place of `url`."""
    secret_file: _File | None = None
    """The file with a key to sign each post with."""
    ca_file: _File | None = None
    """The certificates to trust, in place of the system's."""
    allow_plain_http: bool = False
    """Post unencrypted to a host other than this one."""
    timeout: PositiveDuration = written("30s")
    """The longest that one post may take."""

    @model_validator(mode="before")
    @classmethod
    def _address_alone(cls, data: Any) -> Any:
        if isinstance(data, dict) and any("://" in str(key) for key in data):
            raise Misplaced((), "write `url: ADDRESS`, with a colon and a space")
        return {"url": data} if isinstance(data, str) else data

    @model_validator(mode="after")
    def _one_address(self) -> Self:
        if (self.url is None) == (self.url_file is None):
            raise Misplaced((), "give either `url` or `url_file`")
        if self.url is not None and (
            problem := url_problem(self.url.get_secret_value(), self.allow_plain_http)
        ):
            raise Misplaced(("url",), problem)
        return self


def _named_webhooks(value: Any) -> Any:
    """Pydantic's own message would repeat an address that stands in the wrong place."""
    if not isinstance(value, dict) or any(
        key in Webhook.model_fields or not re.fullmatch(r"[\w .#-]{1,60}", str(key)) for key in value
    ):
        raise Misplaced((), "give each webhook a short name, as in `webhooks: {chat: {url_file: chat.url}}`")
    return value


class EnergyFiles(Section):
    """Adds each domain's energy to reports and the dashboard. The files are of all the clusters together,
    and are read again for each report. A time in them that has no offset is in UTC."""

    nodes_file: _File
    """The nodes, with their power."""
    power: _File | None = None
    """A table of times and a meter's watts. Without it, energy is modelled."""
    carbon: _File | None = None
    """A table of times and grams of CO2 per kWh."""


class Reports(Section):
    """The reports that the daemon makes, and where they go. Without it, closed periods are only kept."""

    schedule: Annotated[str, AfterValidator(_schedule)] = "never"
    """When to report on the open period, by the policy's clock: `daily`, `weekdays`, `weekly`, `monthly`,
    words such as `friday at 16:00`, or a cron line. A closed period is reported whatever this says."""
    settle: Duration = written("6h")
    """How long after a period's close to wait for late records."""
    formats: Annotated[
        tuple[_Format, ...], BeforeValidator(_formats), Field(min_length=1), _listed_as("list of formats")
    ] = written("html, pdf")
    """The files to keep, write and attach: any of `html`, `pdf`, `xlsx`, `csv`, `json` and `text`."""
    hide_users: bool = False
    """Show no user's name."""
    folder: _File | None = None
    """Where to write the files. It is made if need be, and nothing in it is ever deleted."""
    keep_scheduled: int = Field(default=12, ge=1, le=1000)
    """How many scheduled reports stay in the store. Those of closed periods all stay."""
    timeout: PositiveDuration = written("30m")
    """The longest that the daemon lets the making of a report take."""
    energy: EnergyFiles | None = None
    mail: Mail | None = None
    webhooks: Annotated[dict[str, Webhook], BeforeValidator(_named_webhooks)] = {}
    """Each under a name of your own, by which logs refer to it."""

    def within(self, folder: Path) -> Self:
        """With every path taken from `folder`."""
        webhooks = {name: _anchored(webhook, folder) for name, webhook in self.webhooks.items()}
        blocks = {key: _anchored(block, folder) for key, block in self if isinstance(block, Section)}
        return _anchored(self, folder).model_copy(update=blocks | {"webhooks": webhooks})


def _anchored(block: _Block, folder: Path) -> _Block:
    return block.model_copy(update={key: folder / path for key, path in block if isinstance(path, Path)})
