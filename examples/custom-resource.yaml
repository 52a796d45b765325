AWSTemplateFormatVersion: "2010-09-09"
Description: One nginx task on Fargate, and the role that it needs until it has drained.

Parameters:
  Installation: {Type: String, Default: ebbtide}
  Subnet: {Type: AWS::EC2::Subnet::Id}
  Tag: {Type: String, Default: stable}

Resources:
  # The installation's PassableRoleArns must match its name, which begins with this CloudFormation stack's.
  ExecutionRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: ecs-tasks.amazonaws.com}
            Action: sts:AssumeRole

  Hello:
    Type: Custom::EbbtideStack
    Properties:
      ServiceToken:
        Fn::ImportValue: !Sub ${Installation}-ServiceToken
      Request:
        stack: hello
        cluster: {clusterName: hello}
        taskDefinitions:
          - family: hello
            requiresCompatibilities: [FARGATE]
            networkMode: awsvpc
            cpu: 256
            memory: 512
            executionRoleArn: !GetAtt ExecutionRole.Arn
            containerDefinitions:
              - name: web
                image: !Sub public.ecr.aws/docker/library/nginx:${Tag}
        services:
          - serviceName: web
            taskDefinition: hello
            launchType: FARGATE
            desiredCount: 1
            networkConfiguration:
              awsvpcConfiguration: {subnets: [!Ref Subnet], assignPublicIp: ENABLED}
        options:
          prune: true # A service that leaves the template goes too.

Outputs:
  RunId: {Value: !GetAtt Hello.RunId}
