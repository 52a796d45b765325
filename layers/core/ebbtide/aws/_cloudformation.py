"""Answering CloudFormation, and asking what it is doing."""

import urllib.request
from http.client import HTTPException
from urllib.error import HTTPError

from ebbtide.aws.calls import call
from ebbtide.model.errors import AwsError, Gone, Pause


def put_answer(url: str, body: bytes) -> None:
    """Raise Pause if a repeat may work, and otherwise Gone. No error quotes its cause, which could hold the URL."""
    try:
        # The URL is signed for an empty content type.
        request = urllib.request.Request(url, body, {"Content-Type": ""}, method="PUT")
        if request.type not in ("https", "http"):
            raise ValueError
        urllib.request.urlopen(request, timeout=10).close()
    except HTTPError as error:
        if error.code in (403, 404):
            raise Gone("PutAnswer", str(error.code), "The response URL has expired, or is wrong.") from None
        raise Pause(f"The response URL gave the status {error.code}.") from None
    except (OSError, HTTPException) as error:
        raise Pause(f"The response URL could not be reached: {type(error).__name__}.") from None
    except ValueError:
        raise Gone("PutAnswer", "InvalidUrl", "The response URL is malformed.") from None


def is_rolling_back(stack_id: str) -> bool:
    try:
        [stack] = call("cloudformation", "DescribeStacks", StackName=stack_id)["Stacks"]
    except AwsError as error:
        if "does not exist" in error.message:
            return False
        raise
    # A nested stack is simply deleted when its parent rolls back.
    return "ROLLBACK" in stack["StackStatus"] or ("ParentId" in stack and is_rolling_back(stack["ParentId"]))
