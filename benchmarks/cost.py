"""List prices in us-east-1, without any free tier, times what the sandbox counted."""

import json
import math
from collections import Counter

from benchmarks import CALL_SECONDS
from benchmarks.figures import Figure, Section, table
from benchmarks.layer import Layer
from benchmarks.replays import Recorder, module_of
from benchmarks.traces import Trace, fleet, rollouts_take, trace, with_preflight
from ebbtide_sandbox.calls import CLIENT, Call
from ebbtide_sandbox.functions import Invocation
from tests.driver import Driver
from tests.stacks import like, web_stack

HOURS_A_MONTH = 730
PRICES = {
    "Step Functions transitions": 25e-6,
    "Lambda requests": 0.2e-6,
    "Lambda GB-seconds": 13.3334e-6,
    "S3 writes": 5e-6,
    "S3 reads": 0.4e-6,
    "DynamoDB write units": 0.625e-6,
    "DynamoDB read units": 0.125e-6,
    "KMS requests": 3e-6,
    "SQS requests": 0.4e-6,
    "EventBridge events": 1e-6,
    "Scheduler invocations": 1e-6,
    "CloudWatch requests": 10e-6,
    "Log kilobytes": 0.5 / 2**20,
    "X-Ray traces": 5e-6,
    "Custom metric hours": 0.3 / HOURS_A_MONTH,
}
_UNITS = {
    ("s3", "PutObject"): "S3 writes",
    ("s3", "GetObject"): "S3 reads",
    ("dynamodb", "GetItem"): "DynamoDB read units",
    ("dynamodb", "Query"): "DynamoDB read units",
    ("dynamodb", "PutItem"): "DynamoDB write units",
    ("dynamodb", "UpdateItem"): "DynamoDB write units",
    ("dynamodb", "DeleteItem"): "DynamoDB write units",
    ("cloudwatch", "DescribeAlarms"): "CloudWatch requests",
    ("events", "PutEvents"): "EventBridge events",
}
_FREE_OPERATIONS = {("s3", "DeleteObject")}
_FREE_SERVICES = {"ecs", "stepfunctions", "ec2", "iam", "application-autoscaling"}

# What the sandbox cannot count.
_MEGABYTES_A_CORE = 1769
_PLATFORM_LOG_BYTES = 500
_IDLE_POLLS_AN_HOUR = 5 * 3600 / 20

Bill = dict[str, float]


def measure(layer: Layer) -> Section:
    with Driver() as sandbox:
        sandbox.given(with_preflight(sandbox, fleet(1, "v1")))
        recorder, updates = Recorder(sandbox), []
        for seconds in (20, 120):
            sandbox.advance(60)
            rollouts_take(sandbox, seconds)
            updates.append(trace(sandbox, with_preflight(sandbox, fleet(1, f"v{seconds}"))))
        calls, invocations = len(sandbox.calls), len(sandbox.invocations)
        sandbox.advance(3600)
        idle_calls = [call for call in sandbox.calls[calls:] if call.caller != CLIENT]
        idle_invocations = sandbox.invocations[invocations:]
        sandbox.alarms.add("errors")
        baked = with_preflight(sandbox, fleet(1, "baked"))
        baked["options"] |= {"bakeSeconds": 3600, "alarms": ["errors"]}
        updates.append(trace(sandbox, baked))
        sandbox.given(web_stack(name="jobs") | {"tasks": [like("report", when="manual")]})
        sandbox.ecs.set_image("example/web:v1", after_seconds=10)
        updates.append(trace(sandbox, {"action": "run", "stack": "jobs", "task": "report"}))

    quick, slow, bake, job = (_update(each, recorder, layer) for each in updates)
    job["Scheduler invocations"] = 1
    jobs = {unit: count * HOURS_A_MONTH * (1 if unit == "Custom metric hours" else 60) for unit, count in job.items()}
    hour = _functions(idle_calls, idle_invocations, recorder, layer, is_always_cold=True)
    hour |= {"SQS requests": _IDLE_POLLS_AN_HOUR, "X-Ray traces": len(idle_invocations)}
    idle = {unit: count * HOURS_A_MONTH for unit, count in hour.items()}
    shared = quick["Custom metric hours"] * PRICES["Custom metric hours"]
    rows = [
        [unit, f"${price * 1e6:,.4g}", *(f"{bill.get(unit, 0):,.0f}" for bill in (quick, slow, bake, job, idle))]
        for unit, price in PRICES.items()
    ]
    return Section(
        [
            Figure("One update, 20 s rollout", _total(quick) - shared, "${:.4f}", 0.002),
            Figure("One update, 120 s rollout", _total(slow) - shared, "${:.4f}", 0.002),
            Figure("The first, alone in its hour and so paying for the metrics", _total(quick), "${:.4f}", 0.002),
            Figure("The second, likewise", _total(slow), "${:.4f}", 0.002),
            Figure("The second with an hour's bake and an alarm", _total(bake), "${:.4f}", 0.01),
            Figure("An idle month, with one stack", _total(idle), "${:.2f}", 1),
            Figure("A month of a 10 s job every minute, without the task itself", _total(jobs), "${:.0f}"),
        ],
        [
            table(
                (
                    "Unit",
                    "Price of a million",
                    "20 s rollout",
                    "120 s rollout",
                    "With a bake",
                    "10 s job",
                    "Idle month",
                ),
                rows,
            )
        ],
    )


