"""Who sent a request, and from which commit."""

import re
from typing import Protocol


class Sent(Protocol):
    labels: dict[str, str]
    sent_by: str | None


def who(sent: Sent) -> str:
    """Return a name that fits a column: the `actor` label, or else the sender's session or id."""
    if getattr(sent, "request_id", "").startswith(f"schedule/{getattr(sent, 'task', '')}/"):
        return "its schedule"  # Scheduler's session has a new random name each time.
    return sent.labels.get("actor") or (sent.sent_by or "").rpartition(":")[2]


def commit(sent: Sent) -> str:
    return re.sub(r"^([0-9a-f]{7})[0-9a-f]{33,}", r"\1", sent.labels.get("commit", ""))


def in_full(sent: Sent) -> str:
    """Return the sender and every label. Anyone can write any `actor`, so the sender that AWS saw stays beside it."""
    actor = sent.labels.get("actor")
    sender = f"{actor} ({sent.sent_by})" if actor and sent.sent_by else actor or sent.sent_by
    labels = sent.labels | {"commit": commit(sent)}
    others = [f"{key} {value}" for key, value in sorted(labels.items()) if value and key != "actor"]
    return ", ".join([f"by {sender}", *others] if sender else others)
