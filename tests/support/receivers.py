"""A mail server and a webhook on loopback, which a test tells how to answer."""

import asyncio
import contextlib
import email
import email.policy
import json
import shutil
import socket
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from aiosmtpd.smtp import SMTP, AuthResult

from fairsteer.testbed.packages import Unavailable
from support.services import skip_if_unavailable

HOST = "127.0.0.1"
SECRET_PATH = "/hooks/s3cr3t-path"


def certificate(folder, names="IP:127.0.0.1"):
    """Returns the file to trust, and a server's context."""
    with skip_if_unavailable():
        if not shutil.which("openssl"):
            raise Unavailable("openssl is needed to make a certificate")
    key, file = folder / "key.pem", folder / "certificate.pem"
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=test"
    command = [
        "openssl",
        *options.split(),
        "-addext",
        f"subjectAltName={names}",
        "-keyout",
        key,
        "-out",
        file,
    ]
    subprocess.run(command, check=True, timeout=60, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(file, key)
    return file, context


class Mailbox:
    def __init__(self):
        self.mails, self.logins = [], []
        self.refusals, self.after_data = {}, []
        self.password = None

    def to(self, address):
        return [mail for recipients, mail in self.mails if recipients == [address]]

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.refusals:
            return self.refusals[address]
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if self.after_data:
            return self.after_data.pop(0)
        self.mails.append(
            (envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.default))
        )
        return "250 OK"

    def authenticate(self, server, session, envelope, mechanism, given):
        self.logins.append((given.login.decode(), session.ssl is not None))
        return AuthResult(success=given.password.decode() == self.password, handled=False)


@contextlib.contextmanager
def mail_server(tls=None, **options):
    box, loop = Mailbox(), asyncio.new_event_loop()

    def session():
        return SMTP(box, hostname="test", authenticator=box.authenticate, loop=loop, **options)

    server = loop.run_until_complete(loop.create_server(session, HOST, 0, ssl=tls))
    box.port = server.sockets[0].getsockname()[1]
    thread = threading.Thread(target=loop.run_forever)
    thread.start()

    async def finish():
        server.close()
        sessions = asyncio.all_tasks() - {asyncio.current_task()}
        for task in sessions:
            task.cancel()
        await asyncio.gather(*sessions, return_exceptions=True)

    try:
        yield box
    finally:
        asyncio.run_coroutine_threadsafe(finish(), loop).result(10)
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


class _Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        self.body = self.rfile.read(int(self.headers["content-length"]))
        self.json = json.loads(self.body)
        self.server.posts.append(self)
        status, headers = self.server.answers.pop(0) if self.server.answers else (200, {})
        self.send_response(status, f"About {self.path}")
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *args):
        pass


@contextlib.contextmanager
def webhook_server(tls=None):
    with HTTPServer((HOST, 0), _Hook) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.posts, server.answers = [], []
        server.url = f"http{'s' if tls else ''}://{HOST}:{server.server_port}{SECRET_PATH}"
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()


@contextlib.contextmanager
def slow_server(first=b"", drip=b""):
    """Yields its port, and the connections so far. It sends `first` and then `drip` for ever."""
    over, connections = threading.Event(), []

    def serve():
        while not over.is_set():
            with contextlib.suppress(TimeoutError):
                connections.append(listener.accept()[0])
                connections[-1].sendall(first)
            for connection in connections:
                with contextlib.suppress(OSError):
                    connection.sendall(drip)

    with socket.create_server((HOST, 0)) as listener:
        listener.settimeout(0.03)
        thread = threading.Thread(target=serve)
        thread.start()
        try:
            yield listener.getsockname()[1], connections
        finally:
            over.set()
            thread.join()
            for connection in connections:
                connection.close()


@contextlib.contextmanager
def closed_port():
    """It is held meanwhile, so that nothing else can listen there."""
    with socket.socket() as held:
        held.bind((HOST, 0))
        yield held.getsockname()[1]
