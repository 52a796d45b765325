"""The commands of the workflow that goes from a pull request's plan to production."""

import json
import shlex
from string import Template

import yaml
from click.testing import CliRunner

from ebbtide_cli.main import main
from tests.promoted import ECR, images, refusal, shop
from tests.scenarios.test_recipes import RECIPES

JOBS = yaml.safe_load((RECIPES / "promote-to-production.yml").read_text())["jobs"]
STEPS = {step.get("name"): step.get("run") for job in JOBS.values() for step in job["steps"]}


def run_step(name, exits=0, **variables):
    program, *arguments = shlex.split(Template(STEPS[name].partition(">")[0]).substitute(variables))
    ran = CliRunner().invoke(main, arguments, env={"TAG": "0a1b2c3"}, catch_exceptions=False)
    assert (program, ran.exit_code) == ("ebbtide", exits), ran.output
    return ran.stdout


def test_the_reviewed_plan_reaches_staging_and_its_bytes_reach_production(sandbox, tmp_path, monkeypatch):
    (tmp_path / "deploy").mkdir()
    (tmp_path / "deploy/staging.yaml").write_text(json.dumps(shop("shop-staging", ECR + "/web:${env:TAG}")))
    keys = "aws_access_key_id = testing\naws_secret_access_key = testing\nregion = us-east-1\n"
    (tmp_path / "config").write_text(f"[profile staging]\n{keys}")
    monkeypatch.chdir(tmp_path)
    sandbox.given(shop("shop", "example/web:v1"))
    sandbox.given(shop("shop-staging", "example/web:v1"))
    built = sandbox.registry.push(f"{ECR}/web:0a1b2c3")

    stale = json.loads(run_step("Plan"))["planId"]
    sandbox.given(images({"web/app": "example/web:hotfix"}, "shop-staging"))
    assert "PlanChanged" in run_step("Deploy and bake", exits=2, PLAN=stale, REQUEST_ID="1")
    plan = json.loads(run_step("Plan"))["planId"]
    assert "service/web" in run_step("Write that plan for its reviewers", PLAN=plan)
    release = json.loads(run_step("Deploy and bake", PLAN=plan, REQUEST_ID="2"))["runId"]

    with monkeypatch.context() as patch:
        patch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
        assert "SourceNotReady" in run_step("Promote", exits=2, RELEASE=release, REQUEST_ID="2")
        sandbox.advance(3000)  # With the bake, an hour.
        run_step("Promote", RELEASE=release, REQUEST_ID="3")

    assert (sandbox.images(), sandbox.started()[-1]) == ({built}, (built, ""))


def test_a_source_that_is_baking_is_refused(sandbox):
    sandbox.send(shop("staging", sandbox.registry.push(f"{ECR}/web:v2"), bakeSeconds=3600))
    sandbox.advance(900)

    assert "is still baking" in refusal()
