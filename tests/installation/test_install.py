"""`make install`, up to the SAM CLI, and what the template offers a new installation."""

import re
import shlex
import subprocess

import pytest

import ebbtide
from ebbtide.decisions import boundaries
from tests.driver import Driver, codes
from tests.installation.definitions import ROOT, TEMPLATE
from tests.stacks import definition, role, service, stack


def dry_run(command):
    return subprocess.run([*shlex.split(command), "-n", "-o", "build"], cwd=ROOT, capture_output=True, text=True)


def overrides_of(command):
    [deploy] = (line for line in dry_run(command).stdout.replace("\\\n", "").splitlines() if "sam deploy" in line)
    words = shlex.split(deploy)
    pairs = (each.partition("=") for each in words[words.index("--parameter-overrides") + 1 :])
    return {name: value.strip('"') for name, _, value in pairs}


def test_the_remedy_is_the_command_that_widens_the_bounds_enough_and_keeps_the_rest():
    parameters = {"AllowedClusters": "staging,pr-*", "PassableRoleArns": role("pr-*"), "AllowedLogGroups": ""}
    request = stack(
        taskDefinitions=[definition(taskRoleArn=role("web"))],
        services=[service()],
        logGroups=[{"logGroupName": "/a#b"}],
    )
    for expected in ({"ClusterNotAllowed", "RoleNotAllowed", "LogGroupNotAllowed"}, set()):
        with Driver(parameters=parameters) as sandbox:
            result = sandbox.deploy(request)
        assert set(codes(result.problems)) == expected
        for remedy in {each.remedy for each in result.problems}:
            parameters |= overrides_of(re.search("`(.*)`", remedy)[1])

    assert parameters == {
        "AllowedClusters": "staging,pr-*,shop",
        "PassableRoleArns": ",".join(map(role, ["pr-*", "execution", "web"])),
        "AllowedLogGroups": "/a#b",
    }


def test_every_parameter_can_be_given_or_emptied_and_a_mistyped_one_is_refused():
    names = TEMPLATE["Parameters"]

    assert overrides_of("make install " + " ".join(f"{name}=" for name in names)) == dict.fromkeys(names, "")
    assert "AllowedCluster is not among the parameters" in dry_run("make install AllowedCluster=shop").stderr


def test_no_parameter_is_required():
    assert [name for name, each in TEMPLATE["Parameters"].items() if "Default" not in each] == []


def test_the_installation_says_the_packages_version():
    assert TEMPLATE["Outputs"]["Version"]["Value"] == ebbtide.__version__


@pytest.mark.parametrize("name", ["x,*", "x*", "x\"';true;'", "$(x)"])
def test_a_name_that_means_more_to_iam_or_a_shell_gets_into_no_command(name):
    problems = boundaries.role_problems("service/web", {"taskRoleArn": role(name)}, "", [role("pr")])

    [problem] = boundaries._with_widening_command(problems, "ebbtide", "us-east-1")

    assert "make install" not in problem.remedy


def test_a_quote_in_a_value_stays_text():
    assert overrides_of('make install "AllowedClusters=a\';b"') == {"AllowedClusters": "a';b"}
