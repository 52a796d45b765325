"""Stands in for Lambda's runtime in a fresh process, and prints what that process spent.

    runtime.py import STATEMENT     time an import
    runtime.py replay MODULE TAPE   import a handler, and play its recorded invocations

It imports nothing of the project, and next to nothing at all before the clock starts.
"""

import json
import sys
import time
from typing import Any


def replay(module: str, path: str) -> dict[str, Any]:
    began = time.process_time()
    handler = __import__(module).handler
    imported = time.process_time() - began

    import io
    import pickle
    from types import SimpleNamespace

    from botocore.awsrequest import AWSResponse
    from botocore.httpsession import URLLib3Session
    from urllib3 import HTTPResponse

    now = invoked_at = 0.0

    def send(_: object, request: Any) -> Any:
        nonlocal now
        now, method, target, status, headers, body = pickle.load(tape)
        if (request.method, request.headers.get("X-Amz-Target", b"").decode()) != (method, target):
            raise SystemExit(f"{module} left its recording at {method} {target}.")
        return AWSResponse(request.url, status, headers, HTTPResponse(io.BytesIO(body), preload_content=False))

    def sleep(seconds: Any) -> None:
        nonlocal now
        now += seconds

    URLLib3Session.send = send
    time.time, time.sleep = lambda: now, sleep
    context = SimpleNamespace(get_remaining_time_in_millis=lambda: int(1000 * (invoked_at + 60 - now)))
    seconds, at_start = [], peak_megabytes()
    with open(path, "rb") as tape:  # noqa: PTH123
        while tape.peek(1):
            invoked_at, event, reply = pickle.load(tape)
            now = invoked_at
            began = time.process_time()
            answer = handler(event, context)
            seconds.append(time.process_time() - began)
            if json.loads(json.dumps(answer)) != json.loads(reply):
                raise SystemExit(f"{module} answered {answer}, where its recording has {reply}.")
    return {"import": imported, "invocations": seconds, "megabytes": peak_megabytes(), "atStart": at_start}


def peak_megabytes() -> float:
    if sys.platform == "linux":  # There, getrusage would count the parent's memory from before the exec.
        with open("/proc/self/status") as status:  # noqa: PTH123
            return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def time_import(statement: str) -> dict[str, Any]:
    began = time.process_time()
    exec(statement, {"__name__": "__main__"})
    return {"import": time.process_time() - began}


if __name__ == "__main__":
    print(json.dumps(replay(*sys.argv[2:]) if sys.argv[1] == "replay" else time_import(sys.argv[2])))
