"""Requests to slurmrestd. Whatever is not a whole, clean answer from the right cluster is an error."""

import json
import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, get_args
from urllib.parse import quote

from fairsteer.errors import SchedulerError
from fairsteer.importers.json_fields import Fields
from fairsteer.schedulers.slurm.rest.tokens import RENEW, Token, read_token
from fairsteer.schedulers.slurm.rest.wire import Answer, Wire
from fairsteer.schedulers.slurm.tables import understanding
from fairsteer.settings.slurm import Api, Rest

Item = dict[str, Any]

VERSIONS: tuple[str, ...] = get_args(Api)

_EMPTY = re.compile(r"found nothing|zero \w+ to dump", re.IGNORECASE)
# Old job records name things that have since been deleted. Such a job is listed all the same.
_DANGLING = re.compile(
    r"unknown (association|qos)|(find|resolve) (qos|user|group|association)", re.IGNORECASE
)
_ADVICE = (
    (r"authentication|invalid token|status (401|511)", f"Slurm refused the token in {{source}}. {RENEW}"),
    (
        r"database|slurmdb.* connection|persistent",
        "Check that slurmdbd is running, and that it accepts the token in {source}.",
    ),
    (r"contact slurm controller", "Check that slurmctld is running: scontrol ping"),
    (r"status 502", "Check that slurmctld is running, and slurmdbd too."),
    (r"permission denied|invalid user id", "Run `fairsteer doctor` to see which privilege is missing."),
)

log = logging.getLogger(__name__)


class Refused(SchedulerError):
    """slurmrestd answered, with errors or warnings."""

    def __init__(self, message: str, complaints: list[str]) -> None:
        super().__init__(message)
        self.complaints = complaints


@contextmanager
def reading(path: str) -> Iterator[None]:
    """Turns a reply of the wrong shape into an error that names the request."""
    with understanding(f"slurmrestd {path}"):
        try:
            yield
        except (TypeError, AttributeError, RecursionError, OverflowError) as error:
            raise ValueError(f"it is not laid out as expected ({error})") from None


class Client:
    """Paths are written without the version, as `slurm/jobs/`."""

    def __init__(self, cluster: str, settings: Rest, timeout: float) -> None:
        self.cluster = cluster.lower()
        self._settings = settings
        self._wire = Wire(settings, timeout)
        self._version = ""

    @property
    def version(self) -> str:
        """Asked for before anything else, which also confirms the cluster before any write."""
        self._version = self._version or self._find_version()
        return self._version

    @property
    def user(self) -> str:
        token = read_token(self._settings.token_file)
        if not (name := self._settings.user or token.user):
            raise SchedulerError(f"The token in {token.source} names no user. Set `slurm.rest.user`.")
        return name

    def get(self, path: str, query: Sequence[str] = (), hook: Callable[[Item], Any] | None = None) -> Item:
        """`query` has `key=value` for each item of a list, and a bare name for a switch: the only forms
        that every version takes. `hook` replaces each object as it is decoded, which saves memory."""
        options = "?" + "&".join(quote(option, safe="=") for option in query) if query else ""
        return self._request(path, options, None, hook)

    def items(self, path: str, key: str, query: Sequence[str] = ()) -> list[Item]:
        with reading(path):
            return listed(self.get(path, query), key)

    def post(self, path: str, body: Item) -> None:
        self._request(path, "", body, None)

    def _request(
        self, path: str, options: str, body: Item | None, hook: Callable[[Item], Any] | None
    ) -> Item:
        token = read_token(self._settings.token_file)
        answer = self._send(path.replace("/", f"/{self.version}/", 1) + options, token, body)
        if answer.status == 404:
            self._version = ""  # Slurm may have been upgraded.
        return self._judge(path, answer, token, hook)

    def _send(self, target: str, token: Token, body: Item | None = None) -> Answer:
        headers = {"Accept": "application/json", "X-SLURM-USER-TOKEN": token.secret}
        if self._settings.user:
            headers["X-SLURM-USER-NAME"] = self._settings.user
        answer = self._wire.exchange(f"/{target}", headers, body)
        return answer._replace(text=answer.text.replace(token.secret, "(the token)"))

    def _find_version(self) -> str:
        token = read_token(self._settings.token_file)
        wanted = [self._settings.api] if self._settings.api else VERSIONS
        for version in reversed(wanted):
            answer = self._send(f"slurm/{version}/ping/", token)
            if answer.status != 404:
                self._judge("slurm/ping/", answer, token, None)
                return version
        cure = "Leave out `slurm.rest.api`" if self._settings.api else "Check `slurm.rest.url`"
        raise SchedulerError(
            f"{self._settings.url} offers no API that fairsteer can use; it asked for {', '.join(wanted)}. "
            f"{cure}, or use `via: commands`. `slurmrestd -d list` shows the versions that are installed."
        )

    def _judge(self, path: str, answer: Answer, token: Token, hook: Callable[[Item], Any] | None) -> Item:
        with reading(path):
            try:
                reply = json.loads(answer.text, object_hook=hook, strict=False)
            except json.JSONDecodeError:
                reply = None
            if not isinstance(reply, dict) or "meta" not in reply:
                raise _no_reply(path, answer, token)
            complaints = _complaints(reply, about_jobs=path.endswith("/jobs/"))
            cluster = Fields(reply).text("meta.slurm.cluster")
        if cluster.lower() != self.cluster:
            self._version = ""
            raise SchedulerError(
                f"The configuration names cluster {self.cluster!r}, but {self._settings.url} serves "
                f"{cluster[:80]!r}. Correct the name or `slurm.rest.url`."
            )
        if complaints or answer.status != 200:
            raise _refusal(path, complaints or [f"HTTP status {answer.status}"], token)
        return reply


