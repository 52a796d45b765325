from tests.driver import codes
from tests.installation.test_examples import policies  # noqa: F401
from tests.promoted import ABROAD, ECR, promote, refusal, shop


def test_a_tag_pushed_again_is_a_change_and_a_rollback_returns_to_the_bytes_of_its_release(sandbox):
    request = shop("shop", f"{ECR}/web:prod", pinImages=True)
    first = sandbox.registry.push(f"{ECR}/web:prod", architectures=["amd64", "arm64"])
    sandbox.given(request)
    second = sandbox.registry.push(f"{ECR}/web:prod")

    sandbox.given(request)
    assert (sandbox.images(), sandbox.started()) == ({second}, [(first, ""), (second, "")])

    assert sandbox.act("rollback").outcome == "SUCCEEDED"
    assert sandbox.images() == {first}


def test_a_promotion_moves_services_and_migrations_under_the_shipped_policies(sandbox, policies):  # noqa: F811
    web, migrate = sandbox.registry.push(f"{ECR}/web:v2"), sandbox.registry.push(f"{ABROAD}/migrate:v2")
    sandbox.given(shop("shop", "example/web:v1"))
    request = shop("staging", f"{ECR}/web:v2", f"{ABROAD}/migrate:v2", pinImages=True) | {"labels": {"commit": "0a1b"}}
    assert codes(sandbox.deploy(request).problems) == ["CannotPinImage"]
    sandbox.registry.share(f"{ABROAD}/migrate:v2")
    staged = sandbox.given(request)
    sandbox.registry.push(f"{ECR}/web:v2", "crash")
    sandbox.restrict_client({"Statement": policies["ReadPolicyArn"]})
    assert "must for 0:10:00" in refusal("--soak", "10m")
    sandbox.advance(600)
    assert "may not call SendMessage" in promote("--soak", "10m", exits=1)["error"]
    sandbox.restrict_client({"Statement": policies["ReadPolicyArn"] + policies["SendPolicyArn"]})

    result = promote("--soak", "10m", "--release", staged.run_id)

    assert (sandbox.images(), sandbox.started()[-1]) == ({web}, (migrate, ""))
    assert [each["code"] for each in result["warnings"]] == ["ForeignRegistry"]
    assert (result["labels"]["commit"], result["labels"]["promotedFrom"]) == ("0a1b", f"staging {staged.run_id}")
