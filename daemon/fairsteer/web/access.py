"""Who may look: anybody on loopback, whoever has the token, or whoever a trusted proxy has let in."""

import base64
import hmac
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from pathlib import Path

from starlette.datastructures import Headers

from fairsteer.errors import InputError
from fairsteer.textfile import read_text
from fairsteer.web.refusals import Refusal

TOKEN_VARIABLE = "FAIRSTEER_TOKEN"
SHORTEST_TOKEN, LONGEST_TOKEN = 16, 1024
_MAKE_ONE = "make one with `openssl rand -hex 32`"
_ASSIGNED = re.compile(rf"(?:(?:export\s+)?{TOKEN_VARIABLE}\s*=\s*)?([\"']?)(.*)\1")
_NAME = re.compile(r"[a-z0-9_]([a-z0-9_.-]*[a-z0-9])?")
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9_.-]+?)\.?)(?::\d{1,5})?")
_NOT_A_SIGN_IN = re.compile(
    r"host|user-agent|accept.*|connection|cookie|authorization|origin|referer|via|forwarded|x-real-ip"
    r"|x-forwarded-(for|host|proto|port|prefix)"
)
_CHALLENGE = {"WWW-Authenticate": 'Basic realm="fairsteer", charset="UTF-8"'}

Network = IPv4Network | IPv6Network


@dataclass(frozen=True)
class Access:
    loopback: bool = True
    """Whether the server listens only there."""
    token: str | None = field(default=None, repr=False)
    proxies: Sequence[Network] = ()
    proxy_header: str | None = None
    hosts: Sequence[str] = ()
    """The names by which it may be called, besides `localhost` and any address."""

    def __post_init__(self) -> None:
        if self.proxies and not self.proxy_header:
            raise InputError(
                "--trusted-proxy needs --proxy-header NAME: the header that the proxy sets once it has "
                "signed somebody in, such as X-Remote-User"
            )
        if self.proxy_header and not self.proxies:
            raise InputError(
                "--proxy-header needs --trusted-proxy ADDRESS, since anybody can send a header; "
                "give the address that the proxy connects from"
            )
        if not (self.loopback or self.token or self.proxies):
            raise InputError(
                "other machines can reach this --host, so it needs a token or a proxy; give --token-file "
                f"FILE or set {TOKEN_VARIABLE} ({_MAKE_ONE}), or give --trusted-proxy and --proxy-header"
            )

    def check_host(self, peer: str, headers: Headers) -> None:
        """A page elsewhere can point its own name at this machine, and then send any header it likes."""
        local = (address := _address(peer)) is not None and address.is_loopback
        if not (self.loopback or self.hosts or (local and self._by_proxy(peer, headers))):
            return
        given = headers.getlist("host")
        found = _HOST.fullmatch(given[0].lower()) if len(given) == 1 else None
        name = (found[1] or found[2]) if found else ""
        if name != "localhost" and name not in self.hosts and _address(name) is None:
            fix = "use its address or localhost, or start `fairsteer serve` with `--allow-host NAME`"
            raise Refusal(421, "this server does not answer to the name in the Host header", fix)

    def check_visitor(self, peer: str, headers: Headers) -> None:
        if not (self.token or self.proxies) or self._by_proxy(peer, headers):
            return
        if not self.token:
            fix = "open the dashboard at the proxy's address, and sign in there"
            raise Refusal(403, "this request does not come through the trusted proxy's sign-in", fix)
        offered = _offered(headers.get("authorization", ""))
        # Digests, so that not even the length shows in the time taken.
        if not hmac.compare_digest(sha256(offered).digest(), sha256(self.token.encode()).digest()):
            fix = "give it as the password, with any user name, or send `Authorization: Bearer TOKEN`"
            problem = "that is not the token" if offered else "this dashboard needs its token"
            raise Refusal(401, problem, fix, headers=_CHALLENGE)

    def _by_proxy(self, peer: str, headers: Headers) -> bool:
        """Two values mean that the proxy passed on the client's own."""
        address, names = _address(peer), headers.getlist(self.proxy_header or "")
        trusted = address is not None and any(address in network for network in self.proxies)
        return trusted and len(names) == 1 and names[0].strip() not in ("", "(null)")


def _address(text: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(text)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def _offered(authorization: str) -> bytes:
    scheme, _, value = authorization.strip().partition(" ")
    if scheme.lower() == "bearer":
        return value.strip().encode()
    try:
        pair = base64.b64decode(value.strip(), validate=True) if scheme.lower() == "basic" else b""
    except ValueError:
        return b""
    return pair.partition(b":")[2].strip()


def read_token(file: Path | None, environment: Mapping[str, str]) -> str | None:
    """No message repeats any of it. A variable that is set but empty is a mistake, and opens nothing."""
    if file is None and TOKEN_VARIABLE not in environment:
        return None
    source = f"--token-file {file}" if file else TOKEN_VARIABLE
    try:
        text = read_text(file, 4 * LONGEST_TOKEN) if file else environment[TOKEN_VARIABLE]
    except InputError as error:
        raise InputError(f"--token-file {error}") from None
    lines = [line for line in map(str.strip, text.splitlines()) if line and not line.startswith("# ")]
    if len(lines) != 1:
        fault = f"has {len(lines)} lines; keep only the token" if lines else f"is empty; {_MAKE_ONE}"
        raise InputError(f"{source} {fault}")
    token = _ASSIGNED.sub(r"\2", lines[0], count=1)
    if odd := re.search(r"[^!-~]|[\"']", token):
        raise InputError(
            f"{source}: character {odd.start() + 1} is a space, a quote or not ASCII; {_MAKE_ONE}"
        )
    if not SHORTEST_TOKEN <= len(token) <= LONGEST_TOKEN:
        wanted = f"{SHORTEST_TOKEN} to {LONGEST_TOKEN:,}"
        raise InputError(f"{source}: the token has {len(token)} characters and needs {wanted}; {_MAKE_ONE}")
    return token


def parse_proxy(text: str) -> Network:
    try:
        network = ip_network(_address(text) or text)
    except ValueError:
        fix = "write an address such as 10.0.0.5, or a network such as 10.0.0.0/24"
        raise InputError(f"--trusted-proxy {text!r} cannot be used; {fix}") from None
    if network.network_address.is_unspecified:
        raise InputError(
            f"--trusted-proxy {text!r} is not a proxy's own address; give the one that it connects from"
        )
    return network


def parse_header(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z][\w-]*", text, re.ASCII):
        raise InputError(f"--proxy-header {text!r} is no header's name; write one such as X-Remote-User")
    if _NOT_A_SIGN_IN.fullmatch(text.lower()):
        raise InputError(
            f"--proxy-header {text!r} comes with requests whether or not anybody has signed in; "
            "name the header that holds the user, such as X-Remote-User"
        )
    return text.lower()


def parse_host_name(text: str) -> str:
    name = text.lower().removesuffix(".")
    if not _NAME.fullmatch(name):
        raise InputError(f"--allow-host {text!r} is no host's name; write one such as gpus.example.org")
    return name
