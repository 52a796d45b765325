Parameters:
  Admitted: {Type: String, Default: "arn:*:events:*:*:rule/*"}
Resources:
  Inbox:
    Type: AWS::SQS::Queue
  Topic:
    Type: AWS::SNS::Topic
  Subscription:
    Type: AWS::SNS::Subscription
    Properties: {TopicArn: !Ref Topic, Protocol: sqs, Endpoint: !GetAtt Inbox.Arn, RawMessageDelivery: true}
  Rule:
    Type: AWS::Events::Rule
    Properties:
      EventPattern: {source: [shop]}
      Targets:
        - Id: queue
          Arn: !GetAtt Inbox.Arn
          InputTransformer:
            InputPathsMap: {tag: $.detail.tag, sizes: $.detail.sizes}
            InputTemplate: '{"image": "web:<tag>", "tag": <tag>, "sizes": <sizes>}'
        - Id: topic
          Arn: !Ref Topic
          InputPath: $.detail.tag
  InboxPolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref Inbox]
      PolicyDocument:
        Statement:
          - Effect: Allow
            Principal: {Service: events.amazonaws.com}
            Action: sqs:SendMessage
            Resource: !GetAtt Inbox.Arn
            Condition: {ArnLike: {aws:SourceArn: !Ref Admitted}}
  TopicPolicy:
    Type: AWS::SNS::TopicPolicy
    Properties:
      Topics: [!Ref Topic]
      PolicyDocument:
        Statement: [{Effect: Allow, Principal: {Service: events.amazonaws.com}, Action: sns:Publish, Resource: !Ref Topic}]
Outputs:
  Inbox: {Value: !Ref Inbox}
