"""The example events of events/aws, and a way to publish them as AWS would."""

import json
from pathlib import Path

EVENTS = Path(__file__).parents[2] / "events"


def example(name, **detail):
    event = json.loads((EVENTS / "aws" / f"{name}.json").read_text())
    return event | {"detail": event["detail"] | detail}


def emit(sandbox, event):
    sandbox.publish(event["source"], event["detail-type"], event["resources"], event["detail"])