def listed(reply: Item, key: str) -> list[Any]:
    if not isinstance(found := reply[key], list):
        raise ValueError(f"{key} is not a list")
    return found


def _complaints(reply: Item, *, about_jobs: bool) -> list[str]:
    """Warnings count: one may say that an option was ignored, and the answer is then to another question."""
    errors, warnings = (
        [": ".join(filter(None, (e.get("description"), e.get("error")))) for e in reply.get(key) or ()]
        for key in ("errors", "warnings")
    )
    dangling = {text for text in warnings if about_jobs and _DANGLING.search(text)}
    if dangling:
        log.debug("slurmrestd warns of deleted names, such as: %r", min(dangling))
    return errors + [text for text in warnings if text not in dangling and not _EMPTY.search(text)]


def _refusal(path: str, complaints: list[str], token: Token) -> Refused:
    said = _one_line("; ".join(dict.fromkeys(complaints)), 500)
    advice = next((text for pattern, text in _ADVICE if re.search(pattern, said, re.IGNORECASE)), "")
    message = f"slurmrestd's {path} failed: {said.rstrip('.')}. {advice.format(source=token.source)}"
    return Refused(message.rstrip(), complaints)


def _no_reply(path: str, answer: Answer, token: Token) -> SchedulerError:
    if answer.status in (401, 403, 511):
        return SchedulerError(f"slurmrestd refused the token in {token.source}. {RENEW}")
    if answer.status == 304:
        return SchedulerError(
            f"The answer to {path} is HTTP status 304 (not modified), with no reply to say why. "
            "Look in slurmrestd's log, and check that no proxy before it keeps answers."
        )
    if 300 <= answer.status < 400:
        return SchedulerError(
            f"The answer to {path} is a redirect, and the token is not sent on. "
            "Put slurmrestd's own address in `slurm.rest.url`."
        )
    return SchedulerError(
        f"The answer to {path} is not a whole reply of slurmrestd: HTTP status {answer.status}, "
        f"{_one_line(answer.text, 120)!r}. Check `slurm.rest.url`, and that slurmrestd loads its "
        "slurmctld and slurmdbd plugins."
    )


def _one_line(text: str, most: int) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text[:most]).split())
