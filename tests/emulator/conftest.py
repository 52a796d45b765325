"""One emulated account for all the tests, and an installation in it. Each test has a stack of its own."""

import shutil

import pytest

from tests.emulator.account import ARCHITECTURE, Account
from tests.emulator.servers import serving
from tests.installation.definitions import ROOT


@pytest.fixture(scope="session")
def account(tmp_path_factory):
    folder = tmp_path_factory.mktemp("emulator")
    with serving(folder) as (variables, servers):
        account = Account(folder, variables, servers)
        status = account.apply_template("create_stack", "ebbtide-foundation", "examples/foundation.yaml")
        assert status == "CREATE_COMPLETE"
        account.environment |= account.outputs("ebbtide-foundation")
        yield account


@pytest.fixture(scope="session")
def checkout(account):
    """A copy of the working tree, so that building leaves the project's .aws-sam as it is."""
    folder = account.folder / "checkout"
    for name in ("functions", "layers", "statemachines"):
        shutil.copytree(ROOT / name, folder / name)
    for name in ("Makefile", "samconfig.toml", "template.yaml"):
        shutil.copy(ROOT / name, folder)
    for name in (".venv", ".venv-sam"):
        (folder / name).symlink_to(ROOT / name)
    return folder


@pytest.fixture(scope="session")
def installation(account, checkout):
    """The outputs of the installation `ebbtide`. Installing builds the checkout, and ends with `ebbtide doctor`."""
    bounds = ["RequestRuleNames=push-*,other-*", "AllowedListenerArns=*"]
    account.make(checkout, "install", f"ARCHITECTURE={ARCHITECTURE}", *bounds)
    return account.outputs("ebbtide")
