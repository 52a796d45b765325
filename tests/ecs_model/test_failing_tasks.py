import pytest

from tests.ecs_model.rig import BALANCER, BREAKER, invalid, refused

LOGS = {"logDriver": "awslogs", "options": {"awslogs-group": "/ecs/web", "awslogs-stream-prefix": "ecs"}}


@pytest.mark.parametrize(
    ("behaviour", "code", "reason"),
    [
        ("missing", "TaskFailedToStart", "failed to resolve ref app:1"),
        ("pull-denied", "TaskFailedToStart", "pull access denied"),
        ("registry-unreachable", "TaskFailedToStart", "connection issue between the task and Amazon ECR"),
        ("secret-missing", "TaskFailedToStart", "ResourceNotFoundException"),
        ("secret-denied", "TaskFailedToStart", "AccessDeniedException"),
        ("secret-unreachable", "TaskFailedToStart", "context deadline exceeded"),
        ("log-group-missing", "TaskFailedToStart", "The specified log group does not exist."),
        ("start-failure", "TaskFailedToStart", "Task failed to start"),
        ("crash", "EssentialContainerExited", "Essential container in task exited"),
        ("oom", "EssentialContainerExited", "Essential container in task exited"),
        ("container-unhealthy", "ServiceSchedulerInitiated", "Task failed container health checks"),
        ("elb-unhealthy", "ServiceSchedulerInitiated", "Task failed ELB health checks in (target-group arn:"),
    ],
)
def test_each_cause_stops_tasks_with_its_own_words_and_trips_the_breaker(rig, behaviour, code, reason):
    rig.ecs.set_image("app:*", behaviour)
    rig.create(loadBalancers=[BALANCER], deploymentConfiguration=BREAKER)
    rig.advance(1500)

    assert [(task["stopCode"], reason in task["stoppedReason"]) for task in rig.tasks("STOPPED")] == [(code, True)] * 3
    assert rig.rollout() == [("PRIMARY", "FAILED")]


@pytest.mark.parametrize(
    ("behaviour", "event"),
    [
        ("role-not-assumable", "failed to launch a task with (error ECS was unable to assume the role"),
        ("vcpu-quota", "reached the limit on the number of vCPUs"),
        ("fargate-capacity", "Capacity is unavailable at this time."),
    ],
)
def test_a_refused_launch_leaves_only_an_event_and_can_pass(rig, behaviour, event):
    rig.ecs.set_image("app:1", behaviour, times=1)
    rig.create()
    rig.advance(10)
    assert (rig.said(event), rig.ecs.tasks()) == (True, [])

    rig.advance(60)
    assert rig.rollout() == [("PRIMARY", "COMPLETED")]


def test_a_crash_leaves_its_exit_code_and_log_lines(rig):
    rig.ecs.set_image("app:1", "crash", exit_code=3, log_lines=["no database"])
    rig.serve(taskDefinition=rig.register(container={"logConfiguration": LOGS}, executionRoleArn="pull"))

    task = rig.tasks("STOPPED")[0]
    assert task["containers"][0]["exitCode"] == 3
    assert rig.world.logs == {("/ecs/web", "ecs/app/" + task["taskArn"].split("/")[-1]): ["no database"]}


def test_a_healthy_service_can_go_bad_and_recover(rig):
    rig.serve()
    rig.ecs.degrade("web", "oom", times=2)
    rig.advance(600)

    assert [task["containers"][0]["reason"][:16] for task in rig.tasks("STOPPED")] == ["OutOfMemoryError"] * 2
    assert (rig.rollout(), rig.service()["runningCount"]) == ([("PRIMARY", "COMPLETED")], 1)


@pytest.mark.parametrize(
    ("image", "code"), [("job:1", 0), ("job:crash", 1), ("job:oom", 137), ("job:missing", None), ("job:lost", None)]
)
def test_a_one_off_task_ends_as_its_image_says(rig, image, code):
    rig.ecs.set_image("job:lost", "no-exit-code")
    rig.run_task(image, startedBy="My CI", tags=[{"key": "stack", "value": "shop"}])
    rig.advance(25)

    (task,) = rig.tasks("STOPPED")
    assert (task["lastStatus"], task["containers"][0].get("exitCode")) == ("STOPPED", code)
    assert (task["startedBy"], task["group"], task["tags"][0]["value"]) == ("My CI", "family:job", "shop")


def test_a_repeated_token_runs_nothing_and_a_changed_request_conflicts(rig):
    definition = rig.register()
    first, second = (rig.run_task(taskDefinition=definition, clientToken="t")["tasks"] for _ in range(2))

    assert (first, len(rig.ecs.tasks())) == (second, 1)
    with refused("ConflictException") as raised:
        rig.run_task(taskDefinition=definition, clientToken="t", count=2)
    assert raised.value.fields == {"resourceIds": [first[0]["taskArn"]]}
    rig.advance(3700)
    assert rig.run_task(taskDefinition=definition, clientToken="t")["tasks"][0]["taskArn"] != first[0]["taskArn"]


def test_run_task_reports_lack_of_room_inside_a_success(rig):
    with invalid("No Container Instances were found"):
        rig.run_task(fargate=False)
    rig.ecs.add_instances("shop", 1, memory=600)

    reply = rig.run_task(fargate=False, count=2)

    assert (len(reply["tasks"]), [each["reason"] for each in reply["failures"]]) == (1, ["RESOURCE:MEMORY"])


def test_a_stopping_task_is_hidden_from_the_list_but_still_holds_the_cluster(rig):
    rig.ecs.set_image("job:1", "stuck-pending")
    arn = rig.run_task()["tasks"][0]["taskArn"]
    rig.advance(14 * 86400)
    assert rig.tasks()[0]["lastStatus"] == "PENDING"

    rig.shop("StopTask", task=arn, reason="enough")

    assert (rig.shop("ListTasks")["taskArns"], rig.tasks("STOPPED")[0]["stoppedReason"]) == ([], "enough")
    with refused("ClusterContainsTasksException"):
        rig.shop("DeleteCluster")
