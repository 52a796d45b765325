"""Caches work that moto repeats for every request or state, and silences its logging."""

import functools
import logging
import os
import uuid
from typing import Any

from moto.core import base_backend, responses
from moto.core.base_backend import AccountSpecificBackend
from moto.core.serialize import BaseJSONSerializer
from moto.stepfunctions.parser.asl.component.common.path import result_path
from moto.stepfunctions.parser.asl.component.eval_component import EvalComponent
from moto.stepfunctions.parser.asl.parse.asl_parser import AmazonStateLanguageParser
from moto.stepfunctions.parser.asl.utils import json_path

from ebbtide_sandbox.calls import ACCOUNT, REGION
from ebbtide_sandbox.patches.patcher import Patcher

_PURE: list[tuple[Any, str]] = [(json_path, "parse"), (result_path, "parse"), (responses, "method_names_from_class")]
_CACHED = [(owner, name, functools.cache(getattr(owner, name))) for owner, name in _PURE]
_parse_definition = functools.lru_cache(maxsize=64)(AmazonStateLanguageParser.parse)


def apply(patcher: Patcher) -> None:
    for owner, name, cached in _CACHED:
        patcher.set(owner, name, cached)
    patcher.set(AmazonStateLanguageParser, "parse", staticmethod(_parse_definition))
    patcher.set(responses.BaseResponse, "get_current_account", lambda _: ACCOUNT)
    patcher.set(AccountSpecificBackend, "_generate_regions", lambda *_: [REGION])

    @patcher.around(BaseJSONSerializer, "_serialize_type_structure")
    def serialize(original: Any, serializer: Any, serialized: Any, value: Any, shape: Any, key: str) -> None:
        # moto would look for all ten types of a DynamoDB value, each under several spellings.
        if shape.name == "AttributeValue" and isinstance(value, dict) and value.keys() in ({"S"}, {"N"}, {"BOOL"}):
            serialized[key] = value
        else:
            original(serializer, serialized, value, shape, key)

    # These ids are drawn once per process, so they must not come from a sandbox's seed.
    patcher.set(EvalComponent, "heap_key", property(lambda component: str(id(component))))
    patcher.set(base_backend, "uuid4", lambda: uuid.UUID(bytes=os.urandom(16)))

    for name in ("_log_failure_event_exception", "_log_exception", "_log_evaluation_step"):
        patcher.set(EvalComponent, name, lambda *_, **__: None)
    logger = logging.getLogger("moto")
    patcher.set(logger, "propagate", False)
    patcher.set(logger, "handlers", [logging.NullHandler()])
