"""Lends the process's clock, randomness and AWS configuration to a sandbox."""

import functools
import os
import random
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import boto3
from moto.moto_api._internal import mock_random
from requests.adapters import HTTPAdapter

from ebbtide_sandbox.calls import REGION, AwsFault
from ebbtide_sandbox.patches.patcher import Patcher
from ebbtide_sandbox.scheduler import Scheduler

AWS_ENVIRONMENT = {
    "AWS_ACCESS_KEY_ID": "sandbox",
    "AWS_SECRET_ACCESS_KEY": "sandbox",
    "AWS_REGION": REGION,
    "AWS_DEFAULT_REGION": REGION,
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
}

_uuid_random = random.Random()
_GENERATORS: tuple[Any, ...] = (random, mock_random, _uuid_random)


@functools.cache
def session() -> boto3.Session:
    """One for all sandboxes, since it caches the service models."""
    return boto3.Session(aws_access_key_id="sandbox", aws_secret_access_key="sandbox", region_name=REGION)


def isolate(patcher: Patcher) -> None:
    """Hide the user's own AWS configuration, and stop moto from reaching out (to an SNS subscriber, for one)."""

    def take_aws_settings() -> dict[str, str]:
        return {name: os.environ.pop(name) for name in list(os.environ) if name.startswith(("AWS_", "MOTO_"))}

    def refuse(*_: object, **__: object) -> None:
        raise AwsFault("NotImplemented", "The sandbox makes no HTTP requests.")

    patcher.callback(os.environ.update, take_aws_settings())
    patcher.callback(take_aws_settings)
    os.environ.update(AWS_ENVIRONMENT)
    patcher.set(boto3, "DEFAULT_SESSION", session())
    patcher.set(HTTPAdapter, "send", refuse)


def follow_clock(patcher: Patcher, scheduler: Scheduler) -> None:
    """time-machine moves the date; this moves sleeping and the monotonic clock. Other threads keep real ones."""
    real_sleep, real_monotonic = time.sleep, time.monotonic
    offset = int(real_monotonic()) + 1 - scheduler.now

    def sleep(seconds: float) -> None:
        if time.sleep is sleep and scheduler.on_own_thread:
            scheduler.wait(seconds)
        else:
            real_sleep(seconds)

    def monotonic() -> float:
        return scheduler.now + offset if time.monotonic is monotonic and scheduler.on_own_thread else real_monotonic()

    patcher.set(time, "sleep", sleep)
    patcher.set(time, "monotonic", monotonic)


def seed_randomness(patcher: Patcher, seed: object) -> None:
    patcher.enter_context(randomness_untouched())
    for index, generator in enumerate(_GENERATORS):
        generator.seed(f"{seed}/{index}")
    patcher.set(uuid, "os", SimpleNamespace(**{**vars(os), "urandom": _uuid_random.randbytes}))


@contextmanager
def randomness_untouched() -> Iterator[None]:
    """For work done once per process, such as an import, which would otherwise make a replay differ."""
    states = [generator.getstate() for generator in _GENERATORS]
    try:
        yield
    finally:
        for generator, state in zip(_GENERATORS, states, strict=True):
            generator.setstate(state)
