"""Most calls are plain reads and writes of the bucket and the table. These skip moto's HTTP layer, not its state."""

import json

from botocore import xform_name
from moto.core.exceptions import JsonRESTError
from moto.dynamodb.models.utilities import dynamo_json_dump
from moto.dynamodb.responses import DynamoHandler
from moto.s3.exceptions import MissingBucket

from ebbtide_sandbox.backends import ask_moto, backend
from ebbtide_sandbox.calls import ACCOUNT, REGION, AwsFault
from ebbtide_sandbox.wire import Reply, Request, fault_reply

_TABLE_READS = ("GetItem", "Query")
_TABLE_WRITES = ("PutItem", "UpdateItem", "DeleteItem")
_JSON = {"Content-Type": "application/x-amz-json-1.0"}


class Shortcuts:
    def __init__(self) -> None:
        self._table_reads: dict[tuple[str, bytes], Reply] = {}

    def ask(self, request: Request) -> Reply:
        if request.service == "s3":
            return _plain_object_call(request) or ask_moto(request)
        if request.service == "dynamodb" and request.operation in _TABLE_READS:
            question = request.operation, request.body
            if question not in self._table_reads:
                self._table_reads[question] = _table_call(request)
            return self._table_reads[question]
        self._table_reads.clear()
        is_table_write = request.service == "dynamodb" and request.operation in _TABLE_WRITES
        return _table_call(request) if is_table_write else ask_moto(request)


def _table_call(request: Request) -> Reply:
    if b'"B"' in request.body or b'"BS"' in request.body:  # The HTTP layer decodes binary values.
        return ask_moto(request)
    handler = DynamoHandler()
    handler.current_account = ACCOUNT
    handler.region = REGION
    handler.body = json.loads(request.body)
    try:
        result = getattr(handler, xform_name(request.operation))().result
    except JsonRESTError as error:
        return Reply(error.code, error.get_body().encode(), _JSON)
    return Reply(200, dynamo_json_dump(result).encode(), _JSON)


def _plain_object_call(request: Request) -> Reply | None:
    params, s3 = request.params, backend("s3")
    try:
        if request.operation == "GetObject" and params.keys() == {"Bucket", "Key"} and "range" not in _headers(request):
            if key := s3.get_object(params["Bucket"], params["Key"]):
                return Reply(200, key.value, {"Content-Length": str(key.size), **key.metadata, **key.response_dict})
            return fault_reply(request.protocol, AwsFault("NoSuchKey", "The specified key does not exist.", 404))
        if params.keys() == {"Bucket", "Key", "Body", "ContentType"} and isinstance(params["Body"], bytes):
            key = s3.put_object(params["Bucket"], params["Key"], params["Body"], disable_notification=True)
            key.set_metadata({"Content-Type": params["ContentType"]})
            return Reply(200, b"", {"ETag": key.etag})
    except MissingBucket:
        pass
    return None


def _headers(request: Request) -> set[str]:
    return {name.lower() for name in request.headers}
