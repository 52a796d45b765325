# One nginx task on Fargate. SUBNET, GROUP, ROLE and LOGS are the outputs of foundation.yaml.
stack: ${env:STACK:-hello}
cluster:
  clusterName: ${env:STACK:-hello}

taskDefinitions:
  - family: ${env:STACK:-hello}
    requiresCompatibilities: [FARGATE]
    networkMode: awsvpc
    cpu: 256
    memory: 512
    executionRoleArn: ${env:ROLE}
    containerDefinitions:
      - name: web
        image: public.ecr.aws/docker/library/nginx:${env:TAG:-stable}
        logConfiguration:
          logDriver: awslogs
          options:
            awslogs-group: ${env:LOGS}
            awslogs-region: ${env:AWS_REGION}
            awslogs-stream-prefix: web

services:
  - serviceName: web
    taskDefinition: ${env:STACK:-hello}
    launchType: FARGATE
    desiredCount: 1
    networkConfiguration:
      awsvpcConfiguration:
        subnets: ["${env:SUBNET}"]
        securityGroups: ["${env:GROUP}"]
        assignPublicIp: ENABLED

options:
  expiresAfterSeconds: 3600 # If you forget it, it goes by itself.
