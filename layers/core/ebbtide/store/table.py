"""The table, in plain Python values. Every read is strongly consistent."""

import json
import re
import time
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from boto3.dynamodb.types import TypeDeserializer, TypeSerializer

from ebbtide.aws.calls import call
from ebbtide.model.base import Json
from ebbtide.model.errors import AwsError
from ebbtide.model.records import Record

Key = tuple[str, str]


class Table:
    """Reads and writes items. In expressions, `#name` is the attribute `name` and `:name` the keyword argument."""

    def __init__(self, name: str) -> None:
        self.name = name

    def get(self, key: Key) -> Json | None:
        item = call("dynamodb", "GetItem", TableName=self.name, Key=_key(key), ConsistentRead=True).get("Item")
        return next(_live([item] if item else []), None)

    def query(self, partition: str, prefix: str = "", *, newest_first: bool = False) -> Iterator[Json]:
        condition = "#pk = :pk" + (" AND begins_with(#sk, :prefix)" if prefix else "")
        params = _expressions({"KeyConditionExpression": condition}, {"pk": partition, "prefix": prefix})
        params.update(TableName=self.name, ConsistentRead=True, ScanIndexForward=not newest_first)
        while True:
            reply = call("dynamodb", "Query", **params)
            yield from _live(reply["Items"])
            if "LastEvaluatedKey" not in reply:
                return
            params["ExclusiveStartKey"] = reply["LastEvaluatedKey"]

    def put(self, key: Key, record: Record, *, days: int | None = None, only_new: bool = False) -> bool:
        """Write the item. With `only_new`, write nothing and return False if an unexpired item is there."""
        item = record.model_dump(mode="json", exclude_none=True)
        if days:
            item["ttl"] = int(time.time()) + days * 86400
        condition = "attribute_not_exists(#pk) OR #ttl < :now" if only_new else ""
        params = _expressions({"ConditionExpression": condition}, {"now": int(time.time())})
        return self._write("PutItem", Item=_encode(item) | _key(key), **params) is not None

    def update(self, key: Key, change: str, condition: str = "", /, **values: Any) -> Json | None:
        """Update the item, and return it as it was before, or None if the condition failed."""
        params = _expressions({"UpdateExpression": change, "ConditionExpression": condition}, values)
        reply = self._write("UpdateItem", Key=_key(key), ReturnValues="ALL_OLD", **params)
        return None if reply is None else _decode(reply.get("Attributes", {}))

    def delete(self, key: Key, condition: str = "", /, **values: Any) -> None:
        self._write("DeleteItem", Key=_key(key), **_expressions({"ConditionExpression": condition}, values))

    def _write(self, operation: str, **params: Any) -> Json | None:
        try:
            return call("dynamodb", operation, TableName=self.name, **params)
        except AwsError as error:
            if error.code == "ConditionalCheckFailedException":
                return None
            raise


def _key(key: Key) -> Json:
    return _encode({"pk": key[0], "sk": key[1]})


def _expressions(expressions: dict[str, str], values: Json) -> Json:
    # DynamoDB refuses a name or value that no expression uses.
    text = " ".join(expressions.values())
    params = {
        **expressions,
        "ExpressionAttributeNames": {name: name[1:] for name in re.findall(r"#\w+", text)},
        "ExpressionAttributeValues": _encode({name: values[name[1:]] for name in re.findall(r":\w+", text)}),
    }
    return {name: value for name, value in params.items() if value}


def _encode(values: Json) -> Json:
    exact = json.loads(json.dumps(values), parse_float=Decimal)
    return {name: TypeSerializer().serialize(value) for name, value in exact.items()}


def _decode(item: Json) -> Json:
    values = {name: TypeDeserializer().deserialize(value) for name, value in item.items()}
    return {name: _number(value) if isinstance(value, Decimal) else value for name, value in values.items()}


def _number(value: Decimal) -> int | float:
    return int(value) if value == value.to_integral_value() else float(value)


def _live(items: list[Json]) -> Iterator[Json]:
    """Return the items that have not expired, without the table's own attributes. DynamoDB deletes days late."""
    now = int(time.time())
    live = (item for item in map(_decode, items) if item.get("ttl", now) >= now)
    return ({name: value for name, value in item.items() if name not in ("pk", "sk", "ttl")} for item in live)
