# A cluster of EC2 Spot instances. The Auto Scaling group is yours: give it Spot instances, a minimum of 0, scale-in
# protection, and user data that sets ECS_CLUSTER=render and ECS_ENABLE_SPOT_INSTANCE_DRAINING=true.
stack: render
cluster:
  clusterName: render
  defaultCapacityProviderStrategy:
    - {capacityProvider: render-spot, weight: 1}
capacityProviders:
  - name: render-spot
    autoScalingGroupProvider:
      autoScalingGroupArn: render-spot # The group's name, or its ARN.
      managedScaling: {status: ENABLED, targetCapacity: 100}
      managedTerminationProtection: ENABLED
taskDefinitions:
  - family: renderer
    containerDefinitions:
      - {name: renderer, image: "ghcr.io/example/renderer:${env:TAG:-3.1.0}", cpu: 1024, memory: 2048}
services:
  - serviceName: renderer
    taskDefinition: renderer
    desiredCount: 6
    placementStrategy:
      - {type: binpack, field: memory}
