import pytest

ECR_IMAGE = {"image": "123456789012.dkr.ecr.us-east-1.amazonaws.com/web:v1"}
UNREACHABLE = ["RegistryUnreachable warns"]


class Vpc:
    def __init__(self, world):
        self.world, self.ec2 = world, world.ec2
        self.id = self.ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
        self.subnet, self.other_subnet = (self._subnet(index, zone) for index, zone in enumerate("ab"))
        self.group = self.ec2.create_security_group(GroupName="web", Description="web", VpcId=self.id)["GroupId"]
        [main] = self.ec2.describe_route_tables(Filters=[{"Name": "vpc-id", "Values": [self.id]}])["RouteTables"]
        self.main_table = main["RouteTableId"]

    def _subnet(self, index, zone):
        made = self.ec2.create_subnet(
            VpcId=self.id, CidrBlock=f"10.0.{index}.0/24", AvailabilityZone=f"us-east-1{zone}"
        )
        return made["Subnet"]["SubnetId"]

    def own_table(self, subnet):
        table = self.ec2.create_route_table(VpcId=self.id)["RouteTable"]["RouteTableId"]
        self.ec2.associate_route_table(RouteTableId=table, SubnetId=subnet)
        return table

    def route(self, table, **target):
        self.ec2.create_route(RouteTableId=table, DestinationCidrBlock="0.0.0.0/0", **target)

    def internet_gateway(self):
        gateway = self.ec2.create_internet_gateway()["InternetGateway"]["InternetGatewayId"]
        self.ec2.attach_internet_gateway(InternetGatewayId=gateway, VpcId=self.id)
        return gateway

    def endpoint(self, service, kind="Interface", **more):
        name = f"com.amazonaws.us-east-1.{service}"
        self.ec2.create_vpc_endpoint(VpcId=self.id, ServiceName=name, VpcEndpointType=kind, **more)

    def target_group(self, name, target_type="ip", attached=True, drain=60, **checks):
        elb = self.world.elbv2
        made = elb.create_target_group(Name=name, Protocol="HTTP", Port=80, VpcId=self.id, TargetType=target_type)
        arn = made["TargetGroups"][0]["TargetGroupArn"]
        elb.modify_target_group(
            TargetGroupArn=arn, **{"HealthCheckIntervalSeconds": 10, "HealthyThresholdCount": 2} | checks
        )
        delay = {"Key": "deregistration_delay.timeout_seconds", "Value": str(drain)}
        elb.modify_target_group_attributes(TargetGroupArn=arn, Attributes=[delay])
        if attached:
            [balancer] = elb.create_load_balancer(Name=name, Subnets=[self.subnet, self.other_subnet])["LoadBalancers"]
            forward = [{"Type": "forward", "TargetGroupArn": arn}]
            elb.create_listener(
                LoadBalancerArn=balancer["LoadBalancerArn"], Protocol="HTTP", Port=80, DefaultActions=forward
            )
        return arn


@pytest.fixture
def vpc(world):
    world.replies["DescribeImages"] = {"imageDetails": [{"imageStatus": "ACTIVE"}]}
    return Vpc(world)


def placed(*subnets, **more):
    return {"networkConfiguration": {"awsvpcConfiguration": {"subnets": list(subnets), **more}}}


def behind(*arns):
    return {"loadBalancers": [{"targetGroupArn": arn} for arn in arns]}


def test_one_bad_id_does_not_hide_the_good_ones(world, vpc):
    settings = placed(vpc.subnet, "subnet-0bad", securityGroups=["web", vpc.group])
    assert world.check(settings=settings, on_fargate=False) == [
        "SubnetNotFound rejects",
        "SecurityGroupNotFound rejects",
    ]
    assert [problem.evidence.split(" does")[0] for problem in world.problems] == [
        "subnet subnet-0bad",
        "security group web",
    ]


def test_only_subnets_in_two_vpcs_are_a_certain_mismatch(world, vpc):
    other = Vpc(world)
    together = placed(vpc.subnet, vpc.other_subnet, securityGroups=[vpc.group]) | behind(vpc.target_group("here"))
    for settings, expected in (
        (together, []),
        (placed(vpc.subnet, other.subnet), ["VpcMismatch rejects"]),
        (placed(vpc.subnet, securityGroups=[other.group]), ["VpcMismatch warns"]),
        (placed(vpc.subnet) | behind(other.target_group("there")), ["VpcMismatch warns"]),
    ):
        assert world.check(settings=settings, on_fargate=False) == expected


def test_a_missing_target_group_is_told_from_its_batch(world, vpc):
    good = vpc.target_group("web")
    gone = good.replace("/web/", "/gone/")
    alternating = {"targetGroupArn": good, "advancedConfiguration": {"alternateTargetGroupArn": gone}}
    for settings in (behind(good, gone), {"loadBalancers": [alternating]}):
        assert world.check(settings=settings) == ["TargetGroupNotFound rejects"]
        assert gone in world.problems[0].evidence


def test_an_unattached_target_group_is_a_warning(world, vpc):
    assert world.check(settings=behind(vpc.target_group("web", attached=False))) == ["TargetGroupUnattached warns"]


