"""A small HTTP server on loopback: a mock by itself, or a faulty gateway before a real server."""

import calendar
import contextlib
import http.client
import json
import ssl
import subprocess
import threading
import time
from dataclasses import dataclass, field
from email.message import Message
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest


@dataclass
class Request:
    method: str
    target: str
    headers: Message
    body: bytes

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return _fields(urlsplit(self.target).query)

    @property
    def form(self):
        return _fields(self.body.decode())

    @property
    def json(self):
        return json.loads(self.body)


def _fields(text):
    return {key: values[0] for key, values in parse_qs(text, keep_blank_values=True).items()}


@dataclass
class Reply:
    status: int = 200
    body: bytes = b""
    headers: dict = field(default_factory=dict)
    cut_at: int | None = None  # only so much of the body is sent
    then_wait: float = 0  # seconds of silence after such a cut, before hanging up

    @property
    def json(self):
        return json.loads(self.body)


def json_reply(value, status=200):
    return Reply(status, json.dumps(value).encode(), {"Content-Type": "application/json"})


def s3_error(status, code, extra=""):
    return Reply(status, f"<Error><Code>{code}</Code>{extra}</Error>".encode())


def unless_on_time(request, seconds, refusal):
    """The refusal, if a server whose clock is so far ahead would find the signature mistimed."""
    now = time.time() + seconds
    signed = calendar.timegm(time.strptime(request.headers["X-Amz-Date"], "%Y%m%dT%H%M%SZ"))
    refusal.headers["Date"] = formatdate(now, usegmt=True)
    return refusal if abs(now - signed) > 300 else None


def flipped(data):
    """With one wrong bit, in the middle."""
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]


HANG_UP = Reply(0)


class Gateway:
    """`answer(request)` returns a Reply, HANG_UP, or None to pass the request on to `upstream`."""

    def __init__(self, upstream=None, certificate=None):
        self.upstream = upstream
        self.answer = lambda request: None
        self.requests = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self._server.request_queue_size = 128
        self._server.server_bind()
        self._server.server_activate()
        self._server.gateway = self
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def forward(self, request):
        """Host and the other headers go as they came, so a signature stays good."""
        connection = http.client.HTTPConnection(urlsplit(self.upstream).netloc)
        parts = urlsplit(request.target)
        target = parts.path + (f"?{parts.query}" if parts.query else "")
        try:
            connection.request(request.method, target, request.body or None, dict(request.headers))
            reply = connection.getresponse()
            return Reply(reply.status, reply.read(), dict(reply.headers))
        finally:
            connection.close()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        gateway = self.server.gateway
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, self.headers, body)
        gateway.requests.append(request)
        reply = gateway.answer(request) or gateway.forward(request)
        if reply is HANG_UP:
            self.close_connection = True
            return
        headers = {key.lower(): value for key, value in reply.headers.items()}
        headers.pop("transfer-encoding", None)
        if self.command != "HEAD" or "content-length" not in headers:
            headers["content-length"] = str(len(reply.body))
        self.send_response_only(reply.status)
        for key, value in headers.items():
            self.send_header(key, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(reply.body[: reply.cut_at])
        if reply.cut_at is not None:
            time.sleep(reply.then_wait)
            self.close_connection = True

    def handle(self):
        with contextlib.suppress(ConnectionError):  # a client may give up on a reply
            super().handle()

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

    def log_message(self, *arguments):
        pass


@pytest.fixture
def new_gateway():
    gateways = []

    def make(upstream=None, certificate=None):
        gateways.append(Gateway(upstream, certificate))
        return gateways[-1]

    yield make
    for gateway in gateways:
        gateway.stop()


@pytest.fixture
def certificate(tmp_path):
    path = tmp_path / "server.pem"
    options = ["-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"]
    names = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(["openssl", "req", *options, *names, "-keyout", path, "-out", path], check=True)
    return path
