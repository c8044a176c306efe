"""One HTTP exchange with slurmrestd, bounded in time and size."""

import asyncio
import ssl
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple
from urllib.parse import urlsplit

import httpx

from fairsteer.errors import SchedulerError
from fairsteer.schedulers.guard import last_check
from fairsteer.settings.slurm import Rest


class Answer(NamedTuple):
    status: int
    text: str


class Wire:
    """Uses httpx's bare transport, which follows no redirect, takes no proxy and logs no request.

    It is the asynchronous one, because only that can be cut off while a reply trickles in.
    """

    def __init__(self, settings: Rest, timeout: float) -> None:
        parts = urlsplit(settings.url)
        self._socket = parts.path if parts.scheme == "unix" else None
        self._base = "http://localhost" if self._socket else settings.url.rstrip("/")
        self._encrypted = parts.scheme == "https"
        self._settings = settings
        self._timeout = timeout

    def exchange(self, target: str, headers: Mapping[str, str], body: object = None) -> Answer:
        """A GET or, with a body, a POST. Nothing is tried twice."""
        where = f"slurmrestd at {self._settings.url}"
        try:
            method = "GET" if body is None else "POST"
            request = httpx.Request(method, self._base + target, headers=headers, json=body)
            if body is not None:
                last_check()
            return asyncio.run(self._exchange(request))
        except TimeoutError:
            raise SchedulerError(
                f"{where} gave no whole answer within {self._timeout:g} seconds. "
                "Slurm may be down or overloaded."
            ) from None
        except (httpx.ConnectError, httpx.InvalidURL, OSError) as error:
            cure = "Check that slurmrestd is running, and `slurm.rest.url`."
            if "CERTIFICATE" in str(error):
                cure = "Check the host's name, and name its authority's certificate in `slurm.rest.ca_file`."
            raise SchedulerError(f"Could not reach {where}: {str(error).rstrip('.')}. {cure}") from None
        except httpx.HTTPError:  # Its text can quote what the server sent.
            raise SchedulerError(f"{where} broke off its answer, or does not speak HTTP.") from None

    async def _exchange(self, request: httpx.Request) -> Answer:
        transport = httpx.AsyncHTTPTransport(verify=self._trust, uds=self._socket, trust_env=False)
        async with asyncio.timeout(self._timeout), transport:
            response = await transport.handle_async_request(request)
            body = bytearray()
            async for chunk in response.aiter_raw():
                body += chunk
                if len(body) > self._settings.max_reply_mb * 10**6:
                    raise SchedulerError(
                        f"The answer to {request.url.path} is over {self._settings.max_reply_mb} MB. "
                        "Lower `polling.chunk`, or raise `slurm.rest.max_reply_mb`."
                    )
        # Slurm passes on a job's name as the bytes that it was given.
        return Answer(response.status_code, body.decode(errors="replace"))

    @cached_property
    def _trust(self) -> ssl.SSLContext:
        if not self._encrypted:
            return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Unused, and loading certificates is slow.
        try:
            return ssl.create_default_context(cafile=self._settings.ca_file)
        except OSError as error:
            raise SchedulerError(
                f"Could not read certificates from {self._settings.ca_file}: {error.strerror}. "
                "Name a PEM file in `slurm.rest.ca_file`."
            ) from None
