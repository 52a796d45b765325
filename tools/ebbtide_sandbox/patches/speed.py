"""Caches work that moto and botocore repeat for every request or state, and silences moto's logging."""

import functools
import logging
import os
import uuid
from typing import Any

from botocore import parsers
from botocore.useragent import UserAgentString
from moto.core import base_backend, responses
from moto.core.base_backend import AccountSpecificBackend
from moto.stepfunctions.parser.asl.component.common.path import result_path
from moto.stepfunctions.parser.asl.component.eval_component import EvalComponent
from moto.stepfunctions.parser.asl.parse.asl_parser import AmazonStateLanguageParser
from moto.stepfunctions.parser.asl.utils import json_path

from ebbtide_sandbox.calls import ACCOUNT, REGION
from ebbtide_sandbox.patches.patcher import Patcher

_PURE: list[tuple[Any, str]] = [(json_path, "parse"), (result_path, "parse"), (responses, "method_names_from_class")]
_CACHED = [(owner, name, functools.cache(getattr(owner, name))) for owner, name in _PURE]
_parse_definition = functools.lru_cache(maxsize=64)(AmazonStateLanguageParser.parse)
_parse_timestamp = functools.lru_cache(maxsize=4096)(parsers.DEFAULT_TIMESTAMP_PARSER)


def apply(patcher: Patcher) -> None:
    for owner, name, cached in _CACHED:
        patcher.set(owner, name, cached)
    patcher.set(AmazonStateLanguageParser, "parse", staticmethod(_parse_definition))
    patcher.set(responses.BaseResponse, "get_current_account", lambda _: ACCOUNT)
    patcher.set(AccountSpecificBackend, "_generate_regions", lambda *_: [REGION])
    patcher.set(parsers, "DEFAULT_TIMESTAMP_PARSER", _parse_timestamp)
    patcher.set(UserAgentString, "to_string", lambda _: "sandbox")

    # These ids are drawn once per process, so they must not come from a sandbox's seed.
    patcher.set(EvalComponent, "heap_key", property(lambda component: str(id(component))))
    patcher.set(base_backend, "uuid4", lambda: uuid.UUID(bytes=os.urandom(16)))

    for name in ("_log_failure_event_exception", "_log_exception", "_log_evaluation_step"):
        patcher.set(EvalComponent, name, lambda *_, **__: None)
    logger = logging.getLogger("moto")
    patcher.set(logger, "propagate", False)
    patcher.set(logger, "handlers", [logging.NullHandler()])
