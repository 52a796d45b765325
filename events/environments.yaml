# yaml-language-server: $schema=../docs/request.schema.json
# A lending library: five services in three environments. docs/request-files.md explains the syntax.
#   ebbtide deploy events/environments.yaml --env dev --sandbox
#   ebbtide deploy events/environments.yaml --env prod --var tag=1.4.2 --profile prod
stack: library-${var:env}
cluster:
  clusterName: library-${var:env}

variables:
  env:                      # Each environment sets it. No flag can give one environment another's stack.
  tag: 1.0.0
  accountId: "123456789012" # For ARNs. The guards, under environments, are written out.
  awsRegion: us-east-1
  registry: ${var:accountId}.dkr.ecr.${var:awsRegion}.amazonaws.com/library
  host: ${var:env}.library.example.com
  subnets: {ssm: "/${var:env}/network/private-subnets"}
  securityGroups: {cloudformation: "edge-${var:env}", output: TaskSecurityGroups}
  listener: {cloudformation: "edge-${var:env}", output: ListenerArn}

defaults:
  taskDefinition:
    requiresCompatibilities: [FARGATE]
    networkMode: awsvpc
    cpu: 256
    memory: 512
    executionRoleArn: arn:aws:iam::${var:accountId}:role/library-execution
  container:
    environment: {STAGE: "${var:env}", LOG_LEVEL: info}
    secrets:
      DATABASE_URL: arn:aws:ssm:${var:awsRegion}:${var:accountId}:parameter/${var:env}/library/database-url
    logConfiguration:
      logDriver: awslogs
      options:
        awslogs-group: /ecs/library-${var:env}
        awslogs-region: ${var:awsRegion}
        awslogs-stream-prefix: app
  service:
    launchType: FARGATE
    networkConfiguration:
      awsvpcConfiguration: {subnets: "${var:subnets}", securityGroups: "${var:securityGroups}"}
    tags: {team: library, stage: "${var:env}"}

logGroups:
  /ecs/library-${var:env}: {retentionInDays: 14}

taskDefinitions:
  web-${var:env}:
    containerDefinitions:
      app: {image: "${var:registry}/web:${var:tag}", portMappings: [{containerPort: 3000}], secrets: []}
  api-${var:env}:
    containerDefinitions:
      app: {image: "${var:registry}/api:${var:tag}", portMappings: [{containerPort: 8080}]}
  indexer-${var:env}:
    memory: 2 GB
    containerDefinitions:
      app: {image: "${var:registry}/indexer:${var:tag}"}
  covers-${var:env}:
    containerDefinitions:
      app: {image: "${var:registry}/covers:${var:tag}"}
  mailer-${var:env}:
    containerDefinitions:
      app: {image: "${var:registry}/mailer:${var:tag}", environment: {DELIVER: false}}

services:
  web:
    taskDefinition: web-${var:env}
    dependsOn: [api]
    route: {listenerArn: "${var:listener}", hosts: ["${var:host}"]}
    scaling: {minCapacity: 1, maxCapacity: 4, cpu: 70}
  api:
    taskDefinition: api-${var:env}
    route: {listenerArn: "${var:listener}", hosts: ["api.${var:host}"], targetGroup: {healthCheckPath: /health}}
  indexer: {taskDefinition: "indexer-${var:env}"}
  covers: {taskDefinition: "covers-${var:env}"}
  mailer: {taskDefinition: "mailer-${var:env}"}

tasks:
  migrate: {like: api, command: [bin/migrate], ifChanged: ["api-${var:env}"]}
  overdue-notices: {like: mailer, command: [bin/overdue], schedule: "cron(0 3 * * ? *)", timeZone: Europe/Dublin}

environments:
  dev:                      # It looks nothing up, so it can be checked and rehearsed without AWS.
    account: "123456789012"
    variables:
      env: dev
      subnets: [subnet-0a1b2c3d4e5f60001]
      securityGroups: [sg-0a1b2c3d4e5f60001]
      listener: arn:aws:elasticloadbalancing:us-east-1:123456789012:listener/app/edge/50dc6c495c0c9188/f2f7dc8efc522ab2
    defaults:
      container: {environment: {LOG_LEVEL: debug}}
    services: {web: {scaling: null}}
    tasks: {overdue-notices: null}
  staging:
    account: "123456789012"
    variables: {env: staging}
  prod:
    account: "111122223333"
    region: us-east-1
    variables: {env: prod, accountId: "111122223333", host: library.example.com}
    logGroups: {/ecs/library-prod: {retentionInDays: 90}}
    taskDefinitions:
      mailer-prod: {containerDefinitions: {app: {environment: {DELIVER: true}}}}
    services:
      web: {scaling: {minCapacity: 3, maxCapacity: 20}}
      api: {desiredCount: 3}
