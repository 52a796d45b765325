AWSTemplateFormatVersion: "2010-09-09"
Description: What one run of Ebbtide's live suite needs beside examples/foundation.yaml. Only the load balancer costs.

Parameters:
  Name: {Type: String}
  Vpc: {Type: AWS::EC2::VPC::Id}
  Subnet: {Type: AWS::EC2::Subnet::Id}
  Requests: {Type: String, Description: The ARN of the installation's queue}

Resources:
  # A load balancer needs two zones. No task runs here.
  SecondSubnet:
    Type: AWS::EC2::Subnet
    Properties: {VpcId: !Ref Vpc, CidrBlock: 10.42.1.0/24, AvailabilityZone: !Select [1, !GetAZs ""]}

  TaskGroup:
    Type: AWS::EC2::SecurityGroup
    Properties:
      VpcId: !Ref Vpc
      GroupDescription: HTTP from inside the VPC, for the load balancer and the tasks.
      SecurityGroupIngress: [{IpProtocol: tcp, FromPort: 80, ToPort: 80, CidrIp: 10.42.0.0/16}]

  Balancer:
    Type: AWS::ElasticLoadBalancingV2::LoadBalancer
    Properties:
      Name: !Ref Name
      Scheme: internal
      Subnets: [!Ref Subnet, !Ref SecondSubnet]
      SecurityGroups: [!GetAtt TaskGroup.GroupId]

  Listener:
    Type: AWS::ElasticLoadBalancingV2::Listener
    Properties:
      LoadBalancerArn: !Ref Balancer
      Protocol: HTTP
      Port: 80
      DefaultActions: [{Type: fixed-response, FixedResponseConfig: {StatusCode: "404", ContentType: text/plain}}]

  # Brings a public image into the account's own registry without Docker.
  Cache:
    Type: AWS::ECR::PullThroughCacheRule
    Properties: {EcrRepositoryPrefix: !Ref Name, UpstreamRegistryUrl: public.ecr.aws}

  # The groups only back capacity providers, and never have an instance.
  Machine:
    Type: AWS::EC2::LaunchTemplate
    Properties:
      LaunchTemplateName: !Ref Name
      LaunchTemplateData:
        ImageId: resolve:ssm:/aws/service/ecs/optimized-ami/amazon-linux-2023/recommended/image_id
        InstanceType: t3.micro

  PartGroup:
    Type: AWS::AutoScaling::AutoScalingGroup
    Properties:
      AutoScalingGroupName: !Sub ${Name}-part
      MinSize: "0"
      MaxSize: "0"
      VPCZoneIdentifier: [!Ref Subnet]
      LaunchTemplate: {LaunchTemplateId: !Ref Machine, Version: "1"}

  ProbeGroup:
    Type: AWS::AutoScaling::AutoScalingGroup
    Properties:
      AutoScalingGroupName: !Sub ${Name}-probe
      MinSize: "0"
      MaxSize: "0"
      VPCZoneIdentifier: [!Ref Subnet]
      LaunchTemplate: {LaunchTemplateId: !Ref Machine, Version: "1"}

  ExecutionRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: ecs-tasks.amazonaws.com}, Action: "sts:AssumeRole"}]
      Policies:
        - PolicyName: pull-and-log
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !Sub arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:/ecs/*-live-*
              - Effect: Allow
                Action: [ecr:GetAuthorizationToken]
                Resource: "*"
              - Effect: Allow
                Action:
                  - ecr:BatchCheckLayerAvailability
                  - ecr:BatchGetImage
                  - ecr:BatchImportUpstreamImage
                  - ecr:CreateRepository
                  - ecr:GetDownloadUrlForLayer
                Resource: !Sub arn:${AWS::Partition}:ecr:${AWS::Region}:${AWS::AccountId}:repository/${Name}/*

  TrafficRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: ecs.amazonaws.com}, Action: "sts:AssumeRole"}]
      ManagedPolicyArns: [!Sub "arn:${AWS::Partition}:iam::aws:policy/AmazonECSInfrastructureRolePolicyForLoadBalancers"]

  # A sender that no access rule names, with the scaling rights of Ebbtide's own functions.
  Stranger:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {AWS: !Ref "AWS::AccountId"}, Action: "sts:AssumeRole"}
          - {Effect: Allow, Principal: {Service: scheduler.amazonaws.com}, Action: "sts:AssumeRole"}
          - {Effect: Allow, Principal: {Service: states.amazonaws.com}, Action: "sts:AssumeRole"}
      Policies:
        - PolicyName: probes
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [sqs:SendMessage]
                Resource: !Sub arn:${AWS::Partition}:sqs:${AWS::Region}:${AWS::AccountId}:${Name}-*
              - Effect: Allow
                Action: [ecs:DescribeServices, ecs:UpdateService]
                Resource: !Sub arn:*:ecs:*:*:service/${Name}-*/*
              - Effect: Allow
                Action: [application-autoscaling:RegisterScalableTarget, application-autoscaling:PutScalingPolicy]
                Resource: "*"
                Condition: {StringEquals: {"application-autoscaling:service-namespace": ecs}}
              - Effect: Allow
                Action: [cloudwatch:PutMetricAlarm, cloudwatch:DescribeAlarms, cloudwatch:DeleteAlarms]
                Resource: "*"
              - Effect: Allow
                Action: [sqs:SendMessage]
                Resource: !Ref Requests

Outputs:
  TaskGroup: {Value: !GetAtt TaskGroup.GroupId}
  Listener: {Value: !Ref Listener}
  Registry: {Value: !Sub "${AWS::AccountId}.dkr.ecr.${AWS::Region}.${AWS::URLSuffix}"}
  PartGroup: {Value: !Ref PartGroup}
  ProbeGroup: {Value: !Ref ProbeGroup}
  ExecutionRole: {Value: !GetAtt ExecutionRole.Arn}
  TrafficRole: {Value: !GetAtt TrafficRole.Arn}
  Stranger: {Value: !GetAtt Stranger.Arn}
