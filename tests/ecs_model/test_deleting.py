from tests.ecs_model.rig import BALANCER, invalid, refused


def test_a_draining_service_is_unlisted_but_holds_its_name_and_cluster(rig):
    created = rig.serve(tags=[{"key": "a", "value": "b"}])
    with invalid("scaled above 0"):
        rig.shop("DeleteService", service="web")
    rig.ecs.drain("web", seconds=600)

    assert (rig.delete()["status"], rig.delete()["desiredCount"]) == ("DRAINING", 0)
    assert (rig.shop("ListServices")["serviceArns"], rig.world.deleted) == ([], [("shop", "web")])
    with invalid("still Draining"):
        rig.create()
    with refused("ServiceNotActiveException"):
        rig.update(desiredCount=1)
    with refused("ClusterContainsServicesException"):
        rig.shop("DeleteCluster")
    assert rig.until(lambda: rig.service()["status"] == "INACTIVE") == 600
    assert rig.ecs.service("shop", "web")["tags"] == []

    again = rig.create()
    assert (again["serviceArn"], again["createdAt"] > created["createdAt"]) == (created["serviceArn"], True)


def test_tasks_outlive_an_inactive_service_and_everything_is_purged_later(rig):
    rig.serve()
    rig.delete()
    rig.until(lambda: rig.service()["status"] == "INACTIVE")
    with refused("ClusterContainsTasksException"):
        rig.shop("DeleteCluster")
    rig.advance(5)

    assert (rig.shop("DeleteCluster")["cluster"]["status"], rig.ecs.active_clusters()) == ("INACTIVE", [])
    with refused("ClusterNotFoundException", "was inactive"):
        rig.create()
    rig.advance(3600)
    assert rig.call("DescribeClusters", clusters=["shop"])["failures"][0]["reason"] == "MISSING"
    with refused("ClusterNotFoundException"):
        rig.service()


def test_a_drain_without_permissions_hangs_until_they_return(rig):
    rig.serve(loadBalancers=[BALANCER])
    rig.ecs.block_drain("web")
    rig.delete()
    rig.advance(86400)
    assert (rig.service()["status"], rig.world.timers) == ("DRAINING", [])
    assert rig.said("is not authorized to perform: elasticloadbalancing:")

    rig.ecs.unblock_drain("web")
    rig.advance(1)
    assert rig.service()["status"] == "INACTIVE"


def test_a_service_can_read_draining_after_its_cluster_is_gone(rig):
    rig.serve()
    rig.ecs.drain("web", ends="NEVER")
    rig.ecs.delete_cluster_while_draining("shop")
    rig.advance(600)

    assert (rig.ecs.active_clusters(), rig.service()["status"]) == ([], "DRAINING")


def test_attachments_keep_a_cluster_busy_and_a_provider_in_use_stays(rig):
    rig.call("CreateCapacityProvider", name="group", autoScalingGroupProvider={"autoScalingGroupArn": "asg"})
    strategy = [{"capacityProvider": "group", "weight": 1}]
    rig.shop("PutClusterCapacityProviders", capacityProviders=["group"], defaultCapacityProviderStrategy=strategy)
    with refused("UpdateInProgressException", "busy state"):
        rig.shop("DeleteCluster")

    assert rig.serve(fargate=False)["capacityProviderStrategy"] == [strategy[0] | {"base": 0}]
    with refused("ResourceInUseException"):
        rig.shop("PutClusterCapacityProviders", capacityProviders=[], defaultCapacityProviderStrategy=[])
    rig.ecs.switch(refused_provider_delete_raises=True)
    with invalid("associated with cluster: shop"):
        rig.call("DeleteCapacityProvider", capacityProvider="group")

    rig.delete()
    rig.advance(60)
    rig.shop("DeleteCluster")
    rig.call("DeleteCapacityProvider", capacityProvider="group")
    rig.advance(10)
    assert [each["name"] for each in rig.call("DescribeCapacityProviders")["capacityProviders"]] == [
        "FARGATE",
        "FARGATE_SPOT",
    ]


def test_a_managed_instances_provider_holds_its_cluster(rig):
    template = {"ec2InstanceProfileArn": "profile", "networkConfiguration": {"subnets": ["subnet-1"]}}
    managed = {"infrastructureRoleArn": "role", "instanceLaunchTemplate": template}
    rig.shop("CreateCapacityProvider", name="managed", managedInstancesProvider=managed)

    with refused("ClusterContainsCapacityProviderException"):
        rig.shop("DeleteCluster")
