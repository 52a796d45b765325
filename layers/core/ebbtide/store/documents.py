"""The bucket. Only `requests/`, `runs/` and `releases/` can hold environment values."""

import hmac
import json
import secrets
from contextlib import closing, suppress
from typing import Literal, TypeVar

from botocore.exceptions import HTTPClientError, IncompleteReadError

from ebbtide.aws.calls import call
from ebbtide.model.base import Document, Json
from ebbtide.model.errors import Gone, NameTaken, Pause
from ebbtide.model.journal import Journal
from ebbtide.model.records import StackState, _ReviewedPlan
from ebbtide.model.request import Request
from ebbtide.model.result import Result, Timeline

D = TypeVar("D", bound=Document)


class Documents:
    def __init__(self, bucket: str) -> None:
        self.bucket = bucket

    def put_submission(self, name: str, body: bytes) -> str:
        """Store a request as it was sent, and return its `requestUri`."""
        self._put(f"requests/{name}.json", body)
        return f"s3://{self.bucket}/requests/{name}.json"

    def read(self, key: str, limit: int | None = None) -> bytes | None:
        try:
            with closing(call("s3", "GetObject", Bucket=self.bucket, Key=key)["Body"]) as body:
                return bytes(body.read(limit))
        except Gone:
            return None
        except (HTTPClientError, IncompleteReadError) as error:
            raise Pause(f"GetObject: {error}") from None

    def journal(self, run_id: str) -> Journal | None:
        return self._get(f"runs/{run_id}/journal.json", Journal)

    def put_journal(self, run_id: str, text: str) -> None:
        self._put(f"runs/{run_id}/journal.json", text.encode())

    def request(self, run_id: str, name: str = "request") -> Request | None:
        """Return a run's stored request.

        `request` is what was asked, and `desired` is the whole stack that it comes to.
        """
        return self._get(f"runs/{run_id}/{name}.json", Request)

    def put_request(self, run_id: str, request: Request, name: str = "request") -> None:
        self._put(f"runs/{run_id}/{name}.json", _wire(request))

    def release(self, stack: str, run_id: str) -> Request | None:
        return self._get(f"releases/{stack}/{run_id}.json", Request)

    def put_release(self, stack: str, run_id: str, request: Request) -> None:
        self._put(f"releases/{stack}/{run_id}.json", _wire(request))

    def delete_release(self, stack: str, run_id: str) -> None:
        call("s3", "DeleteObject", Bucket=self.bucket, Key=f"releases/{stack}/{run_id}.json")

    def plan(self, plan_id: str) -> _ReviewedPlan | None:
        return self._get(f"runs/plans/{plan_id}.json", _ReviewedPlan)

    def put_plan(self, plan: _ReviewedPlan) -> str:
        """Store the plan, and return its id. That is keyed, so nobody can test a guess at a hidden value against it.

        The key expires like the plans, which only changes later ids.
        """
        if (key := self.read("runs/plans/key")) is None:
            self._put("runs/plans/key", key := secrets.token_bytes(32))
        content = json.dumps([plan.stack, plan.digests], sort_keys=True).encode()
        plan_id = hmac.digest(key, content, "sha256").hex()[:16]
        self._put(f"runs/plans/{plan_id}.json", plan.model_dump_json().encode())
        return plan_id

    def state(self, stack: str) -> StackState:
        return self._get(f"stacks/{stack}.json", StackState) or StackState()

    def put_state(self, stack: str, text: str) -> None:
        self._put(f"stacks/{stack}.json", text.encode())

    def timeline(self, run_id: str) -> Timeline:
        return self._get(f"results/{run_id}/timeline.json", Timeline) or Timeline()

    def put_timeline(self, run_id: str, timeline: Timeline) -> None:
        self._put(f"results/{run_id}/timeline.json", timeline.model_dump_json().encode())

    def result(self, run_id: str) -> Result | None:
        return self._get(f"results/{run_id}/result.json", Result)

    def result_uri(self, run_id: str) -> str:
        return f"s3://{self.bucket}/results/{run_id}/result.json"

    def put_result(self, result: Result) -> Result:
        """Store the result unless the run already has one, and return the one that is stored."""
        with suppress(NameTaken):
            self._put(f"results/{result.run_id}/result.json", result.model_dump_json().encode(), IfNoneMatch="*")
            return result
        return self.result(result.run_id) or result

    def _get(self, key: str, model: type[D]) -> D | None:
        body = self.read(key)
        # A newer version may have stored a request with keys that this one would refuse from a sender.
        extra: Literal["ignore"] | None = "ignore" if model is Request else None
        return None if body is None else model.model_validate_json(body, extra=extra)

    def _put(self, key: str, body: bytes, **conditions: str) -> None:
        call("s3", "PutObject", Bucket=self.bucket, Key=key, Body=body, ContentType="application/json", **conditions)


def _wire(request: Request) -> bytes:
    document: Json = {"version": request.version, **request.to_wire()}
    return json.dumps(document).encode()
