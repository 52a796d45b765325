AWSTemplateFormatVersion: "2010-09-09"
Description: The least that a person or a CI job needs to use an Ebbtide installation.

Parameters:
  Installation: {Type: String, Default: ebbtide, Description: The name of the installation's CloudFormation stack}
  RequestQueueArn: {Type: String, Description: The installation's output of this name}
  TableName: {Type: String, Description: The installation's output of this name}
  BucketName: {Type: String, Description: The installation's output of this name}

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
      Description: In addition, run ebbtide status and ebbtide import. This shows task definitions' environment values.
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

Outputs:
  SendPolicyArn: {Value: !Ref SendPolicy}
  InspectPolicyArn: {Value: !Ref InspectPolicy}
