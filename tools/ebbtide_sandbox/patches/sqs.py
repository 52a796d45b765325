"""Long polling on the virtual clock, and Lambda's SQS poller in place of moto's push from inside SendMessage."""

import copy
import functools
import json
from typing import Any

from moto.sqs.models import Queue, SQSBackend

from ebbtide_sandbox import _senders
from ebbtide_sandbox._lambda_service import THROTTLED
from ebbtide_sandbox.backends import backend
from ebbtide_sandbox.calls import REGION, Json
from ebbtide_sandbox.deliveries import Deliveries
from ebbtide_sandbox.functions import PAYLOAD_LIMIT, Functions, Invocation
from ebbtide_sandbox.patches.patcher import Patcher
from ebbtide_sandbox.scheduler import TICK, Scheduler, Signal, Timer


class Queues:
    """Nothing polls. A queue is looked at when a message arrives or becomes visible."""

    def __init__(self, scheduler: Scheduler, deliveries: Deliveries, functions: Functions) -> None:
        self._scheduler = scheduler
        self._deliveries = deliveries
        self._functions = functions
        self._arrivals: dict[str, Signal] = {}
        self._next_looks: dict[str, Timer] = {}

    def apply(self, patcher: Patcher) -> None:
        @patcher.around(Queue, "add_message")
        def add(original: Any, queue: Any, message: Any) -> None:
            mappings, queue.lambda_event_source_mappings = queue.lambda_event_source_mappings, {}
            dead_letter = message.approximate_receive_count > 0
            if not dead_letter:
                message.sender_id = _senders.current.get() or message.sender_id
            for delay in [0] if dead_letter else self._deliveries.message_delays():
                delivered = copy.deepcopy(message)
                if delay:
                    delivered.delayed_until = max(message.delayed_until, self._scheduler.now * 1000) + delay * 1000
                original(queue, delivered)
            queue.lambda_event_source_mappings = mappings
            self._look_after(0, queue)

        @patcher.around(SQSBackend, "change_message_visibility")
        def change_visibility(original: Any, *args: Any, **kwargs: Any) -> None:
            original(*args, **kwargs)
            self.wake_all()

        @patcher.around(SQSBackend, "receive_message")
        def receive(original: Any, sqs: Any, name: str, count: int, wait: int, *args: Any) -> Any:
            end = round(self._scheduler.now + wait, 3)
            while not (messages := original(sqs, name, count, 0, *args)) and self._scheduler.now < end:
                self._arrivals.setdefault(name, Signal(self._scheduler)).wait(end - self._scheduler.now)
            if messages:
                self._look_when_visible(sqs.get_queue(name))
            return messages

    def wake_all(self) -> None:
        for queue in backend("sqs").queues.values():
            self._look_after(0, queue)

    def _look_after(self, delay: float, queue: Any) -> None:
        planned = self._next_looks.get(queue.name)
        if planned:
            if planned.when <= self._scheduler.now + delay:
                return
            planned.cancel()
        self._next_looks[queue.name] = self._scheduler.call_later(delay, lambda: self._look(queue))

    def _look_when_visible(self, queue: Any) -> None:
        hidden = [message for message in queue._messages if message.delayed or not message.visible]
        if hidden:
            first = min(max(message.visible_at, message.delayed_until) for message in hidden) / 1000
            self._look_after(first - self._scheduler.now + TICK, queue)

    def _look(self, queue: Any) -> None:
        self._next_looks.pop(queue.name, None)
        if backend("sqs").queues.get(queue.name) is not queue:
            return
        if arrival := self._arrivals.pop(queue.name, None):
            arrival.set()
        for mapping in queue.lambda_event_source_mappings.values():
            while mapping.enabled and (batch := self._receive(queue, mapping)):
                self._scheduler.spawn(functools.partial(self._process, queue, mapping, batch))
        self._look_when_visible(queue)

    def _receive(self, queue: Any, mapping: Any) -> list[Json]:
        sizes = [len(json.dumps(message.body)) + 2048 for message in queue.messages[: mapping.batch_size]]
        while len(sizes) > 1 and sum(sizes) > PAYLOAD_LIMIT:
            sizes.pop()
        visibility = max(1, int(queue.visibility_timeout))
        messages = backend("sqs").receive_message(queue.name, max(1, len(sizes)), 0, visibility, ["All"])
        return [_record(queue, message) for message in messages]

    def _process(self, queue: Any, mapping: Any, batch: list[Json]) -> None:
        # The poller holds a throttled batch and tries again, for as long as the messages stay hidden.
        hidden_until = self._scheduler.now + int(queue.visibility_timeout)
        invocation = self._functions.invoke_with_backoff(
            mapping.function_arn, json.dumps({"Records": batch}), hidden_until, lambda fault: fault.code == THROTTLED
        )
        failed = _failures(invocation, mapping, {record["messageId"] for record in batch})
        for record in batch:
            handle = record["receiptHandle"]
            if record["messageId"] not in failed and any(m.had_receipt_handle(handle) for m in queue._messages):
                queue.delete_message(handle)
        self._look_after(0, queue)


def _failures(invocation: Invocation | None, mapping: Any, batch: set[str]) -> set[str]:
    """A report that is malformed, or names an unknown message, fails the whole batch."""
    if invocation is None or invocation.error:
        return batch
    if "ReportBatchItemFailures" not in (mapping.function_response_types or []):
        return set()
    try:
        report = json.loads(invocation.reply) or {}
        failed = {item["itemIdentifier"] for item in report.get("batchItemFailures") or []}
    except (AttributeError, KeyError, TypeError):
        return batch
    return failed if failed <= batch else batch


def _record(queue: Any, message: Any) -> Json:
    return {
        "messageId": message.id,
        "receiptHandle": message.receipt_handle,
        "body": message.body,
        "attributes": {
            "ApproximateReceiveCount": str(message.approximate_receive_count),
            "SentTimestamp": str(message.sent_timestamp),
            "SenderId": message.sender_id,
            "ApproximateFirstReceiveTimestamp": str(message.approximate_first_receive_timestamp),
        },
        "messageAttributes": {
            name: {"stringValue": value.get("StringValue"), "dataType": value.get("DataType")}
            for name, value in message.message_attributes.items()
        },
        "md5OfBody": message.body_md5,
        "eventSource": "aws:sqs",
        "eventSourceARN": queue.queue_arn,
        "awsRegion": REGION,
    }
