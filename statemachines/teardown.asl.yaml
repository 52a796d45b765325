Comment: Tears down what an ECS stack owns. The input is the request.
# Each step answers with the stage that is pending and how long to wait. A Choice stands before each stage, so one
# with nothing to do is skipped, and a run that has stopped falls through to its end.
# Every step has the same three retriers. AWS's own trouble is sat out for about a day. A function that may still be
# running gets its whole time-out to end first. One that dies may have a fault of its own, and gets a few tries.
StartAt: Accept request
States:
  Accept request:
    Type: Task
    Resource: arn:${Partition}:states:::lambda:invoke
    Parameters:
      FunctionName: "${AcceptRequest}"
      Payload:
        machine: teardown
        machineVersion: 3 # Goes up when a stage is added.
        input.$: $
        executionArn.$: $$.Execution.Id
        name.$: $$.Execution.Name
        startedAt.$: $$.Execution.StartTime
    OutputPath: $.Payload
    Retry:
      - {ErrorEquals: [Pause, Lambda.TooManyRequestsException, Lambda.ServiceException, Lambda.AWSLambdaException,
          Lambda.CodeArtifactUserPendingException, Lambda.ResourceNotReadyException, Lambda.ResourceConflictException],
          IntervalSeconds: 2, BackoffRate: 1.3, MaxDelaySeconds: 300, MaxAttempts: 600, JitterStrategy: FULL}
      - {ErrorEquals: [Lambda.ClientExecutionTimeoutException, Lambda.SdkClientException],
          IntervalSeconds: 60, BackoffRate: 1, MaxAttempts: 60}
      - {ErrorEquals: [Lambda.Unknown, Sandbox.Timedout, Runtime.ExitError],
          IntervalSeconds: 2, MaxDelaySeconds: 30, MaxAttempts: 8}
    Catch: [{ErrorEquals: [States.ALL], Next: Crashed}]
    Next: Is it a repeat

  Is it a repeat:
    Type: Choice
    Choices:
      - And: [{Variable: $.pending, StringEquals: join}, {Variable: $.waitSeconds, NumericGreaterThan: 0}]
        Next: Wait for the first run
      - {Variable: $.pending, StringEquals: join, Next: Join run}
    Default: Is the lock needed
  Wait for the first run: {Type: Wait, SecondsPath: $.waitSeconds, Next: Join run}
  Join run:
    Type: Task
    Comment: A repeated requestId shares the first run's result.
    Resource: arn:${Partition}:states:::lambda:invoke
    Parameters:
      FunctionName: "${JoinRun}"
      Payload: {status.$: $, retries.$: $$.State.RetryCount}
    OutputPath: $.Payload
    Retry:
      - {ErrorEquals: [Pause, Lambda.TooManyRequestsException, Lambda.ServiceException, Lambda.AWSLambdaException,
          Lambda.CodeArtifactUserPendingException, Lambda.ResourceNotReadyException, Lambda.ResourceConflictException],
          IntervalSeconds: 2, BackoffRate: 1.3, MaxDelaySeconds: 300, MaxAttempts: 600, JitterStrategy: FULL}
      - {ErrorEquals: [Lambda.ClientExecutionTimeoutException, Lambda.SdkClientException],
          IntervalSeconds: 60, BackoffRate: 1, MaxAttempts: 60}
      - {ErrorEquals: [Lambda.Unknown, Sandbox.Timedout, Runtime.ExitError],
          IntervalSeconds: 2, MaxDelaySeconds: 30, MaxAttempts: 8}
    Catch: [{ErrorEquals: [States.ALL], ResultPath: $.error, Next: Finish run}]
    Next: Is it a repeat

  Is the lock needed:
    Type: Choice
    Choices:
      - And: [{Variable: $.pending, StringEquals: lock}, {Variable: $.waitSeconds, NumericGreaterThan: 8}]
        Next: Sleep
      - And: [{Variable: $.pending, StringEquals: lock}, {Variable: $.waitSeconds, NumericGreaterThan: 0}]
        Next: Wait for the turn
      - {Variable: $.pending, StringEquals: lock, Next: Acquire lock}
    Default: Is a plan needed
  Wait for the turn: {Type: Wait, SecondsPath: $.waitSeconds, Next: Acquire lock}
  Acquire lock:
    Type: Task
    Comment: One run at a time on a stack, oldest request first.
    Resource: arn:${Partition}:states:::lambda:invoke
    Parameters:
      FunctionName: "${AcquireLock}"
      Payload: {status.$: $, retries.$: $$.State.RetryCount}
    OutputPath: $.Payload
    Retry:
      - {ErrorEquals: [Pause, Lambda.TooManyRequestsException, Lambda.ServiceException, Lambda.AWSLambdaException,
          Lambda.CodeArtifactUserPendingException, Lambda.ResourceNotReadyException, Lambda.ResourceConflictException],
          IntervalSeconds: 2, BackoffRate: 1.3, MaxDelaySeconds: 300, MaxAttempts: 600, JitterStrategy: FULL}
      - {ErrorEquals: [Lambda.ClientExecutionTimeoutException, Lambda.SdkClientException],
          IntervalSeconds: 60, BackoffRate: 1, MaxAttempts: 60}
      - {ErrorEquals: [Lambda.Unknown, Sandbox.Timedout, Runtime.ExitError],
          IntervalSeconds: 2, MaxDelaySeconds: 30, MaxAttempts: 8}
    Catch: [{ErrorEquals: [States.ALL], ResultPath: $.error, Next: Finish run}]
    Next: Is the lock needed

  Is a plan needed:
    Type: Choice
    Choices:
      - And: [{Variable: $.pending, StringEquals: plan}, {Variable: $.waitSeconds, NumericGreaterThan: 0}]
        Next: Wait to plan
      - {Variable: $.pending, StringEquals: plan, Next: Plan teardown}
    Default: Are schedules left
  Wait to plan: {Type: Wait, SecondsPath: $.waitSeconds, Next: Plan teardown}
  Plan teardown:
    Type: Task
    Comment: Finds what the stack owns. Nothing has been touched until this ends.
    Resource: arn:${Partition}:states:::lambda:invoke
    Parameters:
      FunctionName: "${PlanTeardown}"
      Payload: {status.$: $, retries.$: $$.State.RetryCount}
    OutputPath: $.Payload
    Retry:
      - {ErrorEquals: [Pause, Lambda.TooManyRequestsException, Lambda.ServiceException, Lambda.AWSLambdaException,
          Lambda.CodeArtifactUserPendingException, Lambda.ResourceNotReadyException, Lambda.ResourceConflictException],
          IntervalSeconds: 2, BackoffRate: 1.3, MaxDelaySeconds: 300, MaxAttempts: 600, JitterStrategy: FULL}
      - {ErrorEquals: [Lambda.ClientExecutionTimeoutException, Lambda.SdkClientException],
          IntervalSeconds: 60, BackoffRate: 1, MaxAttempts: 60}
      - {ErrorEquals: [Lambda.Unknown, Sandbox.Timedout, Runtime.ExitError],
          IntervalSeconds: 2, MaxDelaySeconds: 30, MaxAttempts: 8}
    Catch: [{ErrorEquals: [States.ALL], ResultPath: $.error, Next: Finish run}]
    Next: Is a plan needed

  Are schedules left:
    Type: Choice
    Choices:
      - And: [{Variable: $.pending, StringEquals: removeFirst}, {Variable: $.waitSeconds, NumericGreaterThan: 0}]
        Next: Wait to unschedule
      - {Variable: $.pending, StringEquals: removeFirst, Next: Remove schedules}
    Default: Are services left
  Wait to unschedule: {Type: Wait, SecondsPath: $.waitSeconds, Next: Remove schedules}
  Remove schedules:
    Type: Task
    Comment: First of all, so that no more jobs are sent.
    Resource: arn:${Partition}:states:::lambda:invoke
    Parameters:
      FunctionName: "${RemoveResources}"
      Payload: {status.$: $, retries.$: $$.State.RetryCount}
    OutputPath: $.Payload
    Retry:
      - {ErrorEquals: [Pause, Lambda.TooManyRequestsException, Lambda.ServiceException, Lambda.AWSLambdaException,
          Lambda.CodeArtifactUserPendingException, Lambda.ResourceNotReadyException, Lambda.ResourceConflictException],
          IntervalSeconds: 2, BackoffRate: 1.3, MaxDelaySeconds: 300, MaxAttempts: 600, JitterStrategy: FULL}
      - {ErrorEquals: [Lambda.ClientExecutionTimeoutException, Lambda.SdkClientException],
          IntervalSeconds: 60, BackoffRate: 1, MaxAttempts: 60}
      - {ErrorEquals: [Lambda.Unknown, Sandbox.Timedout, Runtime.ExitError],
          IntervalSeconds: 2, MaxDelaySeconds: 30, MaxAttempts: 8}
    Catch: [{ErrorEquals: [States.ALL], ResultPath: $.error, Next: Finish run}]
    Next: Are schedules left

  Are services left:
    Type: Choice
    Choices:
      - And: [{Variable: $.pending, StringEquals: deleteServices}, {Variable: $.waitSeconds, NumericGreaterThan: 0}]
        Next: Wait while DRAINING
      - {Variable: $.pending, StringEquals: deleteServices, Next: Delete services}
    Default: Are tasks left
  Wait while DRAINING: {Type: Wait, SecondsPath: $.waitSeconds, Next: Delete services}
  Delete services:
    Type: Task
    Comment: Dependants first. ECS has no event for the end of a drain, so this is a Wait loop.
    Resource: arn:${Partition}:states:::lambda:invoke
    Parameters:
      FunctionName: "${DeleteServices}"
      Payload: {status.$: $, retries.$: $$.State.RetryCount}
    OutputPath: $.Payload
    Retry:
      - {ErrorEquals: [Pause, Lambda.TooManyRequestsException, Lambda.ServiceException, Lambda.AWSLambdaException,
          Lambda.CodeArtifactUserPendingException, Lambda.ResourceNotReadyException, Lambda.ResourceConflictException],
          IntervalSeconds: 2, BackoffRate: 1.3, MaxDelaySeconds: 300, MaxAttempts: 600, JitterStrategy: FULL}
      - {ErrorEquals: [Lambda.ClientExecutionTimeoutException, Lambda.SdkClientException],
          IntervalSeconds: 60, BackoffRate: 1, MaxAttempts: 60}
      - {ErrorEquals: [Lambda.Unknown, Sandbox.Timedout, Runtime.ExitError],
          IntervalSeconds: 2, MaxDelaySeconds: 30, MaxAttempts: 8}
    Catch: [{ErrorEquals: [States.ALL], ResultPath: $.error, Next: Finish run}]
    Next: Are services left

  Are tasks left:
    Type: Choice
    Choices:
      - And: [{Variable: $.pending, StringEquals: stopTasks}, {Variable: $.waitSeconds, NumericGreaterThan: 0}]
        Next: Wait until STOPPED
      - {Variable: $.pending, StringEquals: stopTasks, Next: Stop tasks}
    Default: Are there teardown tasks
  Wait until STOPPED: {Type: Wait, SecondsPath: $.waitSeconds, Next: Stop tasks}
  Stop tasks:
    Type: Task
    Resource: arn:${Partition}:states:::lambda:invoke
    Parameters:
      FunctionName: "${StopTasks}"
      Payload: {status.$: $, retries.$: $$.State.RetryCount}
    OutputPath: $.Payload
    Retry:
      - {ErrorEquals: [Pause, Lambda.TooManyRequestsException, Lambda.ServiceException, Lambda.AWSLambdaException,
          Lambda.CodeArtifactUserPendingException, Lambda.ResourceNotReadyException, Lambda.ResourceConflictException],
          IntervalSeconds: 2, BackoffRate: 1.3, MaxDelaySeconds: 300, MaxAttempts: 600, JitterStrategy: FULL}
      - {ErrorEquals: [Lambda.ClientExecutionTimeoutException, Lambda.SdkClientException],
          IntervalSeconds: 60, BackoffRate: 1, MaxAttempts: 60}
      - {ErrorEquals: [Lambda.Unknown, Sandbox.Timedout, Runtime.ExitError],
          IntervalSeconds: 2, MaxDelaySeconds: 30, MaxAttempts: 8}
    Catch: [{ErrorEquals: [States.ALL], ResultPath: $.error, Next: Finish run}]
    Next: Are tasks left

  Are there teardown tasks:
    Type: Choice
    Choices:
      - And: [{Variable: $.pending, StringEquals: teardownTasks}, {Variable: $.waitSeconds, NumericGreaterThan: 0}]
        Next: Wait for the task
      - {Variable: $.pending, StringEquals: teardownTasks, Next: Run teardown tasks}
    Default: Are instances to release
  Wait for the task: {Type: Wait, SecondsPath: $.waitSeconds, Next: Run teardown tasks}
  Run teardown tasks:
    Type: Task
    Comment: After the services, and before anything that they need has gone.
    Resource: arn:${Partition}:states:::lambda:invoke
    Parameters:
      FunctionName: "${RunTasks}"
      Payload: {status.$: $, retries.$: $$.State.RetryCount}
    OutputPath: $.Payload
    Retry:
      - {ErrorEquals: [Pause, Lambda.TooManyRequestsException, Lambda.ServiceException, Lambda.AWSLambdaException,
          Lambda.CodeArtifactUserPendingException, Lambda.ResourceNotReadyException, Lambda.ResourceConflictException],
          IntervalSeconds: 2, BackoffRate: 1.3, MaxDelaySeconds: 300, MaxAttempts: 600, JitterStrategy: FULL}
      - {ErrorEquals: [Lambda.ClientExecutionTimeoutException, Lambda.SdkClientException],
          IntervalSeconds: 60, BackoffRate: 1, MaxAttempts: 60}
      - {ErrorEquals: [Lambda.Unknown, Sandbox.Timedout, Runtime.ExitError],
          IntervalSeconds: 2, MaxDelaySeconds: 30, MaxAttempts: 8}
    Catch: [{ErrorEquals: [States.ALL], ResultPath: $.error, Next: Finish run}]
    Next: Are there teardown tasks

  Are instances to release:
    Type: Choice
    Choices:
      - And: [{Variable: $.pending, StringEquals: instances}, {Variable: $.waitSeconds, NumericGreaterThan: 0}]
        Next: Wait while instances drain
      - {Variable: $.pending, StringEquals: instances, Next: Release instances}
    Default: Is the cluster left
  Wait while instances drain: {Type: Wait, SecondsPath: $.waitSeconds, Next: Release instances}
  Release instances:
    Type: Task
    Resource: arn:${Partition}:states:::lambda:invoke
    Parameters:
      FunctionName: "${ReleaseInstances}"
      Payload: {status.$: $, retries.$: $$.State.RetryCount}
    OutputPath: $.Payload
    Retry:
      - {ErrorEquals: [Pause, Lambda.TooManyRequestsException, Lambda.ServiceException, Lambda.AWSLambdaException,
          Lambda.CodeArtifactUserPendingException, Lambda.ResourceNotReadyException, Lambda.ResourceConflictException],
          IntervalSeconds: 2, BackoffRate: 1.3, MaxDelaySeconds: 300, MaxAttempts: 600, JitterStrategy: FULL}
      - {ErrorEquals: [Lambda.ClientExecutionTimeoutException, Lambda.SdkClientException],
          IntervalSeconds: 60, BackoffRate: 1, MaxAttempts: 60}
      - {ErrorEquals: [Lambda.Unknown, Sandbox.Timedout, Runtime.ExitError],
          IntervalSeconds: 2, MaxDelaySeconds: 30, MaxAttempts: 8}
    Catch: [{ErrorEquals: [States.ALL], ResultPath: $.error, Next: Finish run}]
    Next: Are instances to release

  Is the cluster left:
    Type: Choice
    Choices:
      - And: [{Variable: $.pending, StringEquals: deleteCluster}, {Variable: $.waitSeconds, NumericGreaterThan: 0}]
        Next: Wait for the cluster
      - {Variable: $.pending, StringEquals: deleteCluster, Next: Delete cluster}
    Default: Are resources left
  Wait for the cluster: {Type: Wait, SecondsPath: $.waitSeconds, Next: Delete cluster}
  Delete cluster:
    Type: Task
    Comment: Or names everything that keeps it.
    Resource: arn:${Partition}:states:::lambda:invoke
    Parameters:
      FunctionName: "${DeleteCluster}"
      Payload: {status.$: $, retries.$: $$.State.RetryCount}
    OutputPath: $.Payload
    Retry:
      - {ErrorEquals: [Pause, Lambda.TooManyRequestsException, Lambda.ServiceException, Lambda.AWSLambdaException,
          Lambda.CodeArtifactUserPendingException, Lambda.ResourceNotReadyException, Lambda.ResourceConflictException],
          IntervalSeconds: 2, BackoffRate: 1.3, MaxDelaySeconds: 300, MaxAttempts: 600, JitterStrategy: FULL}
      - {ErrorEquals: [Lambda.ClientExecutionTimeoutException, Lambda.SdkClientException],
          IntervalSeconds: 60, BackoffRate: 1, MaxAttempts: 60}
      - {ErrorEquals: [Lambda.Unknown, Sandbox.Timedout, Runtime.ExitError],
          IntervalSeconds: 2, MaxDelaySeconds: 30, MaxAttempts: 8}
    Catch: [{ErrorEquals: [States.ALL], ResultPath: $.error, Next: Finish run}]
    Next: Is the cluster left

  Are resources left:
    Type: Choice
    Choices:
      - And: [{Variable: $.pending, StringEquals: removeResources}, {Variable: $.waitSeconds, NumericGreaterThan: 0}]
        Next: Wait to remove
      - {Variable: $.pending, StringEquals: removeResources, Next: Remove resources}
    Default: Are revisions left
  Wait to remove: {Type: Wait, SecondsPath: $.waitSeconds, Next: Remove resources}
  Remove resources:
    Type: Task
    Comment: Scaling, routes, capacity providers and log groups, once no task needs them.
    Resource: arn:${Partition}:states:::lambda:invoke
    Parameters:
      FunctionName: "${RemoveResources}"
      Payload: {status.$: $, retries.$: $$.State.RetryCount}
    OutputPath: $.Payload
    Retry:
      - {ErrorEquals: [Pause, Lambda.TooManyRequestsException, Lambda.ServiceException, Lambda.AWSLambdaException,
          Lambda.CodeArtifactUserPendingException, Lambda.ResourceNotReadyException, Lambda.ResourceConflictException],
          IntervalSeconds: 2, BackoffRate: 1.3, MaxDelaySeconds: 300, MaxAttempts: 600, JitterStrategy: FULL}
      - {ErrorEquals: [Lambda.ClientExecutionTimeoutException, Lambda.SdkClientException],
          IntervalSeconds: 60, BackoffRate: 1, MaxAttempts: 60}
      - {ErrorEquals: [Lambda.Unknown, Sandbox.Timedout, Runtime.ExitError],
          IntervalSeconds: 2, MaxDelaySeconds: 30, MaxAttempts: 8}
    Catch: [{ErrorEquals: [States.ALL], ResultPath: $.error, Next: Finish run}]
    Next: Are resources left

  Are revisions left:
    Type: Choice
    Choices:
      - And: [{Variable: $.pending, StringEquals: revisions}, {Variable: $.waitSeconds, NumericGreaterThan: 0}]
        Next: Wait to deregister
      - {Variable: $.pending, StringEquals: revisions, Next: Deregister task definitions}
    Default: Finish run
  Wait to deregister: {Type: Wait, SecondsPath: $.waitSeconds, Next: Deregister task definitions}
  Deregister task definitions:
    Type: Task
    Resource: arn:${Partition}:states:::lambda:invoke
    Parameters:
      FunctionName: "${DeregisterTaskDefinitions}"
      Payload: {status.$: $, retries.$: $$.State.RetryCount}
    OutputPath: $.Payload
    Retry:
      - {ErrorEquals: [Pause, Lambda.TooManyRequestsException, Lambda.ServiceException, Lambda.AWSLambdaException,
          Lambda.CodeArtifactUserPendingException, Lambda.ResourceNotReadyException, Lambda.ResourceConflictException],
          IntervalSeconds: 2, BackoffRate: 1.3, MaxDelaySeconds: 300, MaxAttempts: 600, JitterStrategy: FULL}
      - {ErrorEquals: [Lambda.ClientExecutionTimeoutException, Lambda.SdkClientException],
          IntervalSeconds: 60, BackoffRate: 1, MaxAttempts: 60}
      - {ErrorEquals: [Lambda.Unknown, Sandbox.Timedout, Runtime.ExitError],
          IntervalSeconds: 2, MaxDelaySeconds: 30, MaxAttempts: 8}
    Catch: [{ErrorEquals: [States.ALL], ResultPath: $.error, Next: Finish run}]
    Next: Are revisions left

  Sleep:
    Type: Task
    Comment: A long wait, which a cancel, a rollback or the end of the run ahead cuts short.
    Resource: arn:${Partition}:states:::lambda:invoke.waitForTaskToken
    Parameters: {FunctionName: "${AwaitEvent}", Payload: {status.$: $, taskToken.$: $$.Task.Token, sleeps: true}}
    TimeoutSecondsPath: $.waitSeconds
    ResultPath: null
    Catch:
      - {ErrorEquals: [States.Timeout], ResultPath: null, Next: Acquire lock}
      - {ErrorEquals: [States.ALL], ResultPath: null, Next: Wait for the turn}
    Next: Acquire lock

  Finish run:
    Type: Task
    Comment: Stores the result, frees the stack and publishes Run Finished.
    Resource: arn:${Partition}:states:::lambda:invoke
    Parameters:
      FunctionName: "${FinishRun}"
      Payload: {status.$: $, retries.$: $$.State.RetryCount}
    OutputPath: $.Payload
    Retry:
      - {ErrorEquals: [Pause, Lambda.TooManyRequestsException, Lambda.ServiceException, Lambda.AWSLambdaException,
          Lambda.CodeArtifactUserPendingException, Lambda.ResourceNotReadyException, Lambda.ResourceConflictException],
          IntervalSeconds: 2, BackoffRate: 1.3, MaxDelaySeconds: 300, MaxAttempts: 600, JitterStrategy: FULL}
      - {ErrorEquals: [Lambda.ClientExecutionTimeoutException, Lambda.SdkClientException],
          IntervalSeconds: 60, BackoffRate: 1, MaxAttempts: 60}
      - {ErrorEquals: [Lambda.Unknown, Sandbox.Timedout, Runtime.ExitError],
          IntervalSeconds: 2, MaxDelaySeconds: 30, MaxAttempts: 8}
    Catch: [{ErrorEquals: [States.ALL], Next: Crashed}]
    Next: Is the outcome green
  Is the outcome green:
    Type: Choice
    Choices: [{Variable: $.isGreen, BooleanEquals: true, Next: Green}]
    Default: Red
  Green: {Type: Succeed, OutputPath: $.result}
  Red: {Type: Fail, ErrorPath: $.outcome, CausePath: $.explanation}
  Crashed:
    Type: Fail
    Error: FAILED
    Cause: Ebbtide could not begin or finish this run. The failed step above has the error. The run's result follows
      as a Run Finished event, and sending the request again is safe.
