"""AWS requests and replies as they travel."""

import json
import re
from dataclasses import dataclass, field
from xml.sax.saxutils import escape

from ebbtide_sandbox.calls import REGION, AwsFault, Json

_XML_CODE = re.compile(rb"<Code>([^<]+)</Code>")


@dataclass
class Request:
    service: str
    operation: str
    protocol: str
    params: Json
    method: str
    host: str
    path: str  # With the query. For S3 it starts with the bucket.
    headers: dict[str, str]
    body: bytes
    region: str = REGION


@dataclass
class Reply:
    status: int
    body: bytes
    headers: dict[str, str] = field(default_factory=dict)

    @property
    def error(self) -> str | None:
        if self.status < 400:
            return None
        if found := _XML_CODE.search(self.body):
            return found[1].decode()
        named = {name.lower(): value for name, value in self.headers.items()}.get("x-amzn-errortype")
        if self.body.startswith(b"{"):
            named = json.loads(self.body).get("__type", named)
        return str(named or self.status).rpartition("#")[2]


def json_reply(document: Json, status: int = 200) -> Reply:
    return Reply(status, json.dumps(document).encode(), {"Content-Type": "application/x-amz-json-1.1"})


def fault_reply(protocol: str, fault: AwsFault) -> Reply:
    error = f"<Error><Code>{escape(fault.code)}</Code><Message>{escape(fault.message)}</Message></Error>"
    if xml := {
        "rest-xml": error,
        "query": f"<ErrorResponse>{error}</ErrorResponse>",
        "ec2": f"<Response><Errors>{error}</Errors></Response>",
    }.get(protocol):
        return Reply(fault.status, xml.encode(), {"Content-Type": "text/xml"})
    if protocol == "smithy-rpc-v2-cbor":
        body = b"\xa2" + b"".join(map(_cbor_text, ("__type", fault.code, "message", fault.message)))
        return Reply(fault.status, body, {"smithy-protocol": "rpc-v2-cbor", "x-amzn-ErrorType": fault.code})
    reply = json_reply({"__type": fault.code, "message": fault.message, **fault.fields}, fault.status)
    reply.headers["x-amzn-ErrorType"] = fault.code
    return reply


def _cbor_text(text: str) -> bytes:
    encoded = text.encode()
    return b"\x7a" + len(encoded).to_bytes(4) + encoded