def test_the_target_type_must_suit_the_network_mode(world, vpc):
    by_ip, by_instance = behind(vpc.target_group("ip")), behind(vpc.target_group("host", "instance"))
    assert world.check(settings=by_ip) == world.check(settings=by_instance, networkMode="bridge") == []
    assert world.check(settings=by_instance) == ["TargetTypeMismatch rejects"]
    assert world.check(settings=by_ip, networkMode="bridge") == ["TargetTypeMismatch rejects"]
    assert world.run(world.workload(settings=by_ip)._replace(definition={})) == []


def test_an_isolated_subnet_gets_three_remedies_on_fargate_only(world, vpc):
    assert world.check(settings=placed(vpc.subnet), on_fargate=False) == []
    assert world.check(settings=placed(vpc.subnet, assignPublicIp="ENABLED")) == UNREACHABLE
    assert all(remedy in world.problems[0].remedy for remedy in ("assignPublicIp", "NAT", "VPC endpoints"))


def test_an_internet_gateway_serves_only_a_public_address(world, vpc):
    vpc.route(vpc.main_table, GatewayId=vpc.internet_gateway())
    assert world.check(settings=placed(vpc.subnet, assignPublicIp="ENABLED")) == []
    assert world.check(settings=placed(vpc.subnet)) == UNREACHABLE


def test_a_subnets_own_route_table_replaces_the_main_one(world, vpc):
    nat = world.ec2.create_nat_gateway(SubnetId=vpc.subnet)["NatGateway"]["NatGatewayId"]
    vpc.route(vpc.main_table, NatGatewayId=nat)
    table = vpc.own_table(vpc.other_subnet)

    assert world.check(settings=placed(vpc.subnet, vpc.other_subnet)) == UNREACHABLE
    assert vpc.other_subnet in world.problems[0].evidence
    assert vpc.subnet not in world.problems[0].evidence

    vpc.route(table, TransitGatewayId=world.ec2.create_transit_gateway()["TransitGateway"]["TransitGatewayId"])
    assert world.check(settings=placed(vpc.subnet, vpc.other_subnet)) == []


@pytest.mark.parametrize(
    ("route", "ipv6_only", "expected"),
    [
        ({"DestinationCidrBlock": "0.0.0.0/0", "NatGatewayId": "nat-1", "State": "blackhole"}, False, UNREACHABLE),
        ({"DestinationIpv6CidrBlock": "::/0", "EgressOnlyInternetGatewayId": "eigw-1"}, False, UNREACHABLE),
        ({"DestinationIpv6CidrBlock": "::/0", "GatewayId": "igw-1"}, True, []),
    ],
)
def test_a_route_counts_only_if_the_task_can_use_it(world, route, ipv6_only, expected):
    subnet = {"SubnetId": "subnet-1", "VpcId": "vpc-1", "OwnerId": "123456789012", "Ipv6Native": ipv6_only}
    table = {"RouteTableId": "rtb-1", "Associations": [{"Main": True}], "Routes": [route]}
    world.replies |= {"DescribeSubnets": {"Subnets": [subnet]}, "DescribeRouteTables": {"RouteTables": [table]}}
    assert world.check(settings=placed("subnet-1")) == expected


def test_endpoints_serve_ecr_images_once_all_three_reach_the_subnet(world, vpc):
    vpc.endpoint("ecr.api")
    vpc.endpoint("ecr.dkr")
    assert world.check(ECR_IMAGE, settings=placed(vpc.subnet)) == UNREACHABLE
    assert world.problems[0].evidence.endswith("no VPC endpoint for s3")

    vpc.endpoint("s3", "Gateway", RouteTableIds=[vpc.main_table])
    vpc.own_table(vpc.other_subnet)
    assert world.check(ECR_IMAGE, settings=placed(vpc.subnet)) == []
    assert world.check(ECR_IMAGE, settings=placed(vpc.other_subnet)) == UNREACHABLE
    assert world.check(ECR_IMAGE, settings=placed(Vpc(world).subnet)) == UNREACHABLE
    assert world.check({"image": "nginx"}, settings=placed(vpc.subnet)) == UNREACHABLE


@pytest.mark.parametrize("operation", ["DescribeSubnets", "DescribeRouteTables", "DescribeVpcEndpoints"])
def test_a_network_that_may_not_be_read_is_not_checked(world, vpc, operation):
    world.refuse(operation, "UnauthorizedOperation")
    assert world.check(ECR_IMAGE, settings=placed(vpc.subnet)) == ["NotChecked warns"]
    assert operation in world.problems[0].evidence


def test_what_a_shared_vpc_hides_is_not_checked(world, vpc):
    for vpc_id in (vpc.id, "vpc-with-hidden-tables"):
        shared = {"SubnetId": vpc.subnet, "VpcId": vpc_id, "OwnerId": "999999999999"}
        world.replies["DescribeSubnets"] = {"Subnets": [shared]}
        assert world.check(ECR_IMAGE, settings=placed(vpc.subnet)) == ["NotChecked warns"]


def test_a_group_that_makes_each_rollout_minutes_longer_is_a_warning(world, vpc):
    slow_checks = {"HealthCheckIntervalSeconds": 60, "HealthyThresholdCount": 5}

    assert world.check(settings=behind(vpc.target_group("quick", drain=120))) == []
    assert world.check(settings=behind(vpc.target_group("drains", drain=300))) == ["SlowTargetGroup warns"]
    assert world.check(settings=behind(vpc.target_group("checks", **slow_checks))) == ["SlowTargetGroup warns"]
