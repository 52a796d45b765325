"""A sandbox that starts with the released Ebbtide installed, and can be upgraded to the working tree's."""

import atexit
import re
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import pytest
from moto.cloudformation import parsing
from moto.events.models import Rule

from ebbtide_sandbox import stacks
from ebbtide_sandbox.backends import backend
from ebbtide_sandbox.patches.patcher import Patcher
from ebbtide_sandbox.sandbox import STACK_NAME
from tests.driver import Driver

RELEASE = "9092912"

# These hold data, so an upgrade keeps them. Everything else is made again from the new template.
_KEPT = ("AWS::DynamoDB::Table", "AWS::S3::Bucket", "AWS::SQS::Queue", "AWS::Logs::LogGroup")


@cache
def released_application():
    """The folder of the release's template. Skips the test if git cannot produce it."""
    folder = Path(tempfile.mkdtemp(prefix="ebbtide-release-"))
    atexit.register(shutil.rmtree, folder)
    archive = folder / "release.tar"
    command = ["git", "archive", "-o", archive, RELEASE, "template.yaml", "statemachines", "functions", "layers"]
    try:
        subprocess.run(command, cwd=stacks.application_root(), check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip(f"Upgrading needs git, and a clone that has the released commit {RELEASE}.")
    subprocess.run(["tar", "-xf", archive, "-C", folder], check=True)

    # Both layers are imported into this one process, so the released one needs another name.
    package = f"ebbtide_{RELEASE}"
    (folder / "layers/core/ebbtide").rename(folder / "layers/core" / package)
    for source in folder.rglob("*.py"):
        source.write_bytes(re.sub(rb"(?m)^( *from )ebbtide\b", rb"\1" + package.encode(), source.read_bytes()))
    sys.path.append(str(folder / "layers/core"))
    return folder


class UpgradingDriver(Driver):
    """`upgraded_at` is the index in `invocations` of the first one that runs today's code, or None."""

    def __init__(self, scenario=None, **settings):
        # IAM is enforced from the upgrade on. The sandbox refuses the release's own condition on events:PutEvents.
        super().__init__(scenario, root=released_application(), enforce_iam=False, **settings)
        self.upgraded_at = None

    def upgrade(self):
        """Do at one instant what `sam deploy` does.

        Functions, rules and state machines keep their ARNs, and take code, environment, roles and definitions from
        today's template. One that the template no longer has is deleted. An open execution keeps its definition.
        """
        assert self.upgraded_at is None, "The sandbox has been upgraded already."
        _, old = backend("cloudformation").stacks.popitem()
        assert old.name == STACK_NAME, "Upgrade before deploying another template."
        names = {code.logical_id: name for name, code in self._functions.code.items()}
        names |= {key: each.name for key, each in old.resource_map.items() if isinstance(each, Rule)}
        self._delete_functions_and_their_callers()

        with Patcher() as patcher:

            @patcher.around(parsing, "generate_resource_name")
            def keep_name(original, kind, stack, logical_id):
                return names.get(logical_id) or original(kind, stack, logical_id)

            @patcher.around(parsing, "parse_and_create_resource")
            def keep_data(original, logical_id, resource, *args, **kwargs):
                before = old.template_dict["Resources"].get(logical_id)
                if before is None or resource["Type"] not in _KEPT:
                    return original(logical_id, resource, *args, **kwargs)
                inert = {"LifecycleConfiguration": None}  # It changes in place, and the sandbox expires no object.
                assert resource["Properties"] | inert == before["Properties"] | inert, (
                    f"upgrade() cannot yet change {logical_id}."
                )
                return old.resource_map[logical_id]

            template = stacks.application_root() / "template.yaml"
            self.outputs = self.deploy_template(template, STACK_NAME, dict(self._parameters))
        self.upgraded_at = len(self.invocations)
        self._authorizer._enforce = True

    def upgrade_after(self, is_time):
        """Upgrade as soon as a function has returned for whose invocation `is_time` holds.

        Many steps run at the same virtual instant, so `until` cannot stop between them.
        """
        invoke = self._functions.invoke

        def invoke_and_upgrade(function, payload):
            invocation = invoke(function, payload)
            if self.upgraded_at is None and is_time(invocation):
                self.upgrade()
            return invocation

        self._functions.invoke = invoke_and_upgrade

    def follows_released_definition(self, arn):
        return self._executions._all[arn].machine not in backend("stepfunctions").state_machines

    def _delete_functions_and_their_callers(self):
        lambdas = backend("lambda")
        for name in self._functions.code:
            lambdas.delete_function(name)
        self._functions.code.clear()
        lambdas._event_source_mappings.clear()
        for queue in backend("sqs").queues.values():
            queue.lambda_event_source_mappings.clear()
        backend("events").event_buses["default"].rules.clear()
        backend("stepfunctions").state_machines.clear()
