"""The guides' commands, in their order. The incident's are in tests/cli/test_night_on_call.py."""

import re
import shlex
import shutil

from tests.driver import Driver
from tests.installation.definitions import TEMPLATE
from tests.kinds.routed import answer
from tests.scenarios.test_recipes import what_is_left
from tests.stacks import ACCOUNT, LISTENER
from tests.transcripts import ROOT, Transcript


def installed_as_in(guide):
    """The template's own bounds, but for those that the guide's `make install` sets."""
    [given] = re.findall(r"^make install(.*)", "".join(guide.blocks("sh")).replace("\\\n", ""), re.M)
    defaults = {name: str(each["Default"]) for name, each in TEMPLATE["Parameters"].items()}
    return Driver(parameters=defaults | dict(each.split("=") for each in shlex.split(given)))


def test_a_first_service(monkeypatch):
    guide = Transcript("docs/first-service.md")
    monkeypatch.chdir(ROOT)
    with installed_as_in(guide) as sandbox:
        template, name = re.search(r"--template-file (\S+)[\s\\]+--stack-name (\S+)", guide.text).groups()
        # `aws cloudformation deploy` goes through a change set.
        formation, change_set = sandbox.client("cloudformation"), {"StackName": name, "ChangeSetName": "first"}
        body = (ROOT / template).read_text()
        formation.create_change_set(
            **change_set, ChangeSetType="CREATE", TemplateBody=body, Capabilities=["CAPABILITY_IAM"]
        )
        formation.execute_change_set(**change_set)
        [stack] = formation.describe_stacks(StackName=name)["Stacks"]
        outputs = {each["OutputKey"]: each["OutputValue"] for each in stack["Outputs"]}

        def tags_after_next(exits=0):
            guide.run_next(exits, AWS_REGION="us-east-1", STACK=None, **outputs)
            exists = "hello" in sandbox.ecs.active_clusters()
            return {image.rpartition(":")[2] for image in sandbox.images(cluster="hello")} if exists else None

        assert tags_after_next() is None
        assert [tags_after_next() for _ in range(3)] == [{"stable"}, {"alpine"}, {"alpine"}]
        assert tags_after_next(exits=3) == {"alpine"}
        assert tags_after_next() == {"stable"}
        assert tags_after_next() is None
    assert guide.left == []


def test_a_preview(tmp_path, monkeypatch):
    guide = Transcript("docs/previews.md")
    (tmp_path / "deploy").mkdir()
    shutil.copy(ROOT / "events/preview.yaml", tmp_path / "deploy")
    monkeypatch.chdir(tmp_path)
    with installed_as_in(guide) as sandbox:
        sandbox.client("ecs").create_cluster(clusterName="previews", capacityProviders=["FARGATE_SPOT"])
        sandbox.balancers.make_up_listener(LISTENER)
        sandbox.advance(15)

        guide.run_next()
        guide.run_next()
        assert answer(sandbox, "pr-7.preview.example.com") == {"shop-pr-7:1"}
        guide.run_next()

        assert (what_is_left(sandbox), sandbox.ecs.active_clusters(), guide.left) == ([], ["previews"], [])


def test_environments(sandbox, tmp_path, monkeypatch):
    guide = Transcript("docs/environments.md")
    [request] = guide.blocks("yaml")
    (tmp_path / "shop.yaml").write_text(request)
    keys = "aws_access_key_id = testing\naws_secret_access_key = testing\nregion = us-east-1\n"
    (tmp_path / "config").write_text(f"[profile staging]\n{keys}[profile prod]\n{keys}")
    profiles = {"AWS_CONFIG_FILE": str(tmp_path / "config")}
    monkeypatch.chdir(tmp_path)
    sandbox.client("ssm").put_parameter(Name="/network/private-subnets", Type="StringList", Value="subnet-1,subnet-2")

    guide.run_next()
    guide.run_next()
    guide.run_next(exits=2)
    assert sandbox.ecs.active_clusters() == ["shop-staging"]

    # The sandbox has one account and Region, which from here on are production's too.
    (tmp_path / "shop.yaml").write_text(request.replace("111122223333", ACCOUNT).replace("eu-west-1", "us-east-1"))
    guide.run_next(**profiles)
    guide.run_next()
    guide.run_next(**profiles)

    [task] = sandbox.client("ecs").list_tasks(cluster="shop-staging")["taskArns"]
    [staged] = sandbox.client("ecs").describe_tasks(cluster="shop-staging", tasks=[task])["tasks"][0]["containers"]
    assert staged["image"].endswith(":1.4.3")
    assert [image.partition("@")[2] for image in sandbox.images(cluster="shop-prod")] == [staged["imageDigest"]]
    assert (sandbox.service(cluster="shop-prod")["runningCount"], guide.left) == (4, [])
