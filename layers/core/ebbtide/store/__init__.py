"""DynamoDB and S3: locks, ownership, runs and documents."""

from ebbtide.store._jobs import _Jobs
from ebbtide.store._sleepers import _Sleepers
from ebbtide.store.claims import Claims
from ebbtide.store.documents import Documents
from ebbtide.store.runs import Runs
from ebbtide.store.stacks import Stacks
from ebbtide.store.table import Table


class Store:
    def __init__(self, table_name: str, bucket_name: str) -> None:
        table = Table(table_name)
        self.stacks = Stacks(table)
        self.runs = Runs(table)
        self.sleepers = _Sleepers(table)
        self.jobs = _Jobs(table)
        self.claims = Claims(table)
        self.documents = Documents(bucket_name)
