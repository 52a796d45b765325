StartAt: Route
TimeoutSeconds: 50000
States:
  Route:
    Type: Choice
    Choices:
      - {Variable: $.go, StringEquals: wait, Next: Wait}
      - {Variable: $.go, StringEquals: callback, Next: Callback}
      - {Variable: $.go, StringEquals: fail, Next: Fail}
      - {Variable: $.go, StringEquals: forbidden, Next: Forbidden}
      - {Variable: $.go, StringEquals: loop, Next: Route}
    Default: Work
  Wait:
    Type: Wait
    SecondsPath: $.seconds
    Next: Work
  Work:
    Type: Task
    Resource: arn:${Partition}:states:::lambda:invoke
    Parameters: {FunctionName: "${Worker}", Payload.$: $.order}
    ResultSelector: {reply.$: $.Payload, started.$: $$.Execution.StartTime, name.$: $$.Execution.Name}
    Retry:
      - {ErrorEquals: [Flaky], IntervalSeconds: 10, MaxAttempts: 3, BackoffRate: 2, MaxDelaySeconds: 25}
      - {ErrorEquals: [Jittery], IntervalSeconds: 10, MaxAttempts: 2, JitterStrategy: FULL}
    Catch:
      - {ErrorEquals: [States.ALL], Next: Caught}
    End: true
  Callback:
    Type: Task
    Resource: arn:${Partition}:states:::lambda:invoke.waitForTaskToken
    Parameters: {FunctionName: "${Worker}", Payload: {token.$: $$.Task.Token}}
    TimeoutSecondsPath: $.seconds
    Retry:
      - {ErrorEquals: [States.Timeout], IntervalSeconds: 1, MaxAttempts: 1}
    Catch:
      - {ErrorEquals: [States.ALL], Next: Caught}
    End: true
  Forbidden:
    Type: Task
    Resource: arn:${Partition}:states:::lambda:invoke
    Parameters: {FunctionName: "${Listener}"}
    End: true
  Caught:
    Type: Succeed
  Fail:
    Type: Fail
    ErrorPath: $.error
    CausePath: $.cause
