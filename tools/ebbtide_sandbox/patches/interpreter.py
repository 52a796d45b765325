"""Puts moto's Step Functions interpreter on the virtual clock, and corrects it where it differs from AWS."""

import functools
import io
import sys
import threading
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from botocore.exceptions import ClientError
from moto.stepfunctions.parser.asl.component.common.error_name.error_equals_decl import ErrorEqualsDecl
from moto.stepfunctions.parser.asl.component.state.exec.execute_state import ExecutionState
from moto.stepfunctions.parser.asl.component.state.exec.state_task import lambda_eval_utils
from moto.stepfunctions.parser.asl.component.state.exec.state_task.service.state_task_service import StateTaskService
from moto.stepfunctions.parser.asl.component.state.wait.wait_function.wait_function import WaitFunction
from moto.stepfunctions.parser.asl.eval.event.event_manager import EventManager
from moto.stepfunctions.parser.asl.utils import boto_client

from ebbtide_sandbox import process
from ebbtide_sandbox.calls import AwsFault, Json
from ebbtide_sandbox.functions import Functions
from ebbtide_sandbox.iam.authorizer import Authorizer
from ebbtide_sandbox.iam.needs import Need
from ebbtide_sandbox.patches.executions import Executions
from ebbtide_sandbox.patches.patcher import Patcher
from ebbtide_sandbox.scheduler import Scheduler, Signal

_BEYOND_STATES_ALL = ("States.Runtime", "States.DataLimitExceeded")


class _Thread:
    """`threading.Thread` as a child activity, which is cancelled with its parent."""

    native_id = 0

    def __init__(self, scheduler: Scheduler, target: Callable[..., object], args: Any = (), **_: object) -> None:
        self._scheduler = scheduler
        self._action = functools.partial(target, *args)
        self._finished = Signal(scheduler)

    def start(self) -> None:
        self._scheduler.current.children.append(self._scheduler.spawn(self._run))

    def _run(self) -> None:
        try:
            self._action()
        finally:
            del self._action
            self._finished.set()

    def join(self, timeout: float | None = None) -> None:
        self._finished.wait(timeout)

    def is_alive(self) -> bool:
        return not self._finished.is_set()


def apply(
    patcher: Patcher, scheduler: Scheduler, executions: Executions, functions: Functions, authorizer: Authorizer
) -> None:
    _use_scheduler(patcher, scheduler)
    _correct_tasks(patcher, scheduler, executions)
    _invoke_in_process(patcher, functions, authorizer)

    @patcher.around(ErrorEqualsDecl, "_eval_body")
    def match_error(original: Any, declaration: Any, env: Any) -> None:
        name = getattr(env.stack[-1], "error_name", None)
        original(declaration, env)
        if name in _BEYOND_STATES_ALL:
            listed = any(error.error_name == name for error in declaration.error_names)
            env.stack[-1] = listed and name != "States.Runtime"

    @patcher.around(EventManager, "add_event")
    def limit_history(original: Any, history: Any, *args: Any, **kwargs: Any) -> Any:
        executions.check_history_limit(history)
        return original(history, *args, **kwargs)


def _use_scheduler(patcher: Patcher, scheduler: Scheduler) -> None:
    replacements: Json = {"Thread": functools.partial(_Thread, scheduler), "Event": lambda: Signal(scheduler)}
    replacements["threading"] = SimpleNamespace(**{**vars(threading), **replacements})
    replacements["TMP_THREADS"] = SimpleNamespace(append=lambda _: None)
    replacements["boto_client_for"] = lambda region, service, **_: process.session().client(service)
    for module, name in _names_to_rebind():
        patcher.set(module, name, replacements[name])

    # moto rounds the time waited down, and would then wait another second.
    patcher.set(WaitFunction, "_wait_interval", lambda _, env, wait_seconds: env.program_state_event.wait(wait_seconds))


@functools.cache
def _names_to_rebind() -> list[tuple[Any, str]]:
    originals = (threading, threading.Thread, threading.Event, boto_client.boto_client_for)
    return [
        (module, name)
        for module_name, module in list(sys.modules.items())
        if module_name.startswith("moto.stepfunctions.parser.")
        for name, value in vars(module).items()
        if name == "TMP_THREADS" or any(value is original for original in originals)
    ]


def _correct_tasks(patcher: Patcher, scheduler: Scheduler, executions: Executions) -> None:
    @patcher.around(ExecutionState, "_evaluate_with_timeout")
    def attempt(original: Any, state: Any, env: Any) -> None:
        """Each attempt has a token of its own, and nothing of it goes on after it has timed out."""
        token = None
        if isinstance(state, StateTaskService) and state.resource.condition:
            token = env.states.context_object.update_task_token()
            executions.tokens[token] = env.callback_pool_manager.add(token)
        try:
            original(state, env)
        finally:
            scheduler.cancel_children(scheduler.current)
            if token:
                executions.tokens[token] = None


def _invoke_in_process(patcher: Patcher, functions: Functions, authorizer: Authorizer) -> None:
    def client_of(env: Any) -> Any:
        machine = env.states.context_object.context_object_data["StateMachine"]["Id"]

        def invoke(**params: Any) -> Json:
            try:
                need = Need("lambda:InvokeFunction", functions.find(params["FunctionName"]).function_arn)
                authorizer.require(authorizer.principal_of(machine), "lambda", need)
                invocation = functions.invoke(params["FunctionName"], params.get("Payload", b"{}").decode())
            except AwsFault as fault:
                code = "AWSLambdaException" if fault.status == 403 else fault.code
                metadata = {"HTTPStatusCode": fault.status, "RequestId": "sandbox"}
                error = {"Error": {"Code": code, "Message": fault.message}, "ResponseMetadata": metadata}
                raise ClientError(error, "Invoke") from None
            reply = {"StatusCode": 200, "ExecutedVersion": "$LATEST", "Payload": io.BytesIO(invocation.reply.encode())}
            return reply | ({"FunctionError": "Unhandled"} if invocation.error else {})

        return SimpleNamespace(invoke=invoke)

    def with_client(original: Any, env: Any, **kwargs: Any) -> None:
        # The credentials are the only argument that moto hands on to where it makes a client.
        credentials = "credentials" if "credentials" in kwargs else "state_credentials"
        original(env=env, **{**kwargs, credentials: client_of(env)})

    patcher.around(lambda_eval_utils, "execute_lambda_function_integration")(with_client)
    patcher.around(lambda_eval_utils, "exec_lambda_function")(with_client)
    patcher.set(lambda_eval_utils, "boto_client_for", lambda state_credentials, **_: state_credentials)
