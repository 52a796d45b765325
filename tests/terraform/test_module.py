import pytest

HAS_CHANGES = 2


def draining(seconds):
    return pytest.mark.parametrize("project", [{"services": {"web": {"drainSeconds": seconds}}}], indirect=True)


def succeeds(ran):
    assert ran.status == 0, ran.text
    return ran.text


def fails(ran):
    assert ran.status == 1, ran.text
    return ran.text


def assert_the_role_went_last(project, drain_seconds):
    calls = project.calls("DeleteService", "DeleteCluster", "DeleteRolePolicy", "DeleteRole")
    assert [call["operation"] for call in calls] == ["DeleteService", "DeleteCluster", "DeleteRolePolicy", "DeleteRole"]
    assert calls[2]["time"] - calls[0]["time"] >= drain_seconds


@draining(600)
def test_the_life_of_a_stack(project):
    assert "nginx:stable" in succeeds(project.apply())
    succeeds(project.tofu("plan", "-detailed-exitcode"))

    assert "nginx:v2" in succeeds(project.apply(tag="v2"))
    assert project.tags() == {"v2"}

    for _ in range(2):
        explanation = fails(project.apply(tag="crash"))
        assert "ended ROLLED_BACK" in explanation
        assert "Now serving: service/web has 1 tasks of hello:2" in explanation
    assert project.tofu("plan", "-detailed-exitcode", tag="crash").status == HAS_CHANGES
    assert (project.runs("deploy"), project.runs("teardown"), project.tags()) == (4, 0, {"v2"})

    succeeds(project.destroy(tag="crash"))
    assert_the_role_went_last(project, 600)


@draining(2400)
def test_a_changed_stack_is_refused_and_a_destroy_that_outlasts_lambda_is_joined(project):
    succeeds(project.apply())
    assert "stands for the stack hello" in fails(project.apply(stack="hello-2"))
    override = project.folder / "override.tf"
    override.write_text('module "hello" {\n  installation = "other"\n}\n')
    assert "the installation that first deployed it" in fails(project.apply())
    override.unlink()
    assert (project.runs("deploy"), project.runs("teardown")) == (1, 0)

    # Virtual time also passes between two commands, so their number varies.
    attempts = [project.destroy()]
    while attempts[-1].status and len(attempts) < 4:
        assert "run it again" in fails(attempts[-1])
        attempts.append(project.destroy())
    succeeds(attempts[-1])

    assert len(attempts) > 1
    assert project.runs("teardown") == 1
    assert_the_role_went_last(project, 2400)


def test_a_failed_first_apply_never_tears_down_a_stack_that_was_there_before(project):
    succeeds(project.apply())
    succeeds(project.tofu("state", "rm", "module.hello"))

    for _ in range(2):
        assert "ended ROLLED_BACK" in fails(project.apply(tag="crash"))
    succeeds(project.tofu("destroy", "-auto-approve", "-target=module.hello"))

    assert (project.runs("teardown"), project.tags()) == (0, {"stable"})
