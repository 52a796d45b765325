"""Read and validate the request, give the execution its run, and recognise a repeat."""

from aws_lambda_powertools.utilities.typing import LambdaContext

from ebbtide.lifecycle import accepting
from ebbtide.model.base import Json
from ebbtide.model.journal import Journal, Status
from ebbtide.runtime.run import Run
from ebbtide.runtime.settings import Settings
from ebbtide.runtime.step import Next, status_of
from ebbtide.runtime.telemetry import logging_for


def handler(event: Json, context: LambdaContext) -> Json:
    settings = Settings.load()
    store = settings.store
    arrival = accepting.read_arrival(event, settings)
    record = store.runs.register(arrival.record)
    if record != arrival.record and store.documents.result(record.run_id):  # The execution was redriven.
        return Status(run_id=record.run_id, pending="finish").to_json()
    if journal := store.documents.journal(record.run_id):  # This step has already run, and its reply was lost.
        return status_of(Run(journal, context), Next()).to_json()
    journal = Journal(run=record, expiry=arrival.expiry, machine_version=event.get("machineVersion", 1))
    run = Run(journal, context, is_stored=False)
    with logging_for(run.stack, run.id):
        accepting.open_run(run, arrival.request)
        run.save()
    return status_of(run, Next()).to_json()
