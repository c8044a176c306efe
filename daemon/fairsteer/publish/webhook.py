"""Posts one message to one webhook. Its headers and signature follow the Standard Webhooks specification."""

import base64
import hmac
import json
import logging
import ssl
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from fairsteer.publish.wire import Deadline, Undelivered
from fairsteer.service.credentials import signing_key, trust, webhook_url
from fairsteer.settings.reports import Webhook, is_local
from fairsteer.store.outbox import Delivery

_WORTH_REPEATING = (408, 425, 429)

# It logs each request's address.
logging.getLogger("httpx").setLevel(logging.WARNING)


def send_post(webhook: Webhook, delivery: Delivery, now: int) -> None:
    url, deadline = webhook_url(webhook), Deadline(webhook.timeout)
    body = json.dumps(delivery.message | {"id": delivery.id}).encode()
    headers = {"content-type": "application/json", "user-agent": "fairsteer"}
    headers |= {"webhook-id": delivery.id, "webhook-timestamp": str(now)}
    if (key := signing_key(webhook)) is not None:
        headers["webhook-signature"] = signature(key, delivery.id, now, body)

    def watch(event: str, info: Mapping[str, Any]) -> None:
        if event.endswith("connect_tcp.complete"):
            deadline.guard(info["return_value"].get_extra_info("socket"))

    # Reading the system's certificates is slow. A context without any trusts nobody.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if url.startswith("http:") else trust(webhook.ca_file)
    try:
        with (
            deadline.running(),
            httpx.Client(verify=context, timeout=webhook.timeout, trust_env=not is_local(url)) as client,
            client.stream("POST", url, content=body, headers=headers, extensions={"trace": watch}) as reply,
        ):
            # The body is never read: it may be endless, and may repeat the address.
            status, wait = reply.status_code, _seconds(reply.headers.get("retry-after", ""), now)
    except httpx.ProxyError:
        raise Undelivered("the proxy refused it; check HTTPS_PROXY and NO_PROXY", general=True) from None
    except (httpx.HTTPError, OSError) as error:
        raise Undelivered(deadline.explain(error), general=True) from None
    except (httpx.InvalidURL, ValueError, ImportError):
        raise Undelivered("its address, or the proxy's, cannot be used; check both") from None
    if not 200 <= status < 300:
        why = f"it answered {status} {httpx.codes.get_reason_phrase(status)}".strip()
        if status >= 500 or status in _WORTH_REPEATING:
            raise Undelivered(why, general=True, wait=wait)
        fix = "no redirect is followed, so give the final address" if status < 400 else "check its address"
        raise Undelivered(f"{why}; {fix}", permanent=True)


def signature(key: bytes, delivery_id: str, now: int, body: bytes) -> str:
    return (
        "v1," + base64.b64encode(hmac.digest(key, f"{delivery_id}.{now}.".encode() + body, "sha256")).decode()
    )


def _seconds(retry_after: str, now: int) -> int:
    with suppress(ValueError, OverflowError):
        if retry_after.isdigit():
            return int(retry_after)
        return int(parsedate_to_datetime(retry_after).timestamp()) - now
    return 0
