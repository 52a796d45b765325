"""`make install`, and the servers that it runs against."""

from tests.emulator.account import ARCHITECTURE
from tests.emulator.servers import listening
from tests.installation.definitions import FUNCTIONS, TEMPLATE

DEFAULTS = {name: str(each["Default"]) for name, each in TEMPLATE["Parameters"].items()}
INSTALLED = DEFAULTS | {"RequestRuleNames": "push-*,other-*", "AllowedListenerArns": "*"}


def test_each_server_listens_on_its_one_loopback_port(account, installation):
    for port, group in account.servers.items():
        assert listening(group) == {("127.0.0.1", port)}


def test_install_creates_every_function_for_the_chosen_processor(account, installation):
    names = account.resources("ebbtide", "AWS::Lambda::Function")
    lambdas = account.client("lambda")
    functions = [lambdas.get_function_configuration(FunctionName=name) for name in names]

    assert account.parameters("ebbtide") == INSTALLED
    assert sorted(each["Handler"] for each in functions) == sorted(each["Handler"] for each in FUNCTIONS.values())
    assert {tuple(each["Architectures"]) for each in functions} == {(ARCHITECTURE,)}


def test_doctor_finds_it_in_order(account, installation):
    checks = account.ebbtide("doctor")["checks"]

    assert checks
    assert [each for each in checks if each["status"] != "ok" and "service-linked" not in each["detail"]] == []


def test_installing_again_with_no_parameters_keeps_them_all_whatever_samconfig_has_saved(
    account, checkout, installation
):
    with (checkout / "samconfig.toml").open("a") as config:
        config.write('parameter_overrides = "AllowedClusters=stale"\n')

    account.make(checkout, "install", "-o", "build")

    assert account.parameters("ebbtide") == INSTALLED
