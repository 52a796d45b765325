"""Managers in the table, and CloudFormation's calls in a part of the bucket that no client policy opens."""

from contextlib import suppress

from ebbtide.aws.calls import call
from ebbtide.model._managers import Call, Manager
from ebbtide.model.errors import NameTaken
from ebbtide.store.documents import Documents
from ebbtide.store.table import Key, Table


class Managers:
    def __init__(self, table_name: str) -> None:
        self._table = Table(table_name)

    def get(self, stack: str, manager_id: str) -> Manager | None:
        item = self._table.get(_key(stack, manager_id))
        return Manager.model_validate(item) if item else None

    def of_stack(self, stack: str) -> list[Manager]:
        """Return the stack's managers, oldest first."""
        found = map(Manager.model_validate, self._table.query(*_key(stack, "")))
        return sorted(found, key=lambda each: each.created_at)

    def add(self, manager: Manager) -> Manager:
        """Store the manager unless it is known, and return the one that is stored."""
        if self._table.put(_key(manager.stack, manager.id), manager, only_new=True):
            return manager
        return self.get(manager.stack, manager.id) or manager

    def put(self, manager: Manager) -> None:
        self._table.put(_key(manager.stack, manager.id), manager)

    def delete(self, manager: Manager) -> None:
        self._table.delete(_key(manager.stack, manager.id))


def _key(stack: str, manager_id: str) -> Key:
    return f"stack#{stack}", f"manager#{manager_id}"


class Calls:
    def __init__(self, bucket: str) -> None:
        self._bucket = bucket

    def get(self, name: str) -> Call | None:
        body = Documents(self._bucket).read(_path(name))
        return Call.model_validate_json(body) if body else None

    def add(self, record: Call) -> None:
        with suppress(NameTaken):
            self.put(record, IfNoneMatch="*")

    def put(self, record: Call, **conditions: str) -> None:
        body = record.model_dump_json().encode()
        call("s3", "PutObject", Bucket=self._bucket, Key=_path(record.name), Body=body, **conditions)


def _path(name: str) -> str:
    return f"runs/cloudformation/{name}.json"
