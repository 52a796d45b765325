"""Starting an execution on a sender's behalf."""

import hashlib
from datetime import UTC, datetime

from ebbtide.aws import workflows
from ebbtide.decisions.intake.documents import intended_action, peek_document
from ebbtide.lifecycle.submissions import Submission, unwrap
from ebbtide.runtime.settings import Settings


def start_run(name: str, body: str, sent_at: float, sender: str) -> str:
    """Start an execution of this name, unless there is one, and return its ARN. Access rules judge it by `sender`."""
    settings = Settings.load()
    documents = settings.store.documents
    submission = unwrap(Submission(peek_document(body), name, sent_at), documents, peek_document)
    # The body stays out of the execution: it may be too large for one, and it may hold environment values.
    pointer = {
        "requestUri": documents.put_submission(name, body.encode()),
        "sha256": hashlib.sha256(body.encode()).hexdigest(),
        "requestedAt": datetime.fromtimestamp(sent_at, UTC).isoformat(),
        "sentBy": sender,
    }
    machine = settings.machine_for(intended_action(submission.document))
    workflows.start_execution(machine, name, pointer)
    return workflows.execution_arn(machine, name)
