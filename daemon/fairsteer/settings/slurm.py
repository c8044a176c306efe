"""The part of the configuration that says how to reach Slurm."""

from ipaddress import ip_address
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, model_validator

from fairsteer.settings.fields import AbsolutePath, PositiveDuration, Section, lower, written
from fairsteer.settings.yamlfile import Misplaced

Api = Literal["v0.0.41", "v0.0.42", "v0.0.43", "v0.0.44"]


class Rest(Section):
    """How to reach slurmrestd, with `via: rest`."""

    url: str
    """`https://HOST:PORT`, `http://HOST:PORT` or `unix:///PATH/TO/SOCKET`."""
    user: Annotated[str, Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.@$-]*$")] | None = None
    """The Slurm user to act as. When left out, it is the one that the token names."""
    token_file: AbsolutePath | None = None
    """The file with the JSON Web Token, read for every request. When left out, `SLURM_JWT` holds it."""
    api: Annotated[Api, BeforeValidator(lower)] | None = None
    """The version of the API. When left out, it is the newest of these that slurmrestd offers."""
    ca_file: AbsolutePath | None = None
    """The certificates to trust for `https`, in place of the system's."""
    allow_plain_http: bool = False
    """Send the token unencrypted to a host other than this one."""
    config_dump: AbsolutePath | None = None
    """A file with what `scontrol show config` prints. The API does not show these settings, and no lever
    writes without them."""
    config_dump_max_age: PositiveDuration = written("1d")
    """No lever writes once that file is older than this."""
    site_factor_as_nice: bool = False
    """Let the lever `job_site_factor` add its points through `Nice`. The API does not show `SiteFactor`."""
    max_reply_mb: int = Field(default=1024, ge=1)
    """The largest reply that is read, in megabytes."""

    @model_validator(mode="after")
    def _usable_url(self) -> Self:
        if problem := _url_problem(self.url, self.allow_plain_http):
            raise Misplaced(("url",), problem)
        return self


def _url_problem(url: str, allow_plain_http: bool) -> str:
    """Never repeats the address, which may have a password in it."""
    forms = "write https://HOST:PORT, http://HOST:PORT or unix:///PATH/TO/SOCKET"
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:
        return forms
    if "@" in parts.netloc or parts.query or parts.fragment:
        return "the address takes no user, password or query; put the token in token_file"
    if parts.scheme == "unix":
        return "" if parts.path.startswith("/") and not parts.netloc else forms
    if parts.scheme not in ("http", "https") or not parts.hostname or port == 0:
        return forms
    if parts.scheme == "http" and not allow_plain_http and not is_this_host(parts.hostname):
        return (
            "http would send the token unencrypted to another host; use https, "
            "or set allow_plain_http: true on a network that you trust"
        )
    return ""


def is_this_host(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Slurm(Section):
    """How to reach Slurm."""

    via: Annotated[Literal["commands", "rest", "pyslurm"], BeforeValidator(lower)] = "commands"
    """Slurm's client commands, slurmrestd, or the pyslurm library."""
    environment: dict[str, str] = {}
    """Variables for the commands or the library, such as `PATH` and `SLURM_CONF`."""
    timeout: PositiveDuration = written("2m")
    """The longest that one command or request may take."""
    rest: Rest | None = None

    @model_validator(mode="after")
    def _rest_goes_with_via(self) -> Self:
        if self.via == "rest" and self.rest is None:
            raise Misplaced(("via",), "via: rest needs a block `rest` with slurmrestd's `url`")
        if self.rest is not None and "via" not in self.model_fields_set:
            raise Misplaced(("rest",), "this block has no effect without `via: rest` beside it")
        return self
