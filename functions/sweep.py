"""On a schedule: finish dead runs whose status event was lost, and tear down stacks that have expired."""

import time

from aws_lambda_powertools.utilities.typing import LambdaContext

from ebbtide.lifecycle.sweeping import find_chores
from ebbtide.model.base import Json
from ebbtide.runtime.settings import Settings
from ebbtide.runtime.telemetry import logger


def handler(event: Json, context: LambdaContext) -> None:
    failures = []
    for chore in find_chores(Settings.load(), time.time(), context):
        try:
            chore()
        except Exception as error:  # One stack's trouble must not keep the others waiting.
            logger.exception("A chore failed")
            failures.append(error)
    if failures:
        raise failures[0]
