AWSTemplateFormatVersion: "2010-09-09"
Description: Deploys an image to an Ebbtide stack when it is pushed to ECR.

Parameters:
  RequestQueueArn:
    Type: String
    Description: The installation's output of that name
  RuleName:
    Type: String
    Description: Must match the installation's RequestRuleNames, or the queue refuses the requests
  Repository:
    Type: String
    Description: The ECR repository's name, such as shop/web
  TagPrefix:
    Type: String
    Description: Only tags that begin with this are deployed, which leaves out signatures and untagged manifests
    Default: v
    MinLength: 1
  Stack:
    Type: String
    Description: An Ebbtide stack that has been deployed before
    AllowedPattern: "[a-z0-9][a-z0-9-]{0,39}"
  Container:
    Type: String
    Description: FAMILY/CONTAINER, such as web/app
    AllowedPattern: "[A-Za-z0-9_-]+/[A-Za-z0-9_-]+"

Resources:
  Rule:
    Type: AWS::Events::Rule
    Properties:
      Name: !Ref RuleName
      EventPattern:
        source: [aws.ecr]
        detail-type: [ECR Image Action]
        account: [!Ref AWS::AccountId]
        detail:
          action-type: [PUSH]
          result: [SUCCESS]
          repository-name: [!Ref Repository]
          image-tag: [prefix: !Ref TagPrefix]
      Targets:
        - Id: requests
          Arn: !Ref RequestQueueArn
          InputTransformer:
            InputPathsMap: {id: $.id, time: $.time, tag: $.detail.image-tag, digest: $.detail.image-digest}
            # The id makes a doubled event one request, and the time keeps a late one from undoing a newer push.
            # The digest, because a tag can move.
            InputTemplate: !Sub |
              {
                "stack": "${Stack}",
                "requestId": "<id>",
                "requestedAt": "<time>",
                "reason": "Push of ${Repository}:<tag>",
                "images": {
                  "${Container}": "${AWS::AccountId}.dkr.ecr.${AWS::Region}.${AWS::URLSuffix}/${Repository}@<digest>"
                }
              }
