"""Who gets in. No socket is opened: the test client only tells the application who the peer is."""

import base64
from ipaddress import ip_network

import pytest
from hypothesis import given
from hypothesis import strategies as st
from starlette.datastructures import Headers

from fairsteer.errors import InputError
from fairsteer.web.access import Access, read_token
from fairsteer.web.refusals import Refusal
from support.dashboard import PAGES, TOKEN, client_of

PROXY = {"proxies": [ip_network("192.0.2.0/30")], "proxy_header": "x-remote-user"}
SIGNED_IN = {"X-Remote-User": "ada"}
BEARER = {"Authorization": f"Bearer {TOKEN}"}


def verdict(access, peer="192.0.2.9", *pairs, host="localhost"):
    headers = Headers(raw=[(k.lower().encode(), v.encode()) for k, v in (("host", host), *pairs)])
    try:
        access.check_host(peer, headers)
        access.check_visitor(peer, headers)
    except Refusal as refusal:
        return refusal.status
    return 200


@pytest.mark.parametrize("host", ["localhost", "LocalHost.:8750", "127.0.0.1:1", "[::1]:80", "gpus.example"])
def test_loopback_answers_to_its_own_names(host):
    assert verdict(Access(hosts=["gpus.example"]), "127.0.0.1", host=host) == 200


@pytest.mark.parametrize(
    "host",
    ["other.example", "localhost.other.example", "127.0.0.1.other.example", "", "a@localhost", "localhost:x"],
)
def test_loopback_answers_to_no_other_name(host):
    assert verdict(Access(), "127.0.0.1", host=host) == 421


def test_a_local_browser_cannot_pose_as_a_local_proxy_under_another_name():
    access = Access(False, proxies=[ip_network("127.0.0.1")], proxy_header="x-remote-user")
    assert verdict(access, "127.0.0.1", *SIGNED_IN.items(), host="other.example") == 421
    assert verdict(access, "127.0.0.1", *SIGNED_IN.items()) == 200


@pytest.mark.parametrize("loopback", [True, False])
def test_a_token_is_needed_on_every_route(still, client, loopback):
    guarded = client_of(still.app(Access(loopback, TOKEN)))
    routes = [*client.get("/api/v1/openapi.json").json()["paths"], "/api/v1/openapi.json", "/nowhere"]
    for path in [*routes, *(f"/{page}" for page in PAGES), "/static/%2e%2e/api/v1/status"]:
        answer = guarded.get(path, params={"token": TOKEN})
        assert answer.status_code == 401, path
        assert answer.headers["www-authenticate"].startswith("Basic ") and TOKEN not in answer.text
    assert guarded.get("/api/v1/status", headers=BEARER).status_code == 200
    assert guarded.get("/", auth=("anybody", TOKEN)).status_code == 200
    assert guarded.get("/static/dashboard.css").status_code == 200


@given(st.sampled_from(["", "Bearer ", "Basic ", f"Bearer {TOKEN}x", f"Token {TOKEN}"]), st.text())
def test_nothing_but_the_token_gets_in(start, rest):
    assert verdict(Access(False, TOKEN), "192.0.2.9", ("authorization", start + rest)) == 401


def test_the_token_is_the_password_and_not_the_user_name():
    header = ("authorization", f"Basic {base64.b64encode(f'{TOKEN}:'.encode()).decode()}")
    assert verdict(Access(False, TOKEN), "192.0.2.9", header) == 401


def test_a_wrong_token_is_logged_without_its_text(still, caplog):
    guarded = client_of(still.app(Access(False, TOKEN)), "192.0.2.9")
    assert guarded.get("/", headers={"Authorization": f"Bearer {TOKEN[:-1]}"}).status_code == 401
    assert caplog.messages == ["a wrong token came from 192.0.2.9"]


@pytest.mark.parametrize(
    ("peer", "headers", "status"),
    [
        ("192.0.2.1", [*SIGNED_IN.items()], 200),
        ("::ffff:192.0.2.1", [*SIGNED_IN.items()], 200),
        ("192.0.2.1", [], 403),
        ("192.0.2.1", [("X-Remote-User", " ")], 403),
        ("192.0.2.1", [*SIGNED_IN.items()] * 2, 403),
        ("192.0.2.4", [*SIGNED_IN.items(), ("X-Forwarded-For", "192.0.2.1")], 403),
        ("127.0.0.1", [*SIGNED_IN.items()], 403),
        ("", [*SIGNED_IN.items()], 403),
    ],
)
def test_the_proxys_header_counts_only_from_the_proxy(peer, headers, status):
    assert verdict(Access(False, **PROXY), peer, *headers) == status


def test_with_both_either_will_do():
    both = Access(False, TOKEN, **PROXY)
    assert (
        verdict(both, "192.0.2.1", *SIGNED_IN.items()) == verdict(both, "192.0.2.9", *BEARER.items()) == 200
    )
    assert verdict(both, "192.0.2.9", *SIGNED_IN.items()) == 401


def test_it_only_reads(client):
    for method in ("POST", "PUT", "DELETE", "PATCH", "OPTIONS"):
        answer = client.request(method, "/api/v1/status")
        assert (answer.status_code, answer.headers["allow"]) == (405, "GET, HEAD")
    head = client.head("/api/v1/status")
    assert (head.status_code, head.content) == (200, b"")


@pytest.mark.parametrize("path", ["/", "/api/v1/status", "/nowhere", "/static/refresh.js"])
@pytest.mark.parametrize("host", ["localhost", "other.example"])
def test_every_answer_has_the_headers(client, path, host):
    headers = client.get(path, headers={"Host": host}).headers
    policy = headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy
    assert (headers["x-content-type-options"], headers["cache-control"]) == ("nosniff", "no-store")


@pytest.mark.parametrize(
    ("form", "encoding"),
    [
        ("{}", "utf-8"),
        ("{}\r\n", "utf-8-sig"),
        ("{}\r\n", "utf-16"),
        ("\n  {} \n\n", "utf-8"),
        ("# for the dashboard\nexport FAIRSTEER_TOKEN='{}'\n", "utf-8"),
        ('"{}"', "utf-8"),
    ],
)
def test_a_token_file_however_it_was_saved(tmp_path, form, encoding):
    (tmp_path / "token").write_bytes(form.format(TOKEN).encode(encoding))
    assert read_token(tmp_path / "token", {"FAIRSTEER_TOKEN": "another"}) == TOKEN


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "is empty"),
        ("secret", "has 6 characters and needs 16"),
        (f"secret {TOKEN}", "character 7 is a space"),
        (f"secret{TOKEN}\u200b", "not ASCII"),
        (f"secret\n{TOKEN}", "has 2 lines"),
    ],
)
def test_a_bad_token_is_refused_and_not_repeated(text, said):
    with pytest.raises(InputError, match=f"FAIRSTEER_TOKEN.*{said}") as error:
        read_token(None, {"FAIRSTEER_TOKEN": text})
    assert "secret" not in str(error.value)
