"""Serves a sandbox on the loopback interface, with virtual time paced by the wall clock."""

import functools
import json
import math
import queue
import signal
import socketserver
import sys
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any, TextIO

from ebbtide_sandbox.calls import AwsFault, SandboxError
from ebbtide_sandbox.http_requests import describe
from ebbtide_sandbox.sandbox import Sandbox
from ebbtide_sandbox.scenario import Scenario
from ebbtide_sandbox.wire import Reply, Request, fault_reply

HOST = "127.0.0.1"
BODY_LIMIT = 256 * 1024 * 1024
CATCH_UP_SECONDS = 0.25  # When the world cannot keep the pace, clients wait no longer than this for their turn.

_OWN_HEADERS = ("content-length", "transfer-encoding", "connection", "server", "date", "status")
_Job = tuple[Request, "Future[Reply]"]


def serve(
    port: int = 0,
    speed: float = 1,
    scenario: Scenario | Mapping[str, Any] | None = None,
    call_log: Path | str | None = None,
    *,
    root: Path | None = None,
    alongside: Callable[[Sandbox, str], None] | None = None,
) -> None:
    """Blocks until SIGINT or SIGTERM. Call it from the main thread.

    `alongside` gets the sandbox and the endpoint, and runs like a `call_later` action. Serving ends when it does.
    """
    if not 0 < speed < math.inf:
        raise SandboxError("The speed must be a number above 0.")
    with ExitStack() as stack:
        try:
            server = stack.enter_context(_Server(port))
        except (OSError, OverflowError) as error:
            raise SandboxError(f"Cannot listen on {HOST}:{port}: {error}") from error
        try:
            log = stack.enter_context(Path(call_log).open("w")) if call_log else None
        except OSError as error:
            raise SandboxError(f"Cannot write the call log: {error}") from error
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, lambda *_: server.jobs.put(None)))

        started, start = time.perf_counter(), time.time()
        sandbox = stack.enter_context(Sandbox(scenario, root=root, start=start))
        sandbox.advance(time.perf_counter() - started)  # The time that loading took passes at its real pace.
        ready, ready_at = time.perf_counter(), sandbox.now
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        stack.callback(server.shutdown)
        endpoint = f"http://{HOST}:{server.server_address[1]}"
        if alongside:
            sandbox.call_later(0, lambda: _then_stop(lambda: alongside(sandbox, endpoint), server))
        else:
            print(json.dumps({"endpoint": endpoint}), flush=True)
        _pace(sandbox, server.jobs, lambda: ready_at + (time.perf_counter() - ready) * speed, speed, log)


def _then_stop(action: Callable[[], None], server: "_Server") -> None:
    try:
        action()
    finally:
        server.jobs.put(None)


def _pace(
    sandbox: Sandbox, jobs: "queue.SimpleQueue[_Job | None]", due: Callable[[], float], speed: float, log: TextIO | None
) -> None:
    scheduler = sandbox.scheduler
    answered: list[tuple[Future[Reply], Reply]] = []

    def answer(request: Request, future: "Future[Reply]") -> None:
        answered.append((future, sandbox.gateway.handle(request)))

    while True:
        arrived = []
        with suppress(queue.Empty):
            arrived.append(jobs.get(timeout=min(1, max(0, (scheduler.next_instant() - due()) / speed))))
            while True:
                arrived.append(jobs.get_nowait())

        target, patience = due(), time.perf_counter() + CATCH_UP_SECONDS
        while sandbox.now < target and time.perf_counter() < patience:
            sandbox.advance(min(scheduler.next_instant(), target) - sandbox.now)
        for job in filter(None, arrived):
            scheduler.spawn(functools.partial(answer, *job))
        sandbox.advance(0)

        _report(sandbox, log)  # First, so that a client that has its reply finds the call in the log.
        while answered:
            future, reply = answered.pop()
            future.set_result(reply)
        if None in arrived:
            return


def _report(sandbox: Sandbox, log: TextIO | None) -> None:
    if log:
        for call in sandbox.calls:
            print(json.dumps({key: getattr(call, key) for key in ("time", "caller", "service", "operation")}), file=log)
        log.flush()
    for crash in sandbox.scheduler.crashes:
        traceback.print_exception(crash)
    for line in sandbox.undelivered:
        print(f"An event was not delivered from {line}", file=sys.stderr)
    # Nobody can read these records, and a server may run for days.
    for record in (sandbox.calls, sandbox.events, sandbox.logs, sandbox.invocations, sandbox.undelivered):
        record.clear()
    sandbox.scheduler.crashes.clear()


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, port: int) -> None:
        super().__init__((HOST, port), _Connection)
        self.jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()


class _Connection(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def _answer(self) -> None:
        try:
            request = describe(self.command, self.path, dict(self.headers), self._read_body())
        except AwsFault as fault:
            self.close_connection = True
            reply = fault_reply("json", fault)
        else:
            future: Future[Reply] = Future()
            self.server.jobs.put((request, future))
            reply = future.result()

        self.send_response(reply.status)
        length = str(len(reply.body))
        for name, value in reply.headers.items():
            if name.lower() not in _OWN_HEADERS:
                self.send_header(name, value)
            elif name.lower() == "content-length" and self.command == "HEAD":
                length = value
        self.send_header("Content-Length", length)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(reply.body)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = _answer

    def _read_body(self) -> bytes:
        try:
            if "chunked" not in self.headers.get("Transfer-Encoding", ""):
                return self._read(int(self.headers.get("Content-Length", 0)), BODY_LIMIT)
            body = bytearray()
            while size := int(self.rfile.readline(1024).partition(b";")[0], 16):
                body += self._read(size, BODY_LIMIT - len(body))
                self.rfile.readline(1024)
            while self.rfile.readline(1024).strip():
                pass
            return bytes(body)
        except ValueError:
            raise AwsFault("BadRequest", "The body's length is unreadable.") from None

    def _read(self, size: int, room: int) -> bytes:
        if not 0 <= size <= room:
            raise AwsFault("RequestEntityTooLarge", f"The sandbox takes bodies of up to {BODY_LIMIT} bytes.", 413)
        return self.rfile.read(size)

    def log_message(self, format: str, *args: Any) -> None:
        """The call log takes the place of an access log."""
