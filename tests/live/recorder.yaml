AWSTemplateFormatVersion: "2010-09-09"
Description: A function that tells a queue how CloudFormation and Step Functions call it, for Ebbtide's live suite.

Parameters:
  Name: {Type: String}
  QueueUrl: {Type: String}
  QueueArn: {Type: String}

Resources:
  # A nested stack's template must come from S3.
  Bucket:
    Type: AWS::S3::Bucket

  # Without the right to write logs, the function leaves no log group behind.
  Role:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: [lambda.amazonaws.com, states.amazonaws.com]}, Action: "sts:AssumeRole"}
      Policies:
        - PolicyName: record
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - {Effect: Allow, Action: "sqs:SendMessage", Resource: !Ref QueueArn}
              - {Effect: Allow, Action: "cloudformation:DescribeStacks", Resource: "*"}
              - {Effect: Allow, Action: "lambda:InvokeFunction", Resource: !Sub "arn:${AWS::Partition}:lambda:*:*:function:${Name}"}

  Function:
    Type: AWS::Lambda::Function
    Properties:
      FunctionName: !Ref Name
      Runtime: python3.13
      Handler: index.handler
      MemorySize: 512
      Timeout: 120
      Role: !GetAtt Role.Arn
      Environment: {Variables: {QUEUE: !Ref QueueUrl}}
      Code:
        ZipFile: |
          import json, os, re, time, urllib.request
          from datetime import datetime
          import boto3

          class Child(ValueError):
              pass

          def record(**seen):
              boto3.client("sqs").send_message(QueueUrl=os.environ["QUEUE"], MessageBody=json.dumps(seen))

          def statuses(stack_id):
              [stack] = boto3.client("cloudformation").describe_stacks(StackName=stack_id)["Stacks"]
              return [stack["StackStatus"], *(statuses(stack["ParentId"]) if "ParentId" in stack else [])]

          def handler(event, context):
              if event.get("do") == "raise":
                  raise Child()
              if event.get("do") == "overflow":
                  return "x" * 300_000
              if event.get("do") == "linger":
                  record(step="began")
                  time.sleep(60)
                  return record(step="ended")
              kind, name = event["RequestType"], event["LogicalResourceId"]
              try:
                  # Whoever has the URL can answer, so only its age leaves here.
                  signed = re.search(r"[?&]X-Amz-Date=(\d{8}T\d{6}Z)", event["ResponseURL"])
                  age = signed and time.time() - datetime.fromisoformat(signed[1]).timestamp()
                  record(call=f"{kind} {name}", age=age, statuses=statuses(event["StackId"]))
                  if (kind, name) == ("Create", "Inner"):
                      time.sleep(60)  # So that a URL that was signed when the stack began would show as old.
              finally:
                  answer = {key: event[key] for key in ("StackId", "RequestId", "LogicalResourceId")}
                  status = "FAILED" if (kind, name) == ("Create", "Failing") else "SUCCESS"
                  body = json.dumps(answer | {"Status": status, "Reason": "As asked.", "PhysicalResourceId": name})
                  put = urllib.request.Request(event["ResponseURL"], body.encode(), {"Content-Type": ""}, method="PUT")
                  urllib.request.urlopen(put, timeout=20)

Outputs:
  Bucket: {Value: !Ref Bucket}
  BucketHost: {Value: !GetAtt Bucket.RegionalDomainName}
  Role: {Value: !GetAtt Role.Arn}
  Function: {Value: !GetAtt Function.Arn}
