"""The settings of hints."""

from typing import Self
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from fairsteer.settings.fields import AbsolutePath, Name, PositiveDuration, Section, written
from fairsteer.settings.reports import is_local, url_problem
from fairsteer.settings.yamlfile import Misplaced

ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
KEY_VARIABLE = "FAIRSTEER_HINTS_KEY"


class Endpoint(Section):
    """A language model of the site's own, behind an OpenAI-compatible API. It is sent users' hints."""

    url: str
    """The API's base, such as `https://llm.example.org/v1`."""
    model: Name
    """The model's name there."""
    key_file: AbsolutePath | None = None
    """The file with its key. When left out, `FAIRSTEER_HINTS_KEY` holds it, if it needs one."""
    ca_file: AbsolutePath | None = None
    """The certificates to trust, in place of the system's."""
    allow_plain_http: bool = False
    """Send hints and the key unencrypted to a host other than this one."""
    timeout: PositiveDuration = written("10s")
    """The longest that one answer may take."""

    @model_validator(mode="after")
    def _usable_url(self) -> Self:
        """Never repeats the address, which may have a key in it."""
        if url_problem(self.url, allow_plain_http=True):
            raise Misplaced(("url",), "write one address, such as https://llm.example.org/v1")
        parts = urlsplit(self.url)
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise Misplaced(("url",), "the address takes no user, password or query; put the key in key_file")
        if parts.scheme == "http" and not (self.allow_plain_http or is_local(self.url)):
            fix = "use https, or set allow_plain_http"
            raise Misplaced(("url",), f"http would send hints unencrypted to another host; {fix}")
        return self


class Hints(Section):
    """How hints are read."""

    encoder: bool = True
    """Ask the encoder about what the rules leave open. It needs the extra `hints`."""
    model_dir: AbsolutePath | None = None
    """A folder with the encoder's files. When left out, they come from the Hugging Face hub or its cache."""
    download: bool = True
    """Fetch the encoder from the hub if it is not in the cache."""
    download_timeout: PositiveDuration = written("2m")
    """After this long the download is given up, and the rules read alone."""
    endpoint: Endpoint | None = None
    """Ask this in the first place. The rules and the encoder are then the fallback."""
    cache: int = Field(default=4096, ge=0, le=1_000_000)
    """How many readings a process keeps."""
