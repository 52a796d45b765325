# One stack for each pull request, in a cluster and behind a load balancer that they share. It has a URL of its own, runs
# no task at night, and tears itself down three days after its last deploy.
stack: shop-pr-${env:PR:-142}
cluster: previews
logGroups:
  - {logGroupName: "/ecs/shop-pr-${env:PR:-142}", retentionInDays: 7, onTeardown: delete}
taskDefinitions:
  - family: shop-pr-${env:PR:-142}
    requiresCompatibilities: [FARGATE]
    networkMode: awsvpc
    cpu: 256
    memory: 512
    executionRoleArn: arn:aws:iam::123456789012:role/shop-execution
    containerDefinitions:
      - name: web
        image: 123456789012.dkr.ecr.us-east-1.amazonaws.com/shop/web:${env:TAG:-1.0.0}
        portMappings: [{containerPort: 3000}]
        logConfiguration:
          logDriver: awslogs
          options:
            awslogs-group: /ecs/shop-pr-${env:PR:-142}
            awslogs-region: us-east-1
            awslogs-stream-prefix: web
services:
  - serviceName: web-pr-${env:PR:-142}
    taskDefinition: shop-pr-${env:PR:-142}
    capacityProviderStrategy:
      - {capacityProvider: FARGATE_SPOT, weight: 1}
    networkConfiguration:
      awsvpcConfiguration:
        subnets: [subnet-0a1b2c3d4e5f60001]
        securityGroups: [sg-0a1b2c3d4e5f60001]
    healthCheckGracePeriodSeconds: 30
    route:
      listenerArn: arn:aws:elasticloadbalancing:us-east-1:123456789012:listener/app/edge/50dc6c495c0c9188/f2f7dc8efc522ab2
      hosts: ["pr-${env:PR:-142}.preview.example.com"]
    scaling:
      minCapacity: 1
      maxCapacity: 1
      scheduledActions:
        - scheduledActionName: night
          schedule: cron(0 20 * * ? *)
          timezone: Europe/Oslo
          scalableTargetAction: {minCapacity: 0, maxCapacity: 0}
        - scheduledActionName: morning
          schedule: cron(0 7 * * ? *)
          timezone: Europe/Oslo
          scalableTargetAction: {minCapacity: 1, maxCapacity: 1}
options:
  expiresAfterSeconds: 259200
