import json

SSM = "arn:aws:ssm:us-east-1:123456789012:parameter"


def using(*sources):
    return {"secrets": [{"name": f"S{index}", "valueFrom": source} for index, source in enumerate(sources)]}


def awslogs(group, **options):
    options = {f"awslogs-{key.replace('_', '-')}": value for key, value in options.items()}
    return {"logConfiguration": {"logDriver": "awslogs", "options": {"awslogs-group": group, **options}}}


def test_a_secret_is_found_in_each_spelling_and_its_value_is_never_read(world):
    arn = world.secretsmanager.create_secret(Name="shop/db", SecretString="hunter2")["ARN"]
    spellings = (arn, arn[:-7], f"{arn}:password::", f"{arn}::AWSCURRENT:", "/aws/reference/secretsmanager/shop/db")

    assert world.check(using(*spellings)) == []
    assert world.check({"repositoryCredentials": {"credentialsParameter": "shop/db"}}) == []
    assert set(world.calls) == {"DescribeSecret"}


def test_a_missing_secret_is_rejected_wherever_it_is_named(world):
    arn = "arn:aws:secretsmanager:us-east-1:123456789012:secret:gone-AbCdEf"
    logging = {"logConfiguration": {"logDriver": "splunk", "secretOptions": [{"name": "token", "valueFrom": arn}]}}
    for use in (
        {"container": using(f"{arn}:password::")},
        {"container": {"repositoryCredentials": {"credentialsParameter": arn}}},
        {"container": logging},
        {"settings": {"serviceConnectConfiguration": {"enabled": True, **logging}}},
    ):
        assert world.check(**use) == ["SecretMissing rejects"]
        assert arn in world.problems[0].evidence


def test_a_secret_scheduled_for_deletion_is_rejected(world):
    arn = world.secretsmanager.create_secret(Name="db", SecretString="x")["ARN"]
    world.secretsmanager.delete_secret(SecretId=arn)
    assert world.check(using(arn)) == ["SecretMissing rejects"]
    assert "scheduled for deletion" in world.problems[0].evidence


def test_a_secret_without_the_wanted_version_is_a_warning(world):
    filled = world.secretsmanager.create_secret(Name="db", SecretString="x")["ARN"]
    empty = world.secretsmanager.create_secret(Name="unfilled")["ARN"]
    assert world.check(using(f"{filled}::AWSPREVIOUS:", empty)) == ["SecretMissing warns"] * 2


def test_a_parameter_is_found_in_each_spelling_and_only_the_missing_one_is_named(world):
    for name in ("token", "/rooted", "/shop/db"):
        world.ssm.put_parameter(Name=name, Value="hunter2", Type="SecureString")
    present = ("token", f"{SSM}/token", "/rooted", f"{SSM}/rooted", "/shop/db", f"{SSM}/shop/db", "/shop/db:1")

    assert world.check(using(*present, "/aws/service/ecs/public", "/shop/d")) == ["SecretMissing rejects"]
    assert world.problems[0].evidence.startswith("parameter /shop/d (S8 of container app)")
    assert world.calls == ["DescribeParameters"]
    assert "hunter2" not in json.dumps(world.journal)


def test_neither_environment_values_nor_a_pasted_secret_reach_a_problem(world):
    container = {**using("postgres://app:hunter2@db", "/gone"), "environment": [{"name": "K", "value": "hunter2"}]}
    assert world.check(container) == ["NotChecked warns", "SecretMissing rejects"]
    assert "hunter2" not in repr(world.problems) + json.dumps(world.journal)


def test_a_log_group_must_exist_under_exactly_its_name(world):
    world.logs.create_log_group(logGroupName="/ecs/web-old")
    assert world.check(awslogs("/ecs/web")) == ["LogGroupMissing rejects"]
    world.logs.create_log_group(logGroupName="/ecs/web")
    assert world.check(awslogs("/ecs/web", region="us-east-1")) == []


def test_a_log_group_that_the_request_creates_need_not_exist(world):
    creator = world.workload(awslogs("/ecs/web", create_group="true"), resource="task/migrate")
    assert world.run(creator) == []
    assert world.run(creator, world.workload(awslogs("/ecs/web"))) == ["LogGroupMissing warns"]
    assert world.check(awslogs("/ecs/web", create_group="false")) == ["LogGroupMissing rejects"]
