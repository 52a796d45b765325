AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Ebbtide deploys and tears down Amazon ECS stacks from inside this account.

Parameters:
  AllowedClusters:
    Type: CommaDelimitedList
    Description: Name patterns of the ECS clusters that stacks may use, such as shop-*,staging
    Default: hello*
    AllowedPattern: "[A-Za-z0-9_*?-]+"
  PassableRoleArns:
    Type: CommaDelimitedList
    Description: ARN patterns of the IAM roles that requests may name, such as arn:aws:iam::111122223333:role/shop-*
    Default: arn:*:iam::*:role/ebbtide-foundation-*
    AllowedPattern: '\*|arn:[^:]+:iam::[0-9*]+:role/\S+'
  AllowedLogGroups:
    Type: CommaDelimitedList
    Description: Name patterns of the log groups that stacks may own, such as /ecs/shop-*
    Default: ""
    AllowedPattern: "[A-Za-z0-9_/.#*?-]*"
  AllowedListenerArns:
    Type: CommaDelimitedList
    Description: ARN patterns of the listeners on which stacks may own rules, or * alone
    Default: ""
    AllowedPattern: '|\*|arn:[^:]+:elasticloadbalancing:[^:]+:[^:]+:listener/\S+'
  AllowedAutoScalingGroups:
    Type: CommaDelimitedList
    Description: Name patterns of the Auto Scaling groups that may back stacks' capacity providers, such as shop-*
    Default: ""
    AllowedPattern: '[^:\s]*'
  RequestRuleNames:
    Type: CommaDelimitedList
    Description: Name patterns of this account's EventBridge rules that may send requests (BUS/RULE on a custom bus)
    Default: ""
  AccessRulesParameter:
    Type: String
    Description: The name of an SSM parameter whose JSON says who may send what. Without it, any sender may do anything
    Default: ""
    AllowedPattern: '[A-Za-z0-9_.-]*|(/[A-Za-z0-9_.-]+)+'
  LogRetentionDays:
    Type: Number
    Default: 30
    AllowedValues: [1, 3, 7, 14, 30, 60, 90, 180, 365, 731, 1827, 3653]
    Description: How long the functions' logs are kept
  Monitoring:
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
    Description: Whether to create alarms and a dashboard
  AlarmTopicArn:
    Type: String
    Default: ""
    AllowedPattern: '(arn:[^:]+:sns:\S+)?'
    Description: An SNS topic that the alarms notify

Conditions:
  AdmitsRules: !Not [!Equals [!Join ["", !Ref RequestRuleNames], ""]]
  HasAccessRules: !Not [!Equals [!Ref AccessRulesParameter, ""]]
  OwnsRoutes: !Not [!Equals [!Join ["", !Ref AllowedListenerArns], ""]]
  AllowsAnyListener: !Equals [!Join ["", !Ref AllowedListenerArns], "*"]
  OwnsProviders: !Not [!Equals [!Join ["", !Ref AllowedAutoScalingGroups], ""]]
  Monitors: !Equals [!Ref Monitoring, "true"]
  Notifies: !Not [!Equals [!Ref AlarmTopicArn, ""]]

Globals:
  Function:
    CodeUri: functions
    Runtime: python3.13
    Architectures: [arm64] # For the other, do not edit this: run make with ARCHITECTURE, which also changes the layer.
    MemorySize: 1024
    Timeout: 60
    Tracing: Active
    Layers: [!Ref CoreLayer]
    LoggingConfig: {LogGroup: !Ref Logs, LogFormat: JSON}
    Environment:
      Variables:
        EBBTIDE_INSTALLATION: !Ref AWS::StackName
        EBBTIDE_TABLE: !Ref Table
        EBBTIDE_BUCKET: !Ref Bucket
        EBBTIDE_STEP_SECONDS: "60" # Must equal Timeout: a dead run's lock is freed after this long.
        EBBTIDE_ALLOWED_CLUSTERS: !Join [",", !Ref AllowedClusters]
        EBBTIDE_PASSABLE_ROLES: !Join [",", !Ref PassableRoleArns]
        EBBTIDE_ALLOWED_LOG_GROUPS: !Join [",", !Ref AllowedLogGroups]
        EBBTIDE_ALLOWED_LISTENERS: !Join [",", !Ref AllowedListenerArns]
        EBBTIDE_ALLOWED_AUTO_SCALING_GROUPS: !Join [",", !Ref AllowedAutoScalingGroups]
        EBBTIDE_ACCESS_RULES: !Ref AccessRulesParameter
        EBBTIDE_QUEUE: !GetAtt RequestQueue.Arn
        EBBTIDE_DEAD_LETTER_QUEUE: !GetAtt DeadLetterQueue.Arn
        EBBTIDE_SCHEDULER_ROLE: !GetAtt SchedulerRole.Arn
        # Spelled out, because the machines refer to the functions.
        EBBTIDE_DEPLOY_MACHINE: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${AWS::StackName}-deploy
        EBBTIDE_TEARDOWN_MACHINE: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${AWS::StackName}-teardown

