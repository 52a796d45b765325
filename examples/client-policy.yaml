AWSTemplateFormatVersion: "2010-09-09"
Description: The least that a person or a CI job needs to use an Ebbtide installation.

Parameters:
  Installation: {Type: String, Default: ebbtide, Description: The name of the installation's CloudFormation stack}
  RequestQueueArn: {Type: String, Description: The installation's output of this name}
  TableName: {Type: String, Description: The installation's output of this name}
  BucketName: {Type: String, Description: The installation's output of this name}
  Clusters: {Type: String, Default: "*", Description: A pattern for the clusters in which OnCallPolicy may open a shell}
  LogGroups: {Type: String, Default: "*", Description: A pattern for the log groups that OnCallPolicy may read}

Resources:
  SendPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Send any request, follow its run and read history. This controls every stack of the installation.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: cloudformation:DescribeStacks
            Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/${Installation}/*
          - Effect: Allow
            Action: sqs:SendMessage
            Resource: !Ref RequestQueueArn
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:Query]
            Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TableName}
          # Results hold no environment values. The prefixes that do stay closed.
          - Effect: Allow
            Action: s3:GetObject
            Resource: !Sub arn:${AWS::Partition}:s3:::${BucketName}/results/*
          # Without this, S3 reports a result that is not there yet as forbidden.
          - Effect: Allow
            Action: s3:ListBucket
            Resource: !Sub arn:${AWS::Partition}:s3:::${BucketName}
          # A request that is too large for a message.
          - Effect: Allow
            Action: s3:PutObject
            Resource: !Sub arn:${AWS::Partition}:s3:::${BucketName}/requests/cli-*

  InspectPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: In addition, run ebbtide status, releases and import. This shows task definitions' environment values.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: s3:GetObject
            Resource: !Sub arn:${AWS::Partition}:s3:::${BucketName}/stacks/*
          - Effect: Allow
            Action:
              - ecs:DescribeClusters
              - ecs:ListServices
              - ecs:DescribeServices
              - ecs:DescribeServiceRevisions
              - ecs:DescribeTaskDefinition
            Resource: "*"
          # To tell a crash loop between two crashes.
          - Effect: Allow
            Action: [ecs:ListTasks, ecs:DescribeTasks]
            Resource: "*"
          # To show drift in scaling, log groups, routes and capacity providers, and to import them.
          - Effect: Allow
            Action:
              - application-autoscaling:DescribeScalableTargets
              - application-autoscaling:DescribeScalingPolicies
              - application-autoscaling:DescribeScheduledActions
              - application-autoscaling:ListTagsForResource
              - ecs:DescribeCapacityProviders
              - elasticloadbalancing:DescribeListeners
              - elasticloadbalancing:DescribeRules
              - elasticloadbalancing:DescribeTags
              - elasticloadbalancing:DescribeTargetGroupAttributes
              - elasticloadbalancing:DescribeTargetGroups
              - elasticloadbalancing:DescribeTargetHealth
              - logs:DescribeLogGroups
              - logs:ListTagsForResource
            Resource: "*"
          # To show a schedule that was disabled or changed.
          - Effect: Allow
            Action: scheduler:GetSchedule
            Resource: !Sub arn:${AWS::Partition}:scheduler:${AWS::Region}:${AWS::AccountId}:schedule/${Installation}/*

  ReadPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Run ebbtide history, status and releases. This can send nothing and write nothing.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: cloudformation:DescribeStacks
            Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/${Installation}/*
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:Query]
            Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TableName}
          - Effect: Allow
            Action: s3:GetObject
            Resource:
              - !Sub arn:${AWS::Partition}:s3:::${BucketName}/results/*
              - !Sub arn:${AWS::Partition}:s3:::${BucketName}/stacks/*
          - Effect: Allow
            Action: s3:ListBucket
            Resource: !Sub arn:${AWS::Partition}:s3:::${BucketName}
          - Effect: Allow
            Action: [ecs:DescribeServices, ecs:DescribeServiceRevisions, ecs:ListTasks, ecs:DescribeTasks]
            Resource: "*"
          # To show drift.
          - Effect: Allow
            Action:
              - application-autoscaling:DescribeScalableTargets
              - application-autoscaling:DescribeScalingPolicies
              - application-autoscaling:DescribeScheduledActions
              - application-autoscaling:ListTagsForResource
              - ecs:DescribeCapacityProviders
              - elasticloadbalancing:DescribeRules
              - elasticloadbalancing:DescribeTags
              - elasticloadbalancing:DescribeTargetGroupAttributes
              - elasticloadbalancing:DescribeTargetGroups
              - elasticloadbalancing:DescribeTargetHealth
              - logs:DescribeLogGroups
              - logs:ListTagsForResource
            Resource: "*"
          - Effect: Allow
            Action: scheduler:GetSchedule
            Resource: !Sub arn:${AWS::Partition}:scheduler:${AWS::Region}:${AWS::AccountId}:schedule/${Installation}/*

  OnCallPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Read, send any request, read logs and open a shell. This controls every stack of the installation.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          # To read, as in ReadPolicy.
          - Effect: Allow
            Action: cloudformation:DescribeStacks
            Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/${Installation}/*
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:Query]
            Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TableName}
          - Effect: Allow
            Action: s3:GetObject
            Resource:
              - !Sub arn:${AWS::Partition}:s3:::${BucketName}/results/*
              - !Sub arn:${AWS::Partition}:s3:::${BucketName}/stacks/*
          - Effect: Allow
            Action: s3:ListBucket
            Resource: !Sub arn:${AWS::Partition}:s3:::${BucketName}
          - Effect: Allow
            Action: [ecs:DescribeServices, ecs:DescribeServiceRevisions, ecs:ListTasks, ecs:DescribeTasks]
            Resource: "*"
          # To show drift.
          - Effect: Allow
            Action:
              - application-autoscaling:DescribeScalableTargets
              - application-autoscaling:DescribeScalingPolicies
              - application-autoscaling:DescribeScheduledActions
              - application-autoscaling:ListTagsForResource
              - ecs:DescribeCapacityProviders
              - elasticloadbalancing:DescribeRules
              - elasticloadbalancing:DescribeTags
              - elasticloadbalancing:DescribeTargetGroupAttributes
              - elasticloadbalancing:DescribeTargetGroups
              - elasticloadbalancing:DescribeTargetHealth
              - logs:DescribeLogGroups
              - logs:ListTagsForResource
            Resource: "*"
          - Effect: Allow
            Action: scheduler:GetSchedule
            Resource: !Sub arn:${AWS::Partition}:scheduler:${AWS::Region}:${AWS::AccountId}:schedule/${Installation}/*
          # To send, as in SendPolicy.
          - Effect: Allow
            Action: sqs:SendMessage
            Resource: !Ref RequestQueueArn
          - Effect: Allow
            Action: s3:PutObject
            Resource: !Sub arn:${AWS::Partition}:s3:::${BucketName}/requests/cli-*
          # A task definition says where its containers log.
          - Effect: Allow
            Action: ecs:DescribeTaskDefinition
            Resource: "*"
          - Effect: Allow
            Action: logs:FilterLogEvents
            Resource: !Sub arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:${LogGroups}:*
          - Effect: Allow
            Action: ecs:ExecuteCommand
            Resource:
              - !Sub arn:${AWS::Partition}:ecs:${AWS::Region}:${AWS::AccountId}:cluster/${Clusters}
              - !Sub arn:${AWS::Partition}:ecs:${AWS::Region}:${AWS::AccountId}:task/${Clusters}/*

Outputs:
  SendPolicyArn: {Value: !Ref SendPolicy}
  InspectPolicyArn: {Value: !Ref InspectPolicy}
  ReadPolicyArn: {Value: !Ref ReadPolicy}
  OnCallPolicyArn: {Value: !Ref OnCallPolicy}
