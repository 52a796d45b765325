"""Most calls are plain reads and writes of the bucket and the table. These skip moto's HTTP layer, not its state."""

from moto.s3.exceptions import MissingBucket

from ebbtide_sandbox.backends import ask_moto, backend
from ebbtide_sandbox.wire import Reply, Request


class Shortcuts:
    def __init__(self) -> None:
        self._table_reads: dict[tuple[str, bytes], Reply] = {}

    def ask(self, request: Request) -> Reply:
        if request.service == "s3":
            return _plain_object_call(request) or ask_moto(request)
        if request.service == "dynamodb" and request.operation in ("GetItem", "Query"):
            question = request.operation, request.body
            if question not in self._table_reads:
                self._table_reads[question] = ask_moto(request)
            return self._table_reads[question]
        self._table_reads.clear()
        return ask_moto(request)


def _plain_object_call(request: Request) -> Reply | None:
    params, s3 = request.params, backend("s3")
    try:
        if request.operation == "GetObject" and params.keys() == {"Bucket", "Key"} and "range" not in _headers(request):
            if key := s3.get_object(params["Bucket"], params["Key"]):
                return Reply(200, key.value, {"Content-Length": str(key.size), **key.metadata, **key.response_dict})
        elif params.keys() == {"Bucket", "Key", "Body", "ContentType"} and isinstance(params["Body"], bytes):
            key = s3.put_object(params["Bucket"], params["Key"], params["Body"], disable_notification=True)
            key.set_metadata({"Content-Type": params["ContentType"]})
            return Reply(200, b"", {"ETag": key.etag})
    except MissingBucket:
        pass
    return None


def _headers(request: Request) -> set[str]:
    return {name.lower() for name in request.headers}