Resources:
  # Records. They outlive the installation, because they say which ECS resources each stack owns.

  Table:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions: [{AttributeName: pk, AttributeType: S}, {AttributeName: sk, AttributeType: S}]
      KeySchema: [{AttributeName: pk, KeyType: HASH}, {AttributeName: sk, KeyType: RANGE}]
      TimeToLiveSpecification: {AttributeName: ttl, Enabled: true}
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}
      SSESpecification: {SSEEnabled: true}

  Bucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BucketEncryption:
        ServerSideEncryptionConfiguration: [{ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}}]
      PublicAccessBlockConfiguration:
        {BlockPublicAcls: true, BlockPublicPolicy: true, IgnorePublicAcls: true, RestrictPublicBuckets: true}
      LifecycleConfiguration:
        Rules:
          - {Id: requests, Prefix: requests/, ExpirationInDays: 30, Status: Enabled}
          - {Id: runs, Prefix: runs/, ExpirationInDays: 30, Status: Enabled}
          - {Id: jobs, Prefix: results/job-, ExpirationInDays: 30, Status: Enabled}
          - {Id: results, Prefix: results/, ExpirationInDays: 400, Status: Enabled}

  BucketPolicy:
    Type: AWS::S3::BucketPolicy
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Bucket: !Ref Bucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt Bucket.Arn, !Sub "${Bucket.Arn}/*"]
            Condition: {Bool: {aws:SecureTransport: "false"}}

  Logs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  # The way in.

  RequestQueue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      VisibilityTimeout: 180
      RedrivePolicy: {deadLetterTargetArn: !GetAtt DeadLetterQueue.Arn, maxReceiveCount: 5}

  DeadLetterQueue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600

  RequestQueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Condition: AdmitsRules
    Properties:
      Queues: [!Ref RequestQueue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: events.amazonaws.com}
            Action: sqs:SendMessage
            Resource: !GetAtt RequestQueue.Arn
            Condition:
              # Join takes only a literal separator, so one condition holds the account and another the names.
              ArnEquals:
                aws:SourceArn: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:rule/*
              ArnLike:
                aws:SourceArn: !Split [",", !Sub ["arn:*:events:*:*:rule/${Names}",
                  {Names: !Join [",arn:*:events:*:*:rule/", !Ref RequestRuleNames]}]]

  Schedules:
    Type: AWS::Scheduler::ScheduleGroup
    Properties:
      Name: !Sub ${AWS::StackName}

  SchedulerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: scheduler.amazonaws.com}
            Action: sts:AssumeRole
            Condition:
              StringEquals:
                aws:SourceAccount: !Ref AWS::AccountId
                aws:SourceArn: !GetAtt Schedules.Arn
      Policies:
        - PolicyName: send
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [sqs:SendMessage]
                Resource: [!GetAtt RequestQueue.Arn, !GetAtt DeadLetterQueue.Arn]

  # The runs.

  DeployStateMachine:
    Type: AWS::Serverless::StateMachine
    Properties:
      Name: !Sub ${AWS::StackName}-deploy
      DefinitionUri: statemachines/deploy.asl.yaml
      Tracing: {Enabled: true}
      DefinitionSubstitutions:
        Partition: !Ref AWS::Partition
        AcceptRequest: !GetAtt AcceptRequest.Arn
        JoinRun: !GetAtt JoinRun.Arn
        ControlStack: !GetAtt ControlStack.Arn
        RunJob: !GetAtt RunJob.Arn
        ScaleServices: !GetAtt ScaleServices.Arn
        AcquireLock: !GetAtt AcquireLock.Arn
        PlanChanges: !GetAtt PlanChanges.Arn
        EnsureCluster: !GetAtt EnsureCluster.Arn
        RegisterTaskDefinitions: !GetAtt RegisterTaskDefinitions.Arn
        RunTasks: !GetAtt RunTasks.Arn
        ApplyServices: !GetAtt ApplyServices.Arn
        AwaitEvent: !GetAtt AwaitEvent.Arn
        CheckRollout: !GetAtt CheckRollout.Arn
        WatchBake: !GetAtt WatchBake.Arn
        PutResources: !GetAtt PutResources.Arn
        RollBack: !GetAtt RollBack.Arn
        DeleteServices: !GetAtt DeleteServices.Arn
        RemoveResources: !GetAtt RemoveResources.Arn
        DeregisterTaskDefinitions: !GetAtt DeregisterTaskDefinitions.Arn
        DisownStack: !GetAtt DisownStack.Arn
        FinishRun: !GetAtt FinishRun.Arn
      Policies:
        - Statement:
            - Effect: Allow
              Action: [lambda:InvokeFunction]
              Resource:
                - !GetAtt AcceptRequest.Arn
                - !GetAtt JoinRun.Arn
                - !GetAtt ControlStack.Arn
                - !GetAtt RunJob.Arn
                - !GetAtt ScaleServices.Arn
                - !GetAtt AcquireLock.Arn
                - !GetAtt PlanChanges.Arn
                - !GetAtt EnsureCluster.Arn
                - !GetAtt RegisterTaskDefinitions.Arn
                - !GetAtt RunTasks.Arn
                - !GetAtt ApplyServices.Arn
                - !GetAtt AwaitEvent.Arn
                - !GetAtt CheckRollout.Arn
                - !GetAtt WatchBake.Arn
                - !GetAtt PutResources.Arn
                - !GetAtt RollBack.Arn
                - !GetAtt DeleteServices.Arn
                - !GetAtt RemoveResources.Arn
                - !GetAtt DeregisterTaskDefinitions.Arn
                - !GetAtt DisownStack.Arn
                - !GetAtt FinishRun.Arn

  TeardownStateMachine:
    Type: AWS::Serverless::StateMachine
    Properties:
      Name: !Sub ${AWS::StackName}-teardown
      DefinitionUri: statemachines/teardown.asl.yaml
      Tracing: {Enabled: true}
      DefinitionSubstitutions:
        Partition: !Ref AWS::Partition
        AcceptRequest: !GetAtt AcceptRequest.Arn
        JoinRun: !GetAtt JoinRun.Arn
        AcquireLock: !GetAtt AcquireLock.Arn
        AwaitEvent: !GetAtt AwaitEvent.Arn
        PlanTeardown: !GetAtt PlanTeardown.Arn
        DeleteServices: !GetAtt DeleteServices.Arn
        RemoveResources: !GetAtt RemoveResources.Arn
        StopTasks: !GetAtt StopTasks.Arn
        RunTasks: !GetAtt RunTasks.Arn
        ReleaseInstances: !GetAtt ReleaseInstances.Arn
        DeleteCluster: !GetAtt DeleteCluster.Arn
        DeregisterTaskDefinitions: !GetAtt DeregisterTaskDefinitions.Arn
        FinishRun: !GetAtt FinishRun.Arn
      Policies:
        - Statement:
            - Effect: Allow
              Action: [lambda:InvokeFunction]
              Resource:
                - !GetAtt AcceptRequest.Arn
                - !GetAtt JoinRun.Arn
                - !GetAtt AcquireLock.Arn
                - !GetAtt AwaitEvent.Arn
                - !GetAtt PlanTeardown.Arn
                - !GetAtt DeleteServices.Arn
                - !GetAtt RemoveResources.Arn
                - !GetAtt StopTasks.Arn
                - !GetAtt RunTasks.Arn
                - !GetAtt ReleaseInstances.Arn
                - !GetAtt DeleteCluster.Arn
                - !GetAtt DeregisterTaskDefinitions.Arn
                - !GetAtt FinishRun.Arn

  CoreLayer:
    Type: AWS::Serverless::LayerVersion
    Metadata: {BuildMethod: makefile, BuildArchitecture: arm64}
    Properties:
      LayerName: !Sub ${AWS::StackName}-core
      ContentUri: layers/core
      CompatibleRuntimes: [python3.13]
      CompatibleArchitectures: [arm64]
      RetentionPolicy: Delete

  # Permissions that several functions share. Each Split turns AllowedClusters into a list of ARN patterns.

  StepPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Read the records, and write a run's journal and its stack's state.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [dynamodb:GetItem]
            Resource: !GetAtt Table.Arn
          - Effect: Allow
            Action: [s3:GetObject]
            Resource:
              - !Sub ${Bucket.Arn}/*
          - Effect: Allow
            Action: [s3:ListBucket]
            Resource: !GetAtt Bucket.Arn
          - Effect: Allow
            Action: [s3:PutObject]
            Resource:
              - !Sub ${Bucket.Arn}/runs/*
              - !Sub ${Bucket.Arn}/stacks/*
              - !Sub ${Bucket.Arn}/results/*/timeline.json

  EndingPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Store and announce a run's result, and wake the next run.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [dynamodb:Query, dynamodb:PutItem, dynamodb:UpdateItem, dynamodb:DeleteItem]
            Resource: !GetAtt Table.Arn
          - Effect: Allow
            Action: [states:SendTaskSuccess]
            Resource: "*"
          - Effect: Allow
            Action: [s3:PutObject]
            Resource:
              - !Sub ${Bucket.Arn}/results/*
          - Effect: Allow
            Action: [ecs:ListTasks]
            Resource: "*"
            Condition:
              ArnLike:
                ecs:cluster: !Split [",", !Sub ["arn:*:ecs:*:*:cluster/${Names}",
                  {Names: !Join [",arn:*:ecs:*:*:cluster/", !Ref AllowedClusters]}]]
          - Effect: Allow
            Action: [ecs:DescribeTasks, ecs:StopTask] # A job's task does not outlive its run.
            Resource: !Split [",", !Sub ["arn:*:ecs:*:*:task/${Names}/*",
              {Names: !Join ["/*,arn:*:ecs:*:*:task/", !Ref AllowedClusters]}]]
          - Effect: Allow
            Action: [events:PutEvents]
            Resource: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:event-bus/default
            Condition:
              ForAnyValue:StringEquals:
                events:source: ebbtide

  ReadClustersPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Read the allowed clusters.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [ecs:DescribeClusters]
            Resource: !Split [",", !Sub ["arn:*:ecs:*:*:cluster/${Names}",
              {Names: !Join [",arn:*:ecs:*:*:cluster/", !Ref AllowedClusters]}]]

  FindServicesPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Read services in the allowed clusters, but not their service revisions.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [ecs:DescribeServices]
            Resource: !Split [",", !Sub ["arn:*:ecs:*:*:service/${Names}/*",
              {Names: !Join ["/*,arn:*:ecs:*:*:service/", !Ref AllowedClusters]}]]

  ReadServicesPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Read services in the allowed clusters.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [ecs:DescribeServices, ecs:DescribeServiceRevisions]
            Resource: !Split [",", !Sub ["arn:*:ecs:*:*:service/${Names}/*",
              {Names: !Join ["/*,arn:*:ecs:*:*:service/", !Ref AllowedClusters]}]]
          - Effect: Allow
            Action: [ecs:DescribeServiceRevisions]
            Resource: !Split [",", !Sub ["arn:*:ecs:*:*:service-revision/${Names}/*",
              {Names: !Join ["/*,arn:*:ecs:*:*:service-revision/", !Ref AllowedClusters]}]]

  ReadDeploymentsPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Read the records of service deployments in the allowed clusters.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [ecs:ListServiceDeployments, ecs:DescribeServiceDeployments]
            Resource: !Split [",", !Sub ["arn:*:ecs:*:*:service/${Names}/*",
              {Names: !Join ["/*,arn:*:ecs:*:*:service/", !Ref AllowedClusters]}]]
          - Effect: Allow
            Action: [ecs:DescribeServiceDeployments]
            Resource: !Split [",", !Sub ["arn:*:ecs:*:*:service-deployment/${Names}/*",
              {Names: !Join ["/*,arn:*:ecs:*:*:service-deployment/", !Ref AllowedClusters]}]]

  ReadRevisionsPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Read task definitions. IAM has no narrower resource for this call.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [ecs:DescribeTaskDefinition]
            Resource: "*"

  ReadTasksPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Read tasks in the allowed clusters.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [ecs:ListTasks]
            Resource: "*"
            Condition:
              ArnLike:
                ecs:cluster: !Split [",", !Sub ["arn:*:ecs:*:*:cluster/${Names}",
                  {Names: !Join [",arn:*:ecs:*:*:cluster/", !Ref AllowedClusters]}]]
          - Effect: Allow
            Action: [ecs:DescribeTasks]
            Resource: !Split [",", !Sub ["arn:*:ecs:*:*:task/${Names}/*",
              {Names: !Join ["/*,arn:*:ecs:*:*:task/", !Ref AllowedClusters]}]]

  ReadClusterContentsPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Find what else is in an allowed cluster.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [dynamodb:Query]
            Resource: !GetAtt Table.Arn
          - Effect: Allow
            Action: [ecs:ListServices]
            Resource: "*"
            Condition:
              ArnLike:
                ecs:cluster: !Split [",", !Sub ["arn:*:ecs:*:*:cluster/${Names}",
                  {Names: !Join [",arn:*:ecs:*:*:cluster/", !Ref AllowedClusters]}]]
          - Effect: Allow
            Action: [ecs:ListContainerInstances]
            Resource: !Split [",", !Sub ["arn:*:ecs:*:*:cluster/${Names}",
              {Names: !Join [",arn:*:ecs:*:*:cluster/", !Ref AllowedClusters]}]]
          - Effect: Allow
            Action: [ecs:DescribeContainerInstances]
            Resource: !Split [",", !Sub ["arn:*:ecs:*:*:container-instance/${Names}/*",
              {Names: !Join ["/*,arn:*:ecs:*:*:container-instance/", !Ref AllowedClusters]}]]

  ReadEvidencePolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Read a failed container's last log lines, and target health.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [logs:GetLogEvents]
            Resource: !Sub arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:*
          - Effect: Allow
            Action: [elasticloadbalancing:DescribeTargetHealth]
            Resource: "*"

  ReadScalingPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Read services' scaling, and no other simple resource.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action:
              - application-autoscaling:DescribeScalableTargets
              - application-autoscaling:DescribeScalingPolicies
              - application-autoscaling:DescribeScheduledActions
            Resource: "*"
          - Effect: Allow
            Action: [application-autoscaling:ListTagsForResource]
            Resource: !Sub arn:${AWS::Partition}:application-autoscaling:${AWS::Region}:${AWS::AccountId}:scalable-target/*

  ReadResourcesPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Read every kind of simple resource. IAM has no narrower resource for the Describe calls.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action:
              - application-autoscaling:DescribeScalableTargets
              - application-autoscaling:DescribeScalingPolicies
              - application-autoscaling:DescribeScheduledActions
              - elasticloadbalancing:DescribeRules
              - elasticloadbalancing:DescribeTags
              - elasticloadbalancing:DescribeTargetGroupAttributes
              - elasticloadbalancing:DescribeTargetGroups
              - elasticloadbalancing:DescribeTargetHealth
              - logs:DescribeLogGroups
            Resource: "*"
          - Effect: Allow
            Action: [ecs:DescribeCapacityProviders]
            Resource: !Sub arn:${AWS::Partition}:ecs:${AWS::Region}:${AWS::AccountId}:capacity-provider/*
          - Effect: Allow
            Action: [scheduler:GetSchedule]
            Resource: !Sub arn:${AWS::Partition}:scheduler:${AWS::Region}:${AWS::AccountId}:schedule/${AWS::StackName}/*
          - Effect: Allow
            Action: [application-autoscaling:ListTagsForResource]
            Resource: !Sub arn:${AWS::Partition}:application-autoscaling:${AWS::Region}:${AWS::AccountId}:scalable-target/*
          - Effect: Allow
            Action: [logs:ListTagsForResource]
            Resource: !Split [",", !Sub ["arn:*:logs:*:*:log-group:${Names}",
              {Names: !Join [",arn:*:logs:*:*:log-group:", !Ref AllowedLogGroups]}]]

  UntagResourcesPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Give the simple resources up, by taking their tags off or deleting a schedule.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [scheduler:DeleteSchedule]
            Resource: !Sub arn:${AWS::Partition}:scheduler:${AWS::Region}:${AWS::AccountId}:schedule/${AWS::StackName}/*
          - Effect: Allow
            Action: [application-autoscaling:UntagResource]
            Resource: !Sub arn:${AWS::Partition}:application-autoscaling:${AWS::Region}:${AWS::AccountId}:scalable-target/*
          - Effect: Allow
            Action: [logs:UntagResource]
            Resource: !Split [",", !Sub ["arn:*:logs:*:*:log-group:${Names}",
              {Names: !Join [",arn:*:logs:*:*:log-group:", !Ref AllowedLogGroups]}]]
          - Effect: Allow
            Action: [ecs:UntagResource]
            Resource: !Sub arn:${AWS::Partition}:ecs:${AWS::Region}:${AWS::AccountId}:capacity-provider/*
            Condition: {StringEquals: {aws:ResourceTag/ebbtide:installation: !Ref AWS::StackName}}
          - Effect: Allow
            Action: [elasticloadbalancing:RemoveTags]
            Resource: "*"
            Condition: {StringEquals: {aws:ResourceTag/ebbtide:installation: !Ref AWS::StackName}}

  PutRoutesPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: OwnsRoutes
    Properties:
      Description: Create, adopt and change target groups, and rules on the allowed listeners.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [elasticloadbalancing:CreateRule]
            Resource: !Ref AllowedListenerArns
            Condition: {StringEquals: {aws:RequestTag/ebbtide:installation: !Ref AWS::StackName}}
          - Effect: Allow
            Action: [elasticloadbalancing:CreateTargetGroup]
            Resource: !Sub arn:${AWS::Partition}:elasticloadbalancing:${AWS::Region}:${AWS::AccountId}:targetgroup/*
            Condition: {StringEquals: {aws:RequestTag/ebbtide:installation: !Ref AWS::StackName}}
          # Adopting is tagging what has no owner. IAM cannot tell which listener a group is behind.
          - Effect: Allow
            Action: [elasticloadbalancing:AddTags]
            Resource: !If
              - AllowsAnyListener
              - - !Sub arn:${AWS::Partition}:elasticloadbalancing:${AWS::Region}:${AWS::AccountId}:listener-rule/*
              - !Split [",", !Join [":listener-rule/", !Split [":listener/",
                  !Sub ["${Arns}/*", {Arns: !Join ["/*,", !Ref AllowedListenerArns]}]]]]
            Condition: {StringEqualsIfExists: {aws:ResourceTag/ebbtide:installation: !Ref AWS::StackName}}
          - Effect: Allow
            Action: [elasticloadbalancing:AddTags]
            Resource: !Sub arn:${AWS::Partition}:elasticloadbalancing:${AWS::Region}:${AWS::AccountId}:targetgroup/*
            Condition: {StringEqualsIfExists: {aws:ResourceTag/ebbtide:installation: !Ref AWS::StackName}}
          - Effect: Allow
            Action:
              - elasticloadbalancing:ModifyRule
              - elasticloadbalancing:DeleteRule
              - elasticloadbalancing:SetRulePriorities
            Resource: !If
              - AllowsAnyListener
              - - !Sub arn:${AWS::Partition}:elasticloadbalancing:${AWS::Region}:${AWS::AccountId}:listener-rule/*
              - !Split [",", !Join [":listener-rule/", !Split [":listener/",
                  !Sub ["${Arns}/*", {Arns: !Join ["/*,", !Ref AllowedListenerArns]}]]]]
            Condition: {StringEquals: {aws:ResourceTag/ebbtide:installation: !Ref AWS::StackName}}
          - Effect: Allow
            Action:
              - elasticloadbalancing:ModifyTargetGroup
              - elasticloadbalancing:ModifyTargetGroupAttributes
              - elasticloadbalancing:DeleteTargetGroup
            Resource: !Sub arn:${AWS::Partition}:elasticloadbalancing:${AWS::Region}:${AWS::AccountId}:targetgroup/*
            Condition: {StringEquals: {aws:ResourceTag/ebbtide:installation: !Ref AWS::StackName}}

  RemoveRoutesPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: OwnsRoutes
    Properties:
      Description: Delete the installation's own target groups and rules.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action:
              - elasticloadbalancing:DeleteRule
              - elasticloadbalancing:SetRulePriorities
            Resource: !If
              - AllowsAnyListener
              - - !Sub arn:${AWS::Partition}:elasticloadbalancing:${AWS::Region}:${AWS::AccountId}:listener-rule/*
              - !Split [",", !Join [":listener-rule/", !Split [":listener/",
                  !Sub ["${Arns}/*", {Arns: !Join ["/*,", !Ref AllowedListenerArns]}]]]]
            Condition: {StringEquals: {aws:ResourceTag/ebbtide:installation: !Ref AWS::StackName}}
          - Effect: Allow
            Action: [elasticloadbalancing:DeleteTargetGroup]
            Resource: !Sub arn:${AWS::Partition}:elasticloadbalancing:${AWS::Region}:${AWS::AccountId}:targetgroup/*
            Condition: {StringEquals: {aws:ResourceTag/ebbtide:installation: !Ref AWS::StackName}}

  PutProvidersPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: OwnsProviders
    Properties:
      Description: Create, adopt and change capacity providers on the allowed Auto Scaling groups.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [ecs:CreateCapacityProvider]
            Resource: !Sub arn:${AWS::Partition}:ecs:${AWS::Region}:${AWS::AccountId}:capacity-provider/*
            Condition: {StringEquals: {aws:RequestTag/ebbtide:installation: !Ref AWS::StackName}}
          # ECS tags the group in the caller's name, which is what bounds the groups.
          - Effect: Allow
            Action: [autoscaling:CreateOrUpdateTags]
            Resource: !Split [",", !Sub ["arn:*:autoscaling:*:*:autoScalingGroup:*:autoScalingGroupName/${Names}",
              {Names: !Join [",arn:*:autoscaling:*:*:autoScalingGroup:*:autoScalingGroupName/", !Ref AllowedAutoScalingGroups]}]]
          - Effect: Allow
            Action: [ecs:TagResource]
            Resource: !Sub arn:${AWS::Partition}:ecs:${AWS::Region}:${AWS::AccountId}:capacity-provider/*
            Condition: {StringEqualsIfExists: {aws:ResourceTag/ebbtide:installation: !Ref AWS::StackName}}
          - Effect: Allow
            Action: [ecs:UpdateCapacityProvider]
            Resource: !Sub arn:${AWS::Partition}:ecs:${AWS::Region}:${AWS::AccountId}:capacity-provider/*
            Condition: {StringEquals: {aws:ResourceTag/ebbtide:installation: !Ref AWS::StackName}}

  ReadAlarmsPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Read alarms and their history. Composite alarms show only under "*".
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [cloudwatch:DescribeAlarms, cloudwatch:DescribeAlarmHistory]
            Resource: "*"

  RunTasksPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Start and stop one-off tasks in the allowed clusters, and read a failed one's last log lines.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [ecs:RunTask]
            Resource: !Sub arn:${AWS::Partition}:ecs:${AWS::Region}:${AWS::AccountId}:task-definition/*
            Condition:
              ArnLike:
                ecs:cluster: !Split [",", !Sub ["arn:*:ecs:*:*:cluster/${Names}",
                  {Names: !Join [",arn:*:ecs:*:*:cluster/", !Ref AllowedClusters]}]]
          - Effect: Allow
            Action: [ecs:StopTask]
            Resource: !Split [",", !Sub ["arn:*:ecs:*:*:task/${Names}/*",
              {Names: !Join ["/*,arn:*:ecs:*:*:task/", !Ref AllowedClusters]}]]
          - Effect: Allow
            Action: [ecs:TagResource]
            Resource: !Split [",", !Sub ["arn:*:ecs:*:*:task/${Names}/*",
              {Names: !Join ["/*,arn:*:ecs:*:*:task/", !Ref AllowedClusters]}]]
            Condition:
              StringEquals:
                ecs:CreateAction: RunTask
          - Effect: Allow
            Action: [logs:GetLogEvents]
            Resource: !Sub arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:*

  PassRolesPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Hand the passable roles to ECS.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [iam:PassRole]
            Resource: !Ref PassableRoleArns
            Condition:
              StringEquals:
                iam:PassedToService: [ecs-tasks.amazonaws.com, ecs.amazonaws.com]

  ServiceLinkedRolePolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Let ECS make its own role in an account that has never used it.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [iam:CreateServiceLinkedRole]
            Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/aws-service-role/ecs.amazonaws.com/*
            Condition:
              StringEquals:
                iam:AWSServiceName: ecs.amazonaws.com

  ReadAccessRulesPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: HasAccessRules
    Properties:
      Description: Read the access rules, and find the role or user behind a sender's id.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [ssm:GetParameter]
            # The ARN has one slash before the name, whether or not the name begins with one.
            Resource: !Join ["/", !Split ["//", !Sub
              "arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/${AccessRulesParameter}"]]
          - Effect: Allow
            Action: [iam:ListRoles, iam:ListUsers]
            Resource: "*"

  # The steps, each with its own role.

  AcceptRequest:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: accept_request.handler
      Description: Validates the request and opens its run.
      Policies:
        - !Ref StepPolicy
        - !If [HasAccessRules, !Ref ReadAccessRulesPolicy, !Ref AWS::NoValue]
        - Statement:
            - Effect: Allow
              Action: [dynamodb:PutItem]
              Resource: !GetAtt Table.Arn
            - Effect: Allow
              Action: [events:PutEvents]
              Resource: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:event-bus/default
              Condition:
                ForAnyValue:StringEquals:
                  events:source: ebbtide

  JoinRun:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: join_run.handler
      Description: Waits for the result of the run that a request repeats.
      Policies:
        - Statement:
            - Effect: Allow
              Action: [s3:GetObject]
              Resource: !Sub ${Bucket.Arn}/*
            - Effect: Allow
              Action: [s3:ListBucket]
              Resource: !GetAtt Bucket.Arn
            - Effect: Allow
              Action: [s3:PutObject]
              Resource:
                - !Sub ${Bucket.Arn}/runs/*
                - !Sub ${Bucket.Arn}/results/*/timeline.json

  ControlStack:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: control_stack.handler
      Description: Cancels, continues, freezes or unfreezes.
      Policies:
        - !Ref StepPolicy
        - !Ref FindServicesPolicy
        - !Ref ReadDeploymentsPolicy
        - Statement:
            - Effect: Allow
              Action: [ecs:ContinueServiceDeployment]
              Resource: !Split [",", !Sub ["arn:*:ecs:*:*:service/${Names}/*",
                {Names: !Join ["/*,arn:*:ecs:*:*:service/", !Ref AllowedClusters]}]]
            - Effect: Allow
              Action: [ecs:ContinueServiceDeployment]
              Resource: !Split [",", !Sub ["arn:*:ecs:*:*:service-deployment/${Names}/*",
                {Names: !Join ["/*,arn:*:ecs:*:*:service-deployment/", !Ref AllowedClusters]}]]
            - Effect: Allow
              Action: [dynamodb:Query, dynamodb:UpdateItem]
              Resource: !GetAtt Table.Arn
            - Effect: Allow
              Action: [states:SendTaskSuccess]
              Resource: "*"

  AcquireLock:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: acquire_lock.handler
      Description: Waits for the run's turn on its stack.
      Policies:
        - !Ref StepPolicy
        - Statement:
            - Effect: Allow
              Action: [dynamodb:Query, dynamodb:UpdateItem]
              Resource: !GetAtt Table.Arn
            - Effect: Allow
              Action: [states:SendTaskSuccess]
              Resource: "*"

  PlanChanges:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: plan_changes.handler
      Description: Plans a deploy, rollback or disown, and checks what it refers to.
      Policies:
        - !Ref StepPolicy
        - !Ref ReadClustersPolicy
        - !Ref ReadServicesPolicy
        - !Ref ReadRevisionsPolicy
        - !Ref ReadTasksPolicy
        - !Ref ReadResourcesPolicy
        - Statement:
            - Effect: Allow
              Action: [dynamodb:Query, dynamodb:PutItem, dynamodb:UpdateItem, dynamodb:DeleteItem]
              Resource: !GetAtt Table.Arn
            - Effect: Allow
              Action: [states:SendTaskSuccess]
              Resource: "*"
            - Effect: Allow
              Action: [s3:PutObject]
              Resource: !Sub ${Bucket.Arn}/releases/*
            - Effect: Allow
              # pinImages reads other Regions too, and other accounts' repositories whose own policy allows it.
              Action: [ecr:DescribeImages]
              Resource: !Sub arn:${AWS::Partition}:ecr:*:*:repository/*
            - Effect: Allow
              Action: [iam:GetRole]
              Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/*
            - Effect: Allow
              Action: [secretsmanager:DescribeSecret]
              Resource: !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:*
            - Effect: Allow
              Action: [ecr:DescribePullThroughCacheRules, ecs:ListTaskDefinitions, ssm:DescribeParameters]
              Resource: "*"
            - Effect: Allow
              Action:
                - elasticloadbalancing:DescribeAccountLimits
                - elasticloadbalancing:DescribeListeners
                - elasticloadbalancing:DescribeLoadBalancers
              Resource: "*"
            - Effect: Allow
              Action: [ec2:DescribeSubnets, ec2:DescribeSecurityGroups, ec2:DescribeRouteTables, ec2:DescribeVpcEndpoints]
              Resource: "*"
            - Effect: Allow
              Action: [cloudwatch:DescribeAlarms, servicediscovery:ListNamespaces] # Composite alarms show only under "*".
              Resource: "*"

  EnsureCluster:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: ensure_cluster.handler
      Description: Creates, adopts or updates the stack's own cluster.
      Policies:
        - !Ref StepPolicy
        - !Ref ReadClustersPolicy
        - !Ref ServiceLinkedRolePolicy
        - Statement:
            - Effect: Allow
              Action: [ecs:CreateCluster, ecs:UpdateCluster, ecs:PutClusterCapacityProviders, ecs:TagResource, ecs:UntagResource]
              Resource: !Split [",", !Sub ["arn:*:ecs:*:*:cluster/${Names}",
                {Names: !Join [",arn:*:ecs:*:*:cluster/", !Ref AllowedClusters]}]]
            - Effect: Allow
              Action: [kms:DescribeKey] # For managedStorageConfiguration.
              Resource: !Sub arn:${AWS::Partition}:kms:${AWS::Region}:${AWS::AccountId}:key/*

  RegisterTaskDefinitions:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: register_task_definitions.handler
      Description: Registers new revisions.
      Policies:
        - !Ref StepPolicy
        - !Ref ReadRevisionsPolicy
        - !Ref PassRolesPolicy
        - Statement:
            - Effect: Allow
              Action: [ecs:RegisterTaskDefinition, ecs:TagResource, ecs:UntagResource]
              Resource: !Sub arn:${AWS::Partition}:ecs:${AWS::Region}:${AWS::AccountId}:task-definition/*

  RunTasks:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: run_tasks.handler
      Description: Runs the one-off tasks.
      Policies:
        - !Ref StepPolicy
        - !Ref ReadTasksPolicy
        - !Ref ReadRevisionsPolicy
        - !Ref PassRolesPolicy
        - !Ref RunTasksPolicy
        - !Ref ReadAlarmsPolicy
        - Statement:
            - Effect: Allow
              Action: [s3:PutObject]
              Resource: !Sub ${Bucket.Arn}/releases/*

  RunJob:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: run_job.handler
      Description: Runs one task of a stack's release.
      Policies:
        - !Ref StepPolicy
        - !Ref ReadTasksPolicy
        - !Ref ReadRevisionsPolicy
        - !Ref PassRolesPolicy
        - !Ref RunTasksPolicy
        - Statement:
            - Effect: Allow
              Action: [dynamodb:PutItem, dynamodb:UpdateItem, dynamodb:DeleteItem]
              Resource: !GetAtt Table.Arn

  ScaleServices:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: scale_services.handler
      Description: Sets services' counts, and sees that the tasks come.
      Policies:
        - !Ref StepPolicy
        - !Ref FindServicesPolicy
        - !Ref ReadTasksPolicy
        - !Ref ReadRevisionsPolicy
        - !Ref ReadEvidencePolicy
        - !Ref ReadDeploymentsPolicy
        - !Ref ReadScalingPolicy
        - Statement:
            - Effect: Allow
              Action: [dynamodb:Query]
              Resource: !GetAtt Table.Arn
            - Effect: Allow
              Action: [application-autoscaling:RegisterScalableTarget]
              Resource: !Sub arn:${AWS::Partition}:application-autoscaling:${AWS::Region}:${AWS::AccountId}:scalable-target/*
              Condition:
                StringEquals:
                  application-autoscaling:service-namespace: ecs
            - Effect: Allow
              Action: [ecs:UpdateService]
              Resource: !Split [",", !Sub ["arn:*:ecs:*:*:service/${Names}/*",
                {Names: !Join ["/*,arn:*:ecs:*:*:service/", !Ref AllowedClusters]}]]
            # Application Auto Scaling refuses a caller that could not do these itself.
            - Effect: Allow
              Action: [cloudwatch:PutMetricAlarm, cloudwatch:DescribeAlarms, cloudwatch:DeleteAlarms]
              Resource: "*"

  ApplyServices:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: apply_services.handler
      Description: Creates, updates, replaces or takes back services.
      Policies:
        - !Ref StepPolicy
        - !Ref ReadServicesPolicy
        - !Ref ReadScalingPolicy
        - !Ref PassRolesPolicy
        - !Ref ServiceLinkedRolePolicy
        - Statement:
            - Effect: Allow
              Action: [elasticloadbalancing:DescribeTargetHealth] # For a service whose time ran out unwritten.
              Resource: "*"
            - Effect: Allow
              Action: [ecs:CreateService, ecs:UpdateService, ecs:DeleteService, ecs:TagResource, ecs:UntagResource]
              Resource: !Split [",", !Sub ["arn:*:ecs:*:*:service/${Names}/*",
                {Names: !Join ["/*,arn:*:ecs:*:*:service/", !Ref AllowedClusters]}]]
            - Effect: Allow
              Action: [ecs:ListServiceDeployments, ecs:StopServiceDeployment]
              Resource: !Split [",", !Sub ["arn:*:ecs:*:*:service/${Names}/*",
                {Names: !Join ["/*,arn:*:ecs:*:*:service/", !Ref AllowedClusters]}]]
            - Effect: Allow
              Action: [ecs:StopServiceDeployment]
              Resource: !Split [",", !Sub ["arn:*:ecs:*:*:service-deployment/${Names}/*",
                {Names: !Join ["/*,arn:*:ecs:*:*:service-deployment/", !Ref AllowedClusters]}]]

  AwaitEvent:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: await_event.handler
      Description: Leaves the task token for the next ECS event.
      Policies:
        - Statement:
            - Effect: Allow
              Action: [dynamodb:UpdateItem]
              Resource: !GetAtt Table.Arn
            - Effect: Allow
              Action: [states:SendTaskSuccess]
              Resource: "*"

  CheckRollout:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: check_rollout.handler
      Description: Judges and diagnoses rollouts.
      Policies:
        - !Ref StepPolicy
        - !Ref ReadServicesPolicy
        - !Ref ReadTasksPolicy
        - !Ref ReadRevisionsPolicy
        - !Ref ReadEvidencePolicy
        - !Ref ReadDeploymentsPolicy
        - !Ref ReadAlarmsPolicy

  WatchBake:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: watch_bake.handler
      Description: Watches a release's services and alarms until it has baked.
      Policies:
        - !Ref StepPolicy
        - !Ref ReadServicesPolicy
        - !Ref ReadTasksPolicy
        - !Ref ReadRevisionsPolicy
        - !Ref ReadEvidencePolicy
        - !Ref ReadDeploymentsPolicy
        - !Ref ReadAlarmsPolicy
        - Statement:
            - Effect: Allow
              Action: [dynamodb:UpdateItem]
              Resource: !GetAtt Table.Arn

  PutResources:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: put_resources.handler
      Description: Creates, updates or takes back log groups, capacity providers, routes, scaling and schedules.
      Policies:
        - !Ref StepPolicy
        - !Ref FindServicesPolicy
        - !Ref ReadResourcesPolicy
        - !Ref UntagResourcesPolicy
        - !Ref ServiceLinkedRolePolicy
        - !If [OwnsRoutes, !Ref PutRoutesPolicy, !Ref AWS::NoValue]
        - !If [OwnsProviders, !Ref PutProvidersPolicy, !Ref AWS::NoValue]
        - Statement:
            - Effect: Allow
              Action:
                - logs:CreateLogGroup
                - logs:PutRetentionPolicy
                - logs:DeleteRetentionPolicy
                - logs:AssociateKmsKey
                - logs:DisassociateKmsKey
                - logs:PutLogGroupDeletionProtection
                - logs:TagResource # At creation, AWS may check this form of the ARN.
              Resource: !Split [",", !Sub ["arn:*:logs:*:*:log-group:${Names}:*",
                {Names: !Join [":*,arn:*:logs:*:*:log-group:", !Ref AllowedLogGroups]}]]
            - Effect: Allow
              Action: [logs:TagResource]
              Resource: !Split [",", !Sub ["arn:*:logs:*:*:log-group:${Names}",
                {Names: !Join [",arn:*:logs:*:*:log-group:", !Ref AllowedLogGroups]}]]
            - Effect: Allow
              Action: [kms:DescribeKey] # For kmsKeyId.
              Resource: !Sub arn:${AWS::Partition}:kms:${AWS::Region}:${AWS::AccountId}:key/*
            - Effect: Allow
              Action:
                - application-autoscaling:RegisterScalableTarget
                - application-autoscaling:DeregisterScalableTarget
                - application-autoscaling:PutScalingPolicy
                - application-autoscaling:DeleteScalingPolicy
                - application-autoscaling:PutScheduledAction
                - application-autoscaling:DeleteScheduledAction
              Resource: !Sub arn:${AWS::Partition}:application-autoscaling:${AWS::Region}:${AWS::AccountId}:scalable-target/*
              Condition:
                StringEquals:
                  application-autoscaling:service-namespace: ecs
            - Effect: Allow
              Action: [application-autoscaling:TagResource]
              Resource: !Sub arn:${AWS::Partition}:application-autoscaling:${AWS::Region}:${AWS::AccountId}:scalable-target/*
            - Effect: Allow
              Action: [scheduler:CreateSchedule, scheduler:UpdateSchedule]
              Resource: !Sub arn:${AWS::Partition}:scheduler:${AWS::Region}:${AWS::AccountId}:schedule/${AWS::StackName}/*
            - Effect: Allow
              Action: [iam:PassRole]
              Resource: !GetAtt SchedulerRole.Arn
              Condition:
                StringEquals:
                  iam:PassedToService: scheduler.amazonaws.com
            # Application Auto Scaling refuses a caller that could not do these itself.
            - Effect: Allow
              Action: [ecs:UpdateService]
              Resource: !Split [",", !Sub ["arn:*:ecs:*:*:service/${Names}/*",
                {Names: !Join ["/*,arn:*:ecs:*:*:service/", !Ref AllowedClusters]}]]
            - Effect: Allow
              Action: [cloudwatch:PutMetricAlarm, cloudwatch:DescribeAlarms, cloudwatch:DeleteAlarms]
              Resource: "*"
            - Effect: Allow
              Action: [iam:CreateServiceLinkedRole]
              Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/aws-service-role/ecs.application-autoscaling.amazonaws.com/*
              Condition:
                StringEquals:
                  iam:AWSServiceName: ecs.application-autoscaling.amazonaws.com

  RemoveResources:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: remove_resources.handler
      Description: Deletes or gives up log groups, capacity providers, routes, scaling and schedules.
      Policies:
        - !Ref StepPolicy
        - !Ref FindServicesPolicy
        - !Ref ReadResourcesPolicy
        - !Ref UntagResourcesPolicy
        - !If [OwnsRoutes, !Ref RemoveRoutesPolicy, !Ref AWS::NoValue]
        - Statement:
            - Effect: Allow
              Action: [elasticloadbalancing:DescribeListeners] # What else forwards to a route's group.
              Resource: "*"
            - Effect: Allow
              Action: [ecs:DeleteCapacityProvider]
              Resource: !Sub arn:${AWS::Partition}:ecs:${AWS::Region}:${AWS::AccountId}:capacity-provider/*
              Condition: {StringEquals: {aws:ResourceTag/ebbtide:installation: !Ref AWS::StackName}}
            - Effect: Allow
              Action: [logs:DeleteLogGroup]
              Resource: !Split [",", !Sub ["arn:*:logs:*:*:log-group:${Names}:*",
                {Names: !Join [":*,arn:*:logs:*:*:log-group:", !Ref AllowedLogGroups]}]]
            - Effect: Allow
              Action: [application-autoscaling:DeregisterScalableTarget]
              Resource: !Sub arn:${AWS::Partition}:application-autoscaling:${AWS::Region}:${AWS::AccountId}:scalable-target/*
              Condition:
                StringEquals:
                  application-autoscaling:service-namespace: ecs

  RollBack:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: roll_back.handler
      Description: Plans the way back after a failure.
      Policies:
        - !Ref StepPolicy
        - !Ref ReadRevisionsPolicy
        - Statement:
            - Effect: Allow
              Action: [dynamodb:UpdateItem]
              Resource: !GetAtt Table.Arn

  PlanTeardown:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: plan_teardown.handler
      Description: Plans a teardown and foresees its blockers.
      Policies:
        - !Ref StepPolicy
        - !Ref ReadClustersPolicy
        - !Ref FindServicesPolicy
        - !Ref ReadRevisionsPolicy
        - !Ref ReadTasksPolicy
        - !Ref ReadClusterContentsPolicy
        - !Ref ReadResourcesPolicy
        - Statement:
            - Effect: Allow
              Action: [elasticloadbalancing:DescribeListeners] # What else forwards to a route's group.
              Resource: "*"
            - Effect: Allow
              Action: [dynamodb:UpdateItem]
              Resource: !GetAtt Table.Arn
            - Effect: Allow
              Action: [states:SendTaskSuccess]
              Resource: "*"

  DeleteServices:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: delete_services.handler
      Description: Deletes services and waits while they drain.
      Policies:
        - !Ref StepPolicy
        - !Ref ReadClustersPolicy
        - !Ref FindServicesPolicy
        - Statement:
            - Effect: Allow
              Action: [dynamodb:PutItem]
              Resource: !GetAtt Table.Arn
            - Effect: Allow
              Action: [ecs:DeleteService]
              Resource: !Split [",", !Sub ["arn:*:ecs:*:*:service/${Names}/*",
                {Names: !Join ["/*,arn:*:ecs:*:*:service/", !Ref AllowedClusters]}]]

  StopTasks:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: stop_tasks.handler
      Description: Stops the stack's one-off tasks and waits for all its tasks.
      Policies:
        - !Ref StepPolicy
        - !Ref ReadRevisionsPolicy
        - !Ref ReadTasksPolicy
        - Statement:
            - Effect: Allow
              Action: [dynamodb:Query]
              Resource: !GetAtt Table.Arn
            - Effect: Allow
              Action: [ecs:StopTask]
              Resource: !Split [",", !Sub ["arn:*:ecs:*:*:task/${Names}/*",
                {Names: !Join ["/*,arn:*:ecs:*:*:task/", !Ref AllowedClusters]}]]

  ReleaseInstances:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: release_instances.handler
      Description: Drains and deregisters container instances.
      Policies:
        - !Ref StepPolicy
        - !Ref ReadClustersPolicy
        - !Ref FindServicesPolicy
        - !Ref ReadTasksPolicy
        - !Ref ReadClusterContentsPolicy
        - Statement:
            - Effect: Allow
              Action: [ecs:UpdateContainerInstancesState]
              Resource: !Split [",", !Sub ["arn:*:ecs:*:*:container-instance/${Names}/*",
                {Names: !Join ["/*,arn:*:ecs:*:*:container-instance/", !Ref AllowedClusters]}]]
            - Effect: Allow
              Action: [ecs:DeregisterContainerInstance]
              Resource: !Split [",", !Sub ["arn:*:ecs:*:*:cluster/${Names}",
                {Names: !Join [",arn:*:ecs:*:*:cluster/", !Ref AllowedClusters]}]]

  DeleteCluster:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: delete_cluster.handler
      Description: Deletes the stack's own cluster.
      Policies:
        - !Ref StepPolicy
        - !Ref ReadClustersPolicy
        - !Ref FindServicesPolicy
        - !Ref ReadTasksPolicy
        - !Ref ReadClusterContentsPolicy
        - Statement:
            - Effect: Allow
              Action: [ecs:DescribeCapacityProviders]
              Resource: !Sub arn:${AWS::Partition}:ecs:${AWS::Region}:${AWS::AccountId}:capacity-provider/*
            - Effect: Allow
              Action: [ecs:DeleteCluster]
              Resource: !Split [",", !Sub ["arn:*:ecs:*:*:cluster/${Names}",
                {Names: !Join [",arn:*:ecs:*:*:cluster/", !Ref AllowedClusters]}]]

  DeregisterTaskDefinitions:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: deregister_task_definitions.handler
      Description: Deregisters the stack's own revisions, and lists what a teardown has released.
      Policies:
        - !Ref StepPolicy
        - !Ref ReadRevisionsPolicy
        - Statement:
            - Effect: Allow
              Action: [dynamodb:Query]
              Resource: !GetAtt Table.Arn
            - Effect: Allow
              Action: [ecs:ListTaskDefinitions, ecs:DeregisterTaskDefinition, elasticloadbalancing:DescribeTargetGroups]
              Resource: "*"

  DisownStack:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: disown_stack.handler
      Description: Removes Ebbtide's tags.
      Policies:
        - !Ref StepPolicy
        - !Ref ReadClustersPolicy
        - !Ref FindServicesPolicy
        - !Ref ReadRevisionsPolicy
        - !Ref ReadResourcesPolicy
        - !Ref UntagResourcesPolicy
        - Statement:
            - Effect: Allow
              Action: [ecs:ListTaskDefinitions]
              Resource: "*"
            - Effect: Allow
              Action: [ecs:UntagResource]
              Resource: !Split [",", !Sub ["arn:*:ecs:*:*:cluster/${Names}",
                {Names: !Join [",arn:*:ecs:*:*:cluster/", !Ref AllowedClusters]}]]
            - Effect: Allow
              Action: [ecs:UntagResource]
              Resource: !Split [",", !Sub ["arn:*:ecs:*:*:service/${Names}/*",
                {Names: !Join ["/*,arn:*:ecs:*:*:service/", !Ref AllowedClusters]}]]
            - Effect: Allow
              Action: [ecs:UntagResource]
              Resource: !Sub arn:${AWS::Partition}:ecs:${AWS::Region}:${AWS::AccountId}:task-definition/*

  FinishRun:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: finish_run.handler
      Description: Takes a last look, records the result and frees the stack.
      Policies:
        - !Ref StepPolicy
        - !Ref EndingPolicy
        - !Ref ReadServicesPolicy
        - !Ref ReadRevisionsPolicy
        - !Ref ReadTasksPolicy
        - !Ref ReadEvidencePolicy
        - !Ref ReadDeploymentsPolicy
        - Statement:
            - Effect: Allow
              Action: [s3:PutObject, s3:DeleteObject]
              Resource:
                - !Sub ${Bucket.Arn}/releases/*
            - Effect: Allow
              Action: # A last look at the routes, after a prune.
                - elasticloadbalancing:DescribeRules
                - elasticloadbalancing:DescribeTags
                - elasticloadbalancing:DescribeTargetGroupAttributes
                - elasticloadbalancing:DescribeTargetGroups
              Resource: "*"

  # The triggers.

  OnRequest:
    Type: AWS::Serverless::Function
    DependsOn: AcceptRequest # In an upgrade, the reader of a queued request must be new before its writer is.
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: on_request.handler
      Description: Starts an execution for each queued request.
      Policies:
        - Statement:
            - Effect: Allow
              Action: [s3:GetObject]
              Resource:
                - !Sub ${Bucket.Arn}/*
            - Effect: Allow
              Action: [s3:ListBucket]
              Resource: !GetAtt Bucket.Arn
            - Effect: Allow
              Action: [s3:PutObject]
              Resource:
                - !Sub ${Bucket.Arn}/requests/*
            - Effect: Allow
              Action: [states:StartExecution]
              Resource:
                - !Ref DeployStateMachine
                - !Ref TeardownStateMachine
            - Effect: Allow
              Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
              Resource: !GetAtt RequestQueue.Arn
      Timeout: 30

  # SAM's own SQS event would let the function read every queue in the account.
  RequestReader:
    Type: AWS::Lambda::EventSourceMapping
    Properties:
      EventSourceArn: !GetAtt RequestQueue.Arn
      FunctionName: !Ref OnRequest
      BatchSize: 10
      FunctionResponseTypes: [ReportBatchItemFailures]

  OnEcsEvent:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: on_ecs_event.handler
      Description: Wakes a waiting run, or reports drift and trouble between runs.
      Policies:
        - !Ref ReadServicesPolicy
        - !Ref ReadTasksPolicy
        - !Ref ReadRevisionsPolicy
        - !Ref ReadEvidencePolicy
        - Statement:
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:Query, dynamodb:UpdateItem]
              Resource: !GetAtt Table.Arn
            - Effect: Allow
              Action: [s3:GetObject]
              Resource:
                - !Sub ${Bucket.Arn}/stacks/*
            - Effect: Allow
              Action: [events:PutEvents]
              Resource: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:event-bus/default
              Condition:
                ForAnyValue:StringEquals:
                  events:source: ebbtide
            - Effect: Allow
              Action: [states:SendTaskSuccess]
              Resource: "*"
      Events:
        Services:
          Type: EventBridgeRule
          Properties:
            Pattern:
              source: [aws.ecs]
              detail-type: [ECS Deployment State Change, ECS Service Action]
              detail:
                eventName:
                  - prefix: SERVICE_DEPLOYMENT_
                  - prefix: SERVICE_TASK_
                  - SERVICE_STEADY_STATE
        FailedTasks:
          Type: EventBridgeRule
          Properties:
            Pattern:
              source: [aws.ecs]
              detail-type: [ECS Task State Change]
              detail:
                lastStatus: [STOPPED]
                $or:
                  - {group: [prefix: "service:"], stopCode: [TaskFailedToStart, EssentialContainerExited]}
                  - {group: [prefix: "service:"], stoppedReason: [prefix: Task failed]}
                  - {startedBy: [prefix: ebbtide/]}
        Alarms:
          Type: EventBridgeRule
          Properties:
            Pattern:
              source: [aws.cloudwatch]
              detail-type: [CloudWatch Alarm State Change]
              detail:
                state: {value: [ALARM]}

  OnExecutionEnded:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: on_execution_ended.handler
      Description: Finishes a run whose execution ended without a result.
      Policies:
        - !Ref StepPolicy
        - !Ref EndingPolicy
        - !Ref ReadServicesPolicy
        - !Ref ReadRevisionsPolicy
        - Statement:
            - Effect: Allow
              Action: [states:DescribeExecution]
              Resource:
                - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${AWS::StackName}-deploy:*
                - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${AWS::StackName}-teardown:*
      Events:
        Endings:
          Type: EventBridgeRule
          Properties:
            Pattern:
              source: [aws.states]
              detail-type: [Step Functions Execution Status Change]
              detail:
                stateMachineArn: [!Ref DeployStateMachine, !Ref TeardownStateMachine]
                status: [ABORTED, FAILED, TIMED_OUT]

  Sweep:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: sweep.handler
      Description: Tears down expired stacks, and finishes dead runs whose event was lost.
      Policies:
        - !Ref StepPolicy
        - !Ref EndingPolicy
        - !Ref ReadServicesPolicy
        - !Ref ReadRevisionsPolicy
        - Statement:
            - Effect: Allow
              Action: [s3:PutObject]
              Resource:
                - !Sub ${Bucket.Arn}/requests/*
            - Effect: Allow
              Action: [states:DescribeExecution]
              Resource:
                - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${AWS::StackName}-deploy:*
                - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${AWS::StackName}-teardown:*
            - Effect: Allow
              Action: [states:ListExecutions]
              Resource:
                - !Ref DeployStateMachine
                - !Ref TeardownStateMachine
            - Effect: Allow
              Action: [states:StartExecution]
              Resource: !Ref TeardownStateMachine
      Events:
        Timer:
          Type: Schedule
          Properties: {Schedule: rate(5 minutes)}

  # CloudFormation and Terraform. These functions take no lock: they send requests, and wait for results.

  ManageStacksPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Start runs for another tool, read their results, and remember which stacks it has deployed.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:Query, dynamodb:PutItem, dynamodb:DeleteItem]
            Resource: !GetAtt Table.Arn
          - Effect: Allow
            Action: [s3:GetObject]
            Resource:
              - !Sub ${Bucket.Arn}/results/*
              - !Sub ${Bucket.Arn}/runs/*
              - !Sub ${Bucket.Arn}/stacks/*
          - Effect: Allow
            Action: [s3:ListBucket]
            Resource: !GetAtt Bucket.Arn
          - Effect: Allow
            Action: [s3:PutObject]
            Resource: !Sub ${Bucket.Arn}/requests/*
          - Effect: Allow
            Action: [states:StartExecution]
            Resource:
              - !Ref DeployStateMachine
              - !Ref TeardownStateMachine

  # Templates hold this function's ARN, and cannot change it. So it must never be replaced.
  OnCustomResource:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: on_custom_resource.handler
      Description: Takes CloudFormation's calls for Custom::EbbtideStack.
      Timeout: 300
      Policies:
        - Statement:
            - Effect: Allow
              Action: [s3:PutObject]
              Resource: !Sub ${Bucket.Arn}/runs/cloudformation/*
            - Effect: Allow
              Action: [states:StartExecution]
              Resource: !Ref CustomResourceStateMachine

  CustomResourceStateMachine:
    Type: AWS::Serverless::StateMachine
    Properties:
      Name: !Sub ${AWS::StackName}-custom-resource
      DefinitionUri: statemachines/custom-resource.asl.yaml
      Tracing: {Enabled: true}
      DefinitionSubstitutions:
        Partition: !Ref AWS::Partition
        AnswerCustomResource: !GetAtt AnswerCustomResource.Arn
      Policies:
        - Statement:
            - Effect: Allow
              Action: [lambda:InvokeFunction]
              Resource:
                - !GetAtt AnswerCustomResource.Arn

  AnswerCustomResource:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: answer_custom_resource.handler
      Description: Runs a custom resource's request, and answers CloudFormation.
      Timeout: 20 # Several time-outs in a row still leave time to answer.
      Policies:
        - !Ref ManageStacksPolicy
        - Statement:
            - Effect: Allow
              Action: [s3:PutObject]
              Resource: !Sub ${Bucket.Arn}/runs/cloudformation/*
            - Effect: Allow
              Action: [states:StopExecution] # Only its own runs have such names.
              Resource:
                - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${AWS::StackName}-deploy:cloudformation-*
                - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${AWS::StackName}-teardown:cloudformation-*
            - Effect: Allow
              Action: [cloudformation:DescribeStacks] # A call does not say whether it is part of a rollback.
              Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/*
      Events:
        Endings:
          Type: EventBridgeRule
          Properties:
            Pattern:
              source: [aws.states]
              detail-type: [Step Functions Execution Status Change]
              detail:
                stateMachineArn: [!Ref CustomResourceStateMachine]
                status: [ABORTED, FAILED]

  # Terraform replaces a resource whose function's name is unknown, so the module must not have to look it up.
  OnTerraform:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-terraform
      Handler: on_terraform.handler
      Description: Deploys and tears down for the Terraform module, and waits for the result.
      Timeout: 900
      MemorySize: 256
      LoggingConfig: {LogGroup: !Ref TerraformLogs, LogFormat: JSON}
      Policies: [!Ref ManageStacksPolicy]

  # A bad release fails an apply by the function's error, which must not set off FunctionErrorsAlarm.
  TerraformLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  # Policies for people and CI jobs. A test holds them against examples/client-policy.yaml.

  SendPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Send any request, follow its run and read history. Without access rules, this controls every stack.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [cloudformation:DescribeStacks]
            Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/${AWS::StackName}/*
          - Effect: Allow
            Action: [sqs:SendMessage]
            Resource: !GetAtt RequestQueue.Arn
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:Query]
            Resource: !GetAtt Table.Arn
          # Results hold no environment values. The prefixes that do stay closed.
          - Effect: Allow
            Action: [s3:GetObject]
            Resource: !Sub ${Bucket.Arn}/results/*
          # Without this, S3 reports a result that is not there yet as forbidden.
          - Effect: Allow
            Action: [s3:ListBucket]
            Resource: !GetAtt Bucket.Arn
          # A request that is too large for a message.
          - Effect: Allow
            Action: [s3:PutObject]
            Resource: !Sub ${Bucket.Arn}/requests/cli-*

  InspectPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: In addition, run ebbtide status, releases and import. This shows task definitions' environment values.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [s3:GetObject]
            Resource: !Sub ${Bucket.Arn}/stacks/*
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
            Action: [scheduler:GetSchedule]
            Resource: !Sub arn:${AWS::Partition}:scheduler:${AWS::Region}:${AWS::AccountId}:schedule/${AWS::StackName}/*

  ReadPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Run ebbtide history, status and releases. This can send nothing and write nothing.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [cloudformation:DescribeStacks]
            Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/${AWS::StackName}/*
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:Query]
            Resource: !GetAtt Table.Arn
          - Effect: Allow
            Action: [s3:GetObject]
            Resource:
              - !Sub ${Bucket.Arn}/results/*
              - !Sub ${Bucket.Arn}/stacks/*
          - Effect: Allow
            Action: [s3:ListBucket]
            Resource: !GetAtt Bucket.Arn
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
            Action: [scheduler:GetSchedule]
            Resource: !Sub arn:${AWS::Partition}:scheduler:${AWS::Region}:${AWS::AccountId}:schedule/${AWS::StackName}/*

  OnCallPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Read, send any request, read logs and open a shell. Without access rules, this controls every stack.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          # To read, as in ReadPolicy.
          - Effect: Allow
            Action: [cloudformation:DescribeStacks]
            Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/${AWS::StackName}/*
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:Query]
            Resource: !GetAtt Table.Arn
          - Effect: Allow
            Action: [s3:GetObject]
            Resource:
              - !Sub ${Bucket.Arn}/results/*
              - !Sub ${Bucket.Arn}/stacks/*
          - Effect: Allow
            Action: [s3:ListBucket]
            Resource: !GetAtt Bucket.Arn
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
            Action: [scheduler:GetSchedule]
            Resource: !Sub arn:${AWS::Partition}:scheduler:${AWS::Region}:${AWS::AccountId}:schedule/${AWS::StackName}/*
          # To send, as in SendPolicy.
          - Effect: Allow
            Action: [sqs:SendMessage]
            Resource: !GetAtt RequestQueue.Arn
          - Effect: Allow
            Action: [s3:PutObject]
            Resource: !Sub ${Bucket.Arn}/requests/cli-*
          # A task definition says where its containers log.
          - Effect: Allow
            Action: [ecs:DescribeTaskDefinition]
            Resource: "*"
          - Effect: Allow
            Action: [logs:FilterLogEvents]
            Resource: !Sub arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:*
          - Effect: Allow
            Action: [ecs:ExecuteCommand]
            Resource: !Split [",", !Sub ["arn:*:ecs:*:*:cluster/${Names}",
              {Names: !Join [",arn:*:ecs:*:*:cluster/", !Ref AllowedClusters]}]]
          - Effect: Allow
            Action: [ecs:ExecuteCommand]
            Resource: !Split [",", !Sub ["arn:*:ecs:*:*:task/${Names}/*",
              {Names: !Join ["/*,arn:*:ecs:*:*:task/", !Ref AllowedClusters]}]]

  # Monitoring.

  DeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: Monitors
    Properties:
      AlarmDescription: A request was unreadable, could not start a run or was not delivered by its schedule, and waits in the dead-letter queue.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt DeadLetterQueue.QueueName}]
      Statistic: Maximum
      Period: 300
      Threshold: 0
      ComparisonOperator: GreaterThanThreshold
      EvaluationPeriods: 1
      TreatMissingData: notBreaching
      AlarmActions: !If [Notifies, [!Ref AlarmTopicArn], []]

  # Lambda counts errors by function or by account, and an alarm adds up only ten metrics. The log has exactly ours.
  # Some versions of the Python runtime give an uncaught exception a `log_level`, and no `level`.
  FunctionErrors:
    Type: AWS::Logs::MetricFilter
    Condition: Monitors
    Properties:
      LogGroupName: !Ref Logs
      FilterPattern: >-
        { $.level = "ERROR" || $.log_level = "ERROR" || ($.type = "platform.report" && $.record.status = "timeout")
        || ($.type = "platform.report" && $.record.status = "error")
        || ($.type = "platform.report" && $.record.status = "failure") }
      MetricTransformations:
        - {MetricNamespace: Ebbtide, MetricName: !Sub "${AWS::StackName}-FunctionErrors", MetricValue: "1"}

  FunctionErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: Monitors
    Properties:
      AlarmDescription: !Sub A function failed or timed out. Read the log group ${Logs}.
      Namespace: Ebbtide
      MetricName: !Sub ${AWS::StackName}-FunctionErrors
      Statistic: Sum
      Period: 300
      Threshold: 0
      ComparisonOperator: GreaterThanThreshold
      EvaluationPeriods: 1
      TreatMissingData: notBreaching
      AlarmActions: !If [Notifies, [!Ref AlarmTopicArn], []]

  FailedRunsAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: Monitors
    Properties:
      AlarmDescription: A run ended FAILED or BLOCKED. Find its stack with `ebbtide status`, then use `ebbtide history`.
      Metrics:
        - {Id: runs, Expression: SUM(METRICS())}
        - Id: failed
          ReturnData: false
          MetricStat:
            Stat: SampleCount
            Period: 300
            Metric:
              Namespace: Ebbtide
              MetricName: RunSeconds
              Dimensions: [{Name: service, Value: !Ref AWS::StackName}, {Name: outcome, Value: FAILED}]
        - Id: blocked
          ReturnData: false
          MetricStat:
            Stat: SampleCount
            Period: 300
            Metric:
              Namespace: Ebbtide
              MetricName: RunSeconds
              Dimensions: [{Name: service, Value: !Ref AWS::StackName}, {Name: outcome, Value: BLOCKED}]
      Threshold: 0
      ComparisonOperator: GreaterThanThreshold
      EvaluationPeriods: 1
      TreatMissingData: notBreaching
      AlarmActions: !If [Notifies, [!Ref AlarmTopicArn], []]

  FailedJobsAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: Monitors
    Properties:
      AlarmDescription: A job failed or was refused, as when it would overlap. Find its stack with `ebbtide status`, then use `ebbtide history --jobs`.
      Metrics:
        - {Id: jobs, Expression: SUM(METRICS())}
        - Id: failed
          ReturnData: false
          MetricStat:
            Stat: SampleCount
            Period: 300
            Metric:
              Namespace: Ebbtide
              MetricName: JobSeconds
              Dimensions: [{Name: service, Value: !Ref AWS::StackName}, {Name: outcome, Value: FAILED}]
        - Id: rejected
          ReturnData: false
          MetricStat:
            Stat: SampleCount
            Period: 300
            Metric:
              Namespace: Ebbtide
              MetricName: JobSeconds
              Dimensions: [{Name: service, Value: !Ref AWS::StackName}, {Name: outcome, Value: REJECTED}]
      Threshold: 0
      ComparisonOperator: GreaterThanThreshold
      EvaluationPeriods: 1
      TreatMissingData: notBreaching
      AlarmActions: !If [Notifies, [!Ref AlarmTopicArn], []]

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Condition: Monitors
    Properties:
      DashboardBody: !Sub |
        {"start": "-P1D", "widgets": [
          {"type": "alarm", "width": 24, "height": 2, "properties": {
            "title": "Alarms",
            "alarms": ["${DeadLettersAlarm.Arn}", "${FunctionErrorsAlarm.Arn}", "${FailedRunsAlarm.Arn}",
              "${FailedJobsAlarm.Arn}"]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Runs by outcome", "region": "${AWS::Region}", "stacked": true,
            "metrics": [[{"id": "runs", "expression":
              "SEARCH('{Ebbtide,outcome,service} service=\"${AWS::StackName}\" MetricName=\"RunSeconds\"', 'SampleCount', 3600)"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Seconds to succeed or roll back", "region": "${AWS::Region}", "stat": "p90", "period": 3600,
            "metrics": [["Ebbtide", "RunSeconds", "service", "${AWS::StackName}", "outcome", "SUCCEEDED"],
                        ["Ebbtide", "RunSeconds", "service", "${AWS::StackName}", "outcome", "ROLLED_BACK"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Waiting requests", "region": "${AWS::Region}", "stat": "Maximum", "period": 300,
            "metrics": [["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${RequestQueue.QueueName}"],
                        ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${DeadLetterQueue.QueueName}"]]}},
          {"type": "log", "width": 12, "height": 8, "properties": {
            "title": "Latest runs", "region": "${AWS::Region}", "view": "table", "query":
              "SOURCE '${Logs}' | fields @timestamp, stack, outcome, run_id | filter message = 'Run finished' | sort @timestamp desc"}},
          {"type": "log", "width": 12, "height": 8, "properties": {
            "title": "Latest errors", "region": "${AWS::Region}", "view": "table", "query":
              "SOURCE '${Logs}' | fields @timestamp, @logStream, @message | filter level = 'ERROR' or log_level = 'ERROR' or record.status in ['error', 'failure', 'timeout'] | sort @timestamp desc"}}
        ]}

Outputs:
  RequestQueueUrl: {Value: !Ref RequestQueue}
  RequestQueueArn: {Value: !GetAtt RequestQueue.Arn}
  DeadLetterQueueUrl: {Value: !Ref DeadLetterQueue}
  DeployStateMachineArn: {Value: !Ref DeployStateMachine}
  TeardownStateMachineArn: {Value: !Ref TeardownStateMachine}
  BucketName: {Value: !Ref Bucket}
  TableName: {Value: !Ref Table}
  LogGroupName: {Value: !Ref Logs}
  SendPolicyArn: {Value: !Ref SendPolicy}
  InspectPolicyArn: {Value: !Ref InspectPolicy}
  ReadPolicyArn: {Value: !Ref ReadPolicy}
  OnCallPolicyArn: {Value: !Ref OnCallPolicy}
  ServiceToken: {Value: !GetAtt OnCustomResource.Arn, Export: {Name: !Sub "${AWS::StackName}-ServiceToken"}}
  TerraformFunctionArn: {Value: !GetAtt OnTerraform.Arn}
  Version: {Value: 0.2.0}
