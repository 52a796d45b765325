# One stack for each pull request, in a cluster that they share. It tears itself down three days after its last deploy.
stack: shop-pr-${env:PR:-142}
cluster: previews
taskDefinitions:
  - file: definitions/web.json
    family: web-preview
services:
  - serviceName: web-pr-${env:PR:-142}
    taskDefinition: web-preview
    desiredCount: 1
    capacityProviderStrategy:
      - {capacityProvider: FARGATE_SPOT, weight: 1}
    networkConfiguration:
      awsvpcConfiguration:
        subnets: [subnet-0a1b2c3d4e5f60001]
        securityGroups: [sg-0a1b2c3d4e5f60001]
options:
  expiresAfterSeconds: 259200
