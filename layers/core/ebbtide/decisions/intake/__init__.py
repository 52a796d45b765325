"""From bytes to a valid request. Every way in shares this one reader."""

from ebbtide.decisions.intake.documents import MAX_REQUEST_BYTES, parse_document, peek_document
from ebbtide.decisions.intake.names import image_problems
from ebbtide.decisions.intake.reader import read_request
from ebbtide.decisions.intake.references import check_service, check_task

__all__ = [
    "MAX_REQUEST_BYTES",
    "check_service",
    "check_task",
    "image_problems",
    "parse_document",
    "peek_document",
    "read_request",
]