def _total(bill: Bill) -> float:
    return sum(count * PRICES[unit] for unit, count in bill.items())


def _update(update: Trace, recorder: Recorder, layer: Layer) -> Bill:
    return _functions(update.calls, update.invocations, recorder, layer, is_always_cold=False) | {
        "Step Functions transitions": update.transitions,
        "SQS requests": 3,  # Send, receive and delete.
        "X-Ray traces": 1 + sum(each.function.startswith("On") for each in update.invocations),
        "Custom metric hours": len({name for each in update.invocations for name in _metrics(each.logs)}),
    }


def _functions(
    calls: list[Call], invocations: list[Invocation], recorder: Recorder, layer: Layer, *, is_always_cold: bool
) -> Bill:
    bill: Bill = dict(Counter(unit for call in calls for unit in _units(call)))
    gigabyte_seconds = 0.0
    for module, usage in recorder.replay(layer, invocations).items():
        cpu = usage.cold_start * len(usage.invocations) if is_always_cold else usage.importing + sum(usage.invocations)
        waiting = CALL_SECONDS * sum(module_of(call.caller) == module for call in calls)
        megabytes = recorder.megabytes[module]
        gigabyte_seconds += (cpu * max(1, _MEGABYTES_A_CORE / megabytes) + waiting) * megabytes / 1024
    # DynamoDB asks KMS for the table's key once for each caller in five minutes.
    key_users = {(call.caller, (call.time - calls[0].time) // 300) for call in calls if call.service == "dynamodb"}
    logged = sum(_PLATFORM_LOG_BYTES + len("\n".join(each.logs)) for each in invocations)
    return bill | {
        "Lambda requests": len(invocations),
        "Lambda GB-seconds": gigabyte_seconds,
        "KMS requests": len(key_users),
        "Log kilobytes": logged / 1024,
    }


def _units(call: Call) -> list[str]:
    if call.service in _FREE_SERVICES or (call.service, call.operation) in _FREE_OPERATIONS:
        return []
    unit = _UNITS[call.service, call.operation]  # A call without a price must not pass as free.
    return [unit] * (math.ceil(len(json.dumps(call.params)) / 1024) if unit == "DynamoDB write units" else 1)


def _metrics(lines: list[str]) -> list[str]:
    groups = (group for line in lines if '"_aws"' in line for group in json.loads(line)["_aws"]["CloudWatchMetrics"])
    return [
        f"{metric['Name']} {names}" for group in groups for metric in group["Metrics"] for names in group["Dimensions"]
    ]
