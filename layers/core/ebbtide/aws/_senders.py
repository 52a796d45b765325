"""Who is behind the id that SQS gives a message, and the text of the rules that judge them."""

from collections.abc import Iterator
from typing import Literal

from ebbtide.aws.calls import call, pages
from ebbtide.model._access import WAYS_IN, Sender


def identify(sender_id: str) -> Sender:
    if sender_id in WAYS_IN:  # Ebbtide's own functions have said so. SQS gives no such id.
        return Sender(kind="way in", name=sender_id)
    unique_id, _, session = sender_id.partition(":")  # The caller chooses what follows the colon.
    kind: Literal["role", "user"] = "role" if session else "user"
    if name := next((name for each, name in identities(kind) if each == unique_id), None):
        return Sender(kind=kind, name=name)
    # EventBridge sends as a user of AWS's own, and the queue's policy lets no one else in from outside the account.
    if kind == "user" and unique_id.startswith("AIDA"):
        return Sender(kind="way in", name="@events", unique_id=unique_id)
    return Sender(kind="sender", name=unique_id)


def identities(kind: Literal["role", "user"]) -> Iterator[tuple[str, str]]:
    """Yield the unique id and the name of each of the account's roles or users."""
    word = kind.title()
    for each in pages("iam", f"List{word}s", f"{word}s", token="Marker", MaxItems=1000):
        yield each[f"{word}Id"], each[f"{word}Name"]


def rules_text(parameter: str) -> str:
    """Raise ValueError if it is not plain text."""
    found = call("ssm", "GetParameter", Name=parameter)["Parameter"]
    if found["Type"] == "SecureString":
        raise ValueError("it is a SecureString, and must be a String")
    return str(found["Value"])
