"""moto's services: reaching them, and saving and restoring their state."""

import copy
import functools
import importlib
import io
import pickle
import re
import threading
import weakref
from types import FunctionType
from typing import Any

from moto.backend_index import backend_url_patterns
from moto.backends import get_backend
from moto.core.base_backend import BackendDict
from moto.core.model_instances import reset_model_data
from moto.core.request import Request as MotoRequest
from moto.s3.models import s3_backends
from moto.stepfunctions.parser.models import stepfunctions_parser_backends
from moto.stepfunctions.parser.utils import TMP_THREADS
from werkzeug.exceptions import HTTPException

from ebbtide_sandbox.calls import ACCOUNT, REGION, AwsFault
from ebbtide_sandbox.process import randomness_untouched
from ebbtide_sandbox.wire import Reply, Request

_AUTHORIZATION = f"AWS4-HMAC-SHA256 Credential=sandbox/20260101/{REGION}/{{}}/aws4_request, Signature=0"
_LOCKS = {type(make()): make for make in (threading.Lock, threading.RLock, threading.Condition)}


def backend(service: str) -> Any:
    if service == "stepfunctions":
        return stepfunctions_parser_backends[ACCOUNT][REGION]
    return _backends_of(service)[ACCOUNT]["aws" if service in ("iam", "s3") else REGION]


@functools.cache
def _backends_of(service: Any) -> Any:
    with randomness_untouched():
        return get_backend(service)


def ask_moto(request: Request) -> Reply:
    url = f"https://{request.host}{request.path}"
    address = url.partition("?")[0]
    handler = next((handler for pattern, handler in _routes(request.host) if pattern.match(address)), None)
    headers = {name: value for name, value in request.headers.items() if name.lower() not in ("host", "authorization")}
    headers["Authorization"] = _AUTHORIZATION.format(request.service)
    translated = MotoRequest.from_primitives(request.method, url, headers, request.body)
    try:
        if handler is None:
            raise NotImplementedError
        status, reply_headers, body = handler(translated, translated.raw_url, translated.headers)
    except HTTPException as error:
        status, reply_headers, body = error.code, error.get_headers(), error.get_body()
    except NotImplementedError:
        raise AwsFault("NotImplemented", f"The sandbox has no {request.service} {request.operation}.") from None
    return Reply(
        int(status),
        body.encode() if isinstance(body, str) else body or b"",
        {name: str(value) for name, value in dict(reply_headers).items()},
    )


@functools.cache
def _routes(host: str) -> list[tuple[re.Pattern[str], Any]]:
    routes = []
    for service in dict.fromkeys(name for name, pattern in backend_url_patterns if pattern.match(f"https://{host}/")):
        with randomness_untouched():
            urls = importlib.import_module(f"moto.{service}.urls")
        for base in urls.url_bases:
            routes += [(re.compile(path.format(base)), handler) for path, handler in urls.url_paths.items()]
    return routes


def forget_everything() -> None:
    for account in s3_backends.values():
        account.reset()  # Closes the objects' temporary files.
    for backends in BackendDict._instances:  # type: ignore[misc]
        for account in backends.values():
            account.clear()
        backends.clear()
    BackendDict._instances.clear()  # type: ignore[misc]
    reset_model_data()
    TMP_THREADS.clear()


class Snapshot:
    """The state of every service in use. Restoring it is far quicker than creating a stack again."""

    def __init__(self) -> None:
        self._services = list(BackendDict._instances)  # type: ignore[misc]
        self._bucket_accounts = dict(s3_backends.bucket_accounts)
        saved = io.BytesIO()
        self._keys: list[Any] = []
        _Pickler(saved, self._keys).dump([dict(service[ACCOUNT]) for service in self._services])
        self._state = saved.getvalue()

    def restore(self) -> None:
        for service, regions in zip(self._services, _Unpickler(self._state, self._keys).load(), strict=True):
            service[ACCOUNT].update(regions)
        s3_backends.bucket_accounts.update(self._bucket_accounts)


class _Unpickler(pickle.Unpickler):
    def __init__(self, state: bytes, keys: list[Any]) -> None:
        super().__init__(io.BytesIO(state))
        self._keys = keys

    def persistent_load(self, index: int) -> Any:
        return self._keys[index]


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, keys: list[Any]) -> None:
        super().__init__(file)
        self._keys = keys

    def persistent_id(self, value: Any) -> int | None:
        """SNS's signing key and certificate cannot be pickled. They never change, so they are shared."""
        if not type(value).__module__.startswith("cryptography."):
            return None
        self._keys.append(value)
        return len(self._keys) - 1

    def reducer_override(self, value: Any) -> Any:
        if type(value) in _LOCKS:
            return _LOCKS[type(value)], ()
        if isinstance(value, weakref.WeakValueDictionary):
            return weakref.WeakValueDictionary, (), None, None, iter(value.items())
        if isinstance(value, FunctionType) and value.__name__ == "<lambda>":  # A defaultdict's factory.
            return functools.partial, (copy.copy, value())
        return NotImplemented
