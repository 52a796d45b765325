Comment: Answers one of CloudFormation's calls for a Custom::EbbtideStack.
# The execution's name finds the call in the bucket, which keeps the response URL out of the history.
# Waits between retries are short, because the function must get its turn before the hour ends.
StartAt: Advance
TimeoutSeconds: 3900
States:
  Advance:
    Type: Task
    Comment: Starts the run, looks for its result, cancels it when time is up, and answers.
    Resource: arn:${Partition}:states:::lambda:invoke
    Parameters:
      FunctionName: "${AnswerCustomResource}"
      Payload: {name.$: $$.Execution.Name, retries.$: $$.State.RetryCount}
    OutputPath: $.Payload
    Retry:
      - {ErrorEquals: [Pause, Lambda.TooManyRequestsException, Lambda.ServiceException, Lambda.AWSLambdaException,
          Lambda.CodeArtifactUserPendingException, Lambda.ResourceNotReadyException, Lambda.ResourceConflictException],
          IntervalSeconds: 2, BackoffRate: 1.3, MaxDelaySeconds: 15, MaxAttempts: 300}
      - {ErrorEquals: [Gone], MaxAttempts: 1} # The response URL is no good.
      # To give up cancels the run, and a bad minute is no reason for that.
      - {ErrorEquals: [States.ALL], IntervalSeconds: 10, BackoffRate: 1, MaxAttempts: 30}
    Catch: [{ErrorEquals: [States.ALL], Next: Give up}]
    Next: Is it answered

  Is it answered:
    Type: Choice
    Choices: [{Variable: $.waitSeconds, NumericEquals: 0, Next: Answered}]
    Default: Wait for the run
  Wait for the run: {Type: Wait, SecondsPath: $.waitSeconds, Next: Advance}

  Give up:
    Type: Task
    Comment: Cancels the run if it can, and answers that the resource has failed.
    Resource: arn:${Partition}:states:::lambda:invoke
    Parameters:
      FunctionName: "${AnswerCustomResource}"
      Payload: {name.$: $$.Execution.Name, error.$: $.Error, retries.$: $$.State.RetryCount}
    OutputPath: $.Payload
    Retry:
      - {ErrorEquals: [Gone], MaxAttempts: 1}
      - {ErrorEquals: [States.ALL], IntervalSeconds: 2, BackoffRate: 1.3, MaxDelaySeconds: 15, MaxAttempts: 300}
    Catch: [{ErrorEquals: [States.ALL], Next: Unanswered}]
    Next: Answered

  Answered: {Type: Succeed}
  Unanswered: {Type: Fail, Error: Unanswered, Cause: CloudFormation could not be answered. The function's log says why.}
