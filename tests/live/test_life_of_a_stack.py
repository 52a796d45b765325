from pathlib import Path

HELLO = Path(__file__).resolve().parents[2] / "examples/hello.yaml"


def test_a_stack_is_deployed_survives_a_bad_release_is_rolled_back_and_torn_down(ebbtide, stack, ecs):
    def running_tags():
        arns = ecs.list_tasks(cluster=stack, serviceName="web")["taskArns"]
        tasks = [
            task for task in ecs.describe_tasks(cluster=stack, tasks=arns)["tasks"] if task["lastStatus"] == "RUNNING"
        ]
        images = (container["image"].partition("@")[0] for task in tasks for container in task["containers"])
        return [image.rpartition(":")[2] for image in images]

    assert ebbtide("plan", HELLO, TAG="stable")["outcome"] == "PLANNED"
    assert ecs.describe_clusters(clusters=[stack])["clusters"] == []

    assert ebbtide("deploy", HELLO, TAG="stable")["outcome"] == "SUCCEEDED"
    assert running_tags() == ["stable"]

    assert ebbtide("deploy", HELLO, TAG="stable")["outcome"] == "UNCHANGED"

    assert ebbtide("deploy", HELLO, TAG="stable-alpine")["outcome"] == "SUCCEEDED"
    assert running_tags() == ["stable-alpine"]

    bad = ebbtide("deploy", HELLO, TAG="missing", exits=3)
    assert bad["outcome"] == "ROLLED_BACK"
    assert "ImageNotFound" in [problem["code"] for problem in bad["problems"]]
    assert running_tags() == ["stable-alpine"]

    assert ebbtide("rollback", stack)["outcome"] == "SUCCEEDED"
    assert running_tags() == ["stable"]

    assert ebbtide("teardown", stack, "--yes")["outcome"] == "SUCCEEDED"
    assert {cluster["status"] for cluster in ecs.describe_clusters(clusters=[stack])["clusters"]} <= {"INACTIVE"}
    assert ecs.list_task_definitions(familyPrefix=stack, status="ACTIVE")["taskDefinitionArns"] == []
