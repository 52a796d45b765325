AWSTemplateFormatVersion: "2010-09-09"
Description: Sends Ebbtide's failed runs and unhealthy services to an SNS topic.

Resources:
  Topic:
    Type: AWS::SNS::Topic

  PublisherRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: events.amazonaws.com}
            Action: sts:AssumeRole
            Condition: {StringEquals: {aws:SourceAccount: !Ref AWS::AccountId}}
      Policies:
        - PolicyName: publish
          PolicyDocument:
            Version: "2012-10-17"
            Statement: [{Effect: Allow, Action: sns:Publish, Resource: !Ref Topic}]

  # EventBridge escapes nothing that it puts into a text, so the messages hold only names and codes.
  FailedRuns:
    Type: AWS::Events::Rule
    Properties:
      EventPattern:
        source: [ebbtide]
        detail-type: [Run Finished]
        detail:
          outcome: [FAILED, REJECTED, ROLLED_BACK, BLOCKED]
      Targets:
        - Id: topic
          Arn: !Ref Topic
          RoleArn: !GetAtt PublisherRole.Arn
          InputTransformer:
            InputPathsMap:
              stack: $.detail.stack
              action: $.detail.action
              outcome: $.detail.outcome
              code: $.detail.problems[0].code
              run: $.detail.runId
            InputTemplate: '"<action> of <stack> ended <outcome> (<code>). See: ebbtide history <stack> --run <run>"'

  UnhealthyServices:
    Type: AWS::Events::Rule
    Properties:
      EventPattern:
        source: [ebbtide]
        detail-type: [Service Unhealthy]
      Targets:
        - Id: topic
          Arn: !Ref Topic
          RoleArn: !GetAtt PublisherRole.Arn
          InputTransformer:
            InputPathsMap: {stack: $.detail.stack, service: $.detail.service, code: "$.detail.problems[0].code"}
            InputTemplate: '"service/<service> of <stack> is unhealthy (<code>). See: ebbtide status <stack>"'

Outputs:
  TopicArn:
    Description: Subscribe to this
    Value: !Ref Topic
