"""A proxy in front of a test metastore, which can hold up or lose chosen calls."""

import socket
import socketserver
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from thrift.protocol.TBinaryProtocol import TBinaryProtocol
from thrift.Thrift import TType
from thrift.transport.TTransport import TTransportBase

# Gets a function that passes the call on and returns the reply. Returning None hangs up.
Interference = Callable[[Callable[[], bytes]], bytes | None]


class _Recorder(TTransportBase):
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.seen = b""

    def read(self, size: int) -> bytes:
        if not (data := self.connection.recv(size)):
            raise EOFError
        self.seen += data
        return data


def _read_message(connection: socket.socket) -> tuple[str, bytes]:
    recorder = _Recorder(connection)
    protocol = TBinaryProtocol(recorder)
    name = protocol.readMessageBegin()[0]
    protocol.skip(TType.STRUCT)
    return name, recorder.seen


class ThriftProxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.uri = f"thrift://127.0.0.1:{self.server_address[1]}"
        self.calls: list[str] = []
        self._port = port
        self._planned: dict[str, Interference] = {}
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def once(self, method: str, interference: Interference) -> None:
        self._planned[method] = interference

    def finish_request(self, request: Any, client_address: Any) -> None:
        with (
            suppress(EOFError, OSError),
            socket.create_connection(("127.0.0.1", self._port)) as server,
        ):
            while True:
                name, message = _read_message(request)
                self.calls.append(name)

                def forward(message: bytes = message, server: socket.socket = server) -> bytes:
                    server.sendall(message)
                    return _read_message(server)[1]

                def forward_alone(message: bytes = message) -> bytes:
                    with socket.create_connection(("127.0.0.1", self._port)) as own:
                        return forward(message, own)

                interference = self._planned.pop(name, None)
                reply = interference(forward_alone) if interference else forward()
                if reply is None:
                    return
                request.sendall(reply)
