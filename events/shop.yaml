# A Fargate stack that owns its cluster: a migration runs first, then the API rolls out, then the web front.
# The roles, subnets, security group, load balancer and log group come from your other tools.
stack: shop
cluster:
  clusterName: shop
  settings:
    - {name: containerInsights, value: enabled}

taskDefinitions:
  - family: api
    requiresCompatibilities: [FARGATE]
    networkMode: awsvpc
    cpu: 512
    memory: 1024
    executionRoleArn: arn:aws:iam::123456789012:role/shop-execution
    taskRoleArn: arn:aws:iam::123456789012:role/shop-api
    containerDefinitions:
      - name: api
        image: 123456789012.dkr.ecr.us-east-1.amazonaws.com/shop/api:${env:TAG:-1.0.0}
        portMappings:
          - containerPort: 8080
        environment:
          - {name: LOG_LEVEL, value: info}
        secrets:
          - name: DATABASE_URL
            valueFrom: arn:aws:ssm:us-east-1:123456789012:parameter/shop/database-url
        logConfiguration:
          logDriver: awslogs
          options: {awslogs-group: /ecs/shop, awslogs-region: us-east-1, awslogs-stream-prefix: api}
  - file: definitions/web.json

tasks:
  - name: migrate
    taskDefinition: api
    launchType: FARGATE
    networkConfiguration: &network
      awsvpcConfiguration:
        subnets: [subnet-0a1b2c3d4e5f60001, subnet-0a1b2c3d4e5f60002]
        securityGroups: [sg-0a1b2c3d4e5f60001]
    overrides:
      containerOverrides:
        - {name: api, command: [bin/migrate]}

services:
  - serviceName: api
    taskDefinition: api
    launchType: FARGATE
    desiredCount: 2
    networkConfiguration: *network
  - serviceName: web
    taskDefinition: web
    dependsOn: [api]
    launchType: FARGATE
    desiredCount: 2
    networkConfiguration: *network
    healthCheckGracePeriodSeconds: 30
    scaling: {minCapacity: 2, maxCapacity: 10, cpu: 70}
    route:
      listenerArn: arn:aws:elasticloadbalancing:us-east-1:123456789012:listener/app/edge/50dc6c495c0c9188/f2f7dc8efc522ab2
      hosts: [shop.example.com]
      targetGroup: {healthCheckPath: /health}
