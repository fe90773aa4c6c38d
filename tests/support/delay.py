"""A TCP proxy on loopback that makes a server seem far away, and counts the round trips to it."""

import contextlib
import queue
import socket
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

CHUNK_BYTES = 1 << 20
CHUNKS_IN_FLIGHT = 1024


@dataclass
class Exchange:
    """What the client sent without waiting, and all that came back before it spoke again."""

    opening: bytes  # the first bytes sent
    began: float
    ended: float = 0  # 0 until there is an answer
    received: int = 0  # bytes


class Delay:
    """`with Delay(port) as far:` serves 127.0.0.1:port at far.port, `seconds` a round trip away.
    A new connection costs one more, as TCP's handshake does. Bandwidth is not limited.
    `edit` may change each chunk of the server's answers."""

    def __init__(
        self, port: int, seconds: float = 0.02, edit: Callable[[bytes], bytes] = bytes
    ) -> None:
        self.edit = edit
        self.seconds = seconds
        self.exchanges: list[Exchange] = []
        self._upstream = ("127.0.0.1", port)
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.port: int = self._listener.getsockname()[1]
        _start(self._accept)

    def __enter__(self) -> "Delay":
        return self

    def __exit__(self, *exception: object) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def longest_chain(self) -> list[Exchange]:
        """The most exchanges of which each began after the one before had ended."""
        chain: list[Exchange] = []
        for each in sorted(self.exchanges, key=lambda each: each.ended):
            if each.ended and (not chain or each.began >= chain[-1].ended):
                chain.append(each)
        return chain

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                _start(self._serve, self._listener.accept()[0])

    def _serve(self, client: socket.socket) -> None:
        with client, contextlib.suppress(OSError), socket.create_connection(self._upstream) as far:
            _Connection(self, client, far).run()


class _Connection:
    """The whole delay falls on the answers, which neither end can tell from half each way."""

    def __init__(self, proxy: Delay, client: socket.socket, server: socket.socket) -> None:
        self.proxy, self.client, self.server = proxy, client, server
        self.exchange = Exchange(b"", 0, ended=-1)  # takes a server's greeting
        self.answers: queue.Queue[tuple[float, bytes]] = queue.Queue(CHUNKS_IN_FLIGHT)
        for end in (client, server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def run(self) -> None:
        threads = [_start(self.collect), _start(self.deliver)]
        connected = time.monotonic() + self.proxy.seconds
        buffer = memoryview(bytearray(CHUNK_BYTES))
        with contextlib.suppress(OSError):
            while size := self.client.recv_into(buffer):
                if self.exchange.ended:
                    self.exchange = Exchange(bytes(buffer[: min(size, 1024)]), time.monotonic())
                    self.proxy.exchanges.append(self.exchange)
                _sleep_until(connected)
                self.server.sendall(buffer[:size])
        _stop_sending(self.server)
        for thread in threads:
            thread.join()

    def collect(self) -> None:
        with contextlib.suppress(OSError):
            while data := self.server.recv(CHUNK_BYTES):
                self.answers.put((time.monotonic() + self.proxy.seconds, self.proxy.edit(data)))
        self.answers.put((time.monotonic() + self.proxy.seconds, b""))

    def deliver(self) -> None:
        while True:
            due, data = self.answers.get()
            _sleep_until(due)
            if not data:
                return _stop_sending(self.client)
            self.exchange.ended = time.monotonic()
            self.exchange.received += len(data)
            try:
                self.client.sendall(data)
            except OSError:  # the client has gone, which the server must learn
                with contextlib.suppress(OSError):
                    self.server.shutdown(socket.SHUT_RDWR)


def _start(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


def _sleep_until(moment: float) -> None:
    if (left := moment - time.monotonic()) > 0:
        time.sleep(left)


def _stop_sending(end: socket.socket) -> None:
    with contextlib.suppress(OSError):
        end.shutdown(socket.SHUT_WR)
