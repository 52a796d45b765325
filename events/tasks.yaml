# A service with a migration, a smoke test, a nightly job and a bake.
stack: reports
cluster: {clusterName: reports}
taskDefinitions:
  - family: reports
    requiresCompatibilities: [FARGATE]
    networkMode: awsvpc
    cpu: 256
    memory: 512
    containerDefinitions:
      - {name: app, image: "registry.example.com/reports:${env:TAG:-1.0.0}"}
services:
  - serviceName: web
    taskDefinition: reports
    launchType: FARGATE
    networkConfiguration:
      awsvpcConfiguration: {subnets: [subnet-0a1b2c3d4e5f60001]}
tasks:
  - {name: migrate, like: web, command: [bin/migrate], ifChanged: [reports], timeoutSeconds: 600}
  - {name: smoke, like: web, command: [bin/smoke-test], when: after}
  - {name: nightly, like: web, command: [bin/report, --all], schedule: cron(0 3 * * ? *), timeZone: Europe/Berlin}
options:
  bakeSeconds: 300
