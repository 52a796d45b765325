"""Handlers that do what their event tells them to."""

import json
import os
import sys
import time
import uuid

import boto3
from aws_lambda_powertools import Logger
from botocore.exceptions import ClientError

logger = Logger(service="probe")
clients = {}


def call(service, method, params):
    if service not in clients:
        clients[service] = boto3.client(service)
    try:
        getattr(clients[service], method)(**params)
    except ClientError as error:
        return error.response["Error"]
    return "ok"


def handler(event, context):
    order = event.get("detail", event)
    if "say" in order:
        print(order["say"])
        print(order["say"], file=sys.stderr)
        logger.info(order["say"])
    try:
        time.sleep(order.get("sleep", 0))
        results = [call(*each) for each in order.get("calls", [])]
    finally:
        for each in order.get("finally", []):
            call(*each)
    if "raise" in order:
        raise type(order["raise"], (Exception,), {})("as ordered")
    return {
        "results": results,
        "environment": dict(os.environ),
        "remaining": context.get_remaining_time_in_millis(),
        "id": str(uuid.uuid4()),
        "padding": "x" * order.get("pad", 0),
    }


def on_messages(event, context):
    bodies = {record["messageId"]: record["body"] for record in event["Records"]}
    if "crash" in bodies.values():
        raise json.JSONDecodeError("as ordered", "", 0)
    failed = [id_ if body == "poison" else "unknown" for id_, body in bodies.items() if body in ("poison", "misreport")]
    return {"batchItemFailures": [{"itemIdentifier": id_} for id_ in failed]}
