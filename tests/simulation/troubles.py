"""An AWS that misbehaves throughout a random history."""

from random import Random

from ebbtide_sandbox import AwsFault, Kill, LostReply
from tests.simulation.invariants import OWNED_APIS, is_write

LAMBDA_ERRORS = (
    "Lambda.ServiceException",
    "Lambda.AWSLambdaException",
    "Lambda.SdkClientException",
    "Lambda.ClientExecutionTimeoutException",
    "Lambda.CodeArtifactUserPendingException",
    "Lambda.ResourceNotReadyException",
)


def upset_lambda(sandbox, random):
    """Begin one of Lambda's passing faults, and return its description."""
    if random.random() < 0.3:
        seconds = random.choice([5, 30, 120])
        sandbox.lambdas.throttle(seconds)
        return f"Lambda throttles for {seconds} s"
    error = random.choice(LAMBDA_ERRORS)
    # Only a broken connection or a time-out leaves the function running.
    when = random.choice(["before", "during", "after"] if "Client" in error else ["before", "after"])
    times = random.randint(1, 4)
    sandbox.lambdas.fail("*", error, times, when, seconds=120)
    return f"{error} {times} times, {when} the function"


class Troubles:
    def __init__(self, seed):
        random = self._random = Random(f"faults {seed}")
        self.staleness = random.choice([0, 0, 3, 10, 60])
        self._fault_rate = random.choice([0, 0.005, 0.02])
        self._lambda_fault_rate = random.choice([0, 0.2, 0.5])
        self.scenario = {
            "callSeconds": random.choice([0, 0.02, 0.2, 0.6]),
            "coldStartSeconds": random.choice([0, 1, 6]),
            "lambdaConcurrency": random.choice([None, None, 10, 3]),
        }

    def begin(self, sandbox):
        self._sandbox, random = sandbox, self._random
        sandbox.ecs.stale_reads(self.staleness, probability=0.5)
        for source in ("aws.ecs", "aws.states", "aws.cloudwatch"):
            drop, delay = random.choice([0, 0.3, 1]), (0, random.choice([1, 40]))
            sandbox.deliveries.events(source, drop=drop, duplicate=0.2, delay=delay)
        sandbox.deliveries.messages(duplicate=0.2, delay=(0, random.choice([0.01, 30])))
        sandbox.schedules.duplicate_deliveries(0.2)
        self._stop_intercepting = sandbox.intercept(before=self._before_call, after=self._after_call)

    def end(self):
        self._stop_intercepting()
        self._sandbox.ecs.stale_reads(0)
        self._sandbox.lambdas.stop_failing()

    def maybe_upset_lambda(self, within, tell):
        if self._random.random() < self._lambda_fault_rate:
            delay = self._random.uniform(0, within)
            self._sandbox.call_later(delay, lambda: tell(upset_lambda(self._sandbox, self._random)))

    def _before_call(self, call):
        if call.caller != "client" and self._random.random() < self._fault_rate:
            match self._random.choice(["throttle", "error", "slow", "kill"]):
                case "throttle":
                    raise AwsFault("SlowDown" if call.service == "s3" else "ThrottlingException", "Rate exceeded")
                case "error":
                    raise AwsFault("ServerException" if call.service == "ecs" else "InternalError", "Oops", 500)
                case "slow":
                    self._sandbox.sleep(self._random.uniform(0.1, 8))
                case "kill":
                    raise Kill

    def _after_call(self, call):
        # Writes to what a stack owns are few and the least forgiving, so they get more than their share.
        share = 5 if call.service in OWNED_APIS else 1
        if is_write(call) and self._random.random() < self._fault_rate * share:
            raise self._random.choice([LostReply, Kill])
