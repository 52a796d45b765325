Comment: Does everything to an ECS stack but tear it down. The input is the request.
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
        machine: deploy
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
    Default: Is it a control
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

  Is it a control:
    Type: Choice
    Choices:
      - And: [{Variable: $.pending, StringEquals: control}, {Variable: $.waitSeconds, NumericGreaterThan: 0}]
        Next: Wait to control
      - {Variable: $.pending, StringEquals: control, Next: Control stack}
    Default: Is it a job
  Wait to control: {Type: Wait, SecondsPath: $.waitSeconds, Next: Control stack}
  Control stack:
    Type: Task
    Comment: Cancel, freeze or unfreeze. These take no lock.
    Resource: arn:${Partition}:states:::lambda:invoke
    Parameters:
      FunctionName: "${ControlStack}"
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
    Next: Is it a control

  Is it a job:
    Type: Choice
    Choices:
      - And: [{Variable: $.pending, StringEquals: job}, {Variable: $.waitSeconds, NumericGreaterThan: 0}]
        Next: Sleep
      - {Variable: $.pending, StringEquals: job, Next: Run job}
    Default: Is it a scale
  Run job:
    Type: Task
    Comment: One task, without the lock. The event for its end cuts the sleep short.
    Resource: arn:${Partition}:states:::lambda:invoke
    Parameters:
      FunctionName: "${RunJob}"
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
    Next: Is it a job

  Is it a scale:
    Type: Choice
    Choices:
      - And: [{Variable: $.pending, StringEquals: scale}, {Variable: $.waitSeconds, NumericGreaterThan: 0}]
        Next: Wait for the tasks
      - {Variable: $.pending, StringEquals: scale, Next: Scale services}
    Default: Is the lock needed
  Wait for the tasks: {Type: Wait, SecondsPath: $.waitSeconds, Next: Scale services}
  Scale services:
    Type: Task
    Comment: Sets counts without the lock, and sees that the tasks come.
    Resource: arn:${Partition}:states:::lambda:invoke
    Parameters:
      FunctionName: "${ScaleServices}"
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
    Next: Is it a scale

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
      - And: [{Variable: $.pending, StringEquals: plan}, {Variable: $.waitSeconds, NumericGreaterThan: 8}]
        Next: Sleep
      - And: [{Variable: $.pending, StringEquals: plan}, {Variable: $.waitSeconds, NumericGreaterThan: 0}]
        Next: Wait to plan
      - {Variable: $.pending, StringEquals: plan, Next: Plan changes}
      # A rollback is planned once before its turn, so that one which is refused has cancelled nothing.
      - {Variable: $.pending, StringEquals: lock, Next: Is the lock needed}
    Default: Do services need resources
  Wait to plan: {Type: Wait, SecondsPath: $.waitSeconds, Next: Plan changes}
  Plan changes:
    Type: Task
    Comment: Compares the request with ECS. Nothing has been touched until this ends.
    Resource: arn:${Partition}:states:::lambda:invoke
    Parameters:
      FunctionName: "${PlanChanges}"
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

  Do services need resources:
    Type: Choice
    Choices:
      - And: [{Variable: $.pending, StringEquals: beforeServices}, {Variable: $.waitSeconds, NumericGreaterThan: 8}]
        Next: Sleep
      - And: [{Variable: $.pending, StringEquals: beforeServices}, {Variable: $.waitSeconds, NumericGreaterThan: 0}]
        Next: Wait to prepare
      - {Variable: $.pending, StringEquals: beforeServices, Next: Put resources first}
    Default: Does the cluster change
  Wait to prepare: {Type: Wait, SecondsPath: $.waitSeconds, Next: Put resources first}
  Put resources first:
    Type: Task
    Comment: Log groups, capacity providers and routes. After a failure, routes and scaling go back before the services.
    Resource: arn:${Partition}:states:::lambda:invoke
    Parameters:
      FunctionName: "${PutResources}"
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
    Catch: [{ErrorEquals: [States.ALL], ResultPath: $.error, Next: Roll back}]
    Next: Do services need resources

  Does the cluster change:
    Type: Choice
    Choices:
      - And: [{Variable: $.pending, StringEquals: cluster}, {Variable: $.waitSeconds, NumericGreaterThan: 8}]
        Next: Sleep
      - And: [{Variable: $.pending, StringEquals: cluster}, {Variable: $.waitSeconds, NumericGreaterThan: 0}]
        Next: Wait for the cluster
      - {Variable: $.pending, StringEquals: cluster, Next: Ensure cluster}
    Default: Are revisions needed
  Wait for the cluster: {Type: Wait, SecondsPath: $.waitSeconds, Next: Ensure cluster}
  Ensure cluster:
    Type: Task
    Resource: arn:${Partition}:states:::lambda:invoke
    Parameters:
      FunctionName: "${EnsureCluster}"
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
    Catch: [{ErrorEquals: [States.ALL], ResultPath: $.error, Next: Roll back}]
    Next: Does the cluster change

  Are revisions needed:
    Type: Choice
    Choices:
      - And: [{Variable: $.pending, StringEquals: taskDefinitions}, {Variable: $.waitSeconds, NumericGreaterThan: 8}]
        Next: Sleep
      - And: [{Variable: $.pending, StringEquals: taskDefinitions}, {Variable: $.waitSeconds, NumericGreaterThan: 0}]
        Next: Wait to register
      - {Variable: $.pending, StringEquals: taskDefinitions, Next: Register task definitions}
    Default: Are there one-off tasks
  Wait to register: {Type: Wait, SecondsPath: $.waitSeconds, Next: Register task definitions}
  Register task definitions:
    Type: Task
    Resource: arn:${Partition}:states:::lambda:invoke
    Parameters:
      FunctionName: "${RegisterTaskDefinitions}"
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
    Catch: [{ErrorEquals: [States.ALL], ResultPath: $.error, Next: Roll back}]
    Next: Are revisions needed

  Are there one-off tasks:
    Type: Choice
    Choices:
      - And: [{Variable: $.pending, StringEquals: tasks}, {Variable: $.holdSeconds, NumericGreaterThan: 8}]
        Next: Sleep
      - And: [{Variable: $.pending, StringEquals: tasks}, {Variable: $.holdSeconds, NumericGreaterThan: 0}]
        Next: Space out task checks
      - And: [{Variable: $.pending, StringEquals: tasks}, {Variable: $.waitSeconds, NumericGreaterThan: 0}]
        Next: Await a task event
      - {Variable: $.pending, StringEquals: tasks, Next: Run tasks}
    Default: Are services to roll
  Space out task checks: {Type: Wait, SecondsPath: $.holdSeconds, Next: Await a task event}
  Await a task event:
    Type: Task
    Comment: An ECS event ends this wait early. Without one it times out, so a lost event costs only time.
    Resource: arn:${Partition}:states:::lambda:invoke.waitForTaskToken
    Parameters: {FunctionName: "${AwaitEvent}", Payload: {status.$: $, taskToken.$: $$.Task.Token}}
    TimeoutSecondsPath: $.waitSeconds
    ResultPath: null
    Catch:
      - {ErrorEquals: [States.Timeout], ResultPath: null, Next: Run tasks}
      - {ErrorEquals: [States.ALL], ResultPath: null, Next: Wait without task events}
    Next: Run tasks
  Wait without task events: {Type: Wait, SecondsPath: $.waitSeconds, Next: Run tasks}
  Run tasks:
    Type: Task
    Comment: In order, before any service changes. Only an explicit exit code 0 goes on.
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
    Catch: [{ErrorEquals: [States.ALL], ResultPath: $.error, Next: Roll back}]
    Next: Are there one-off tasks

  Are services to roll:
    Type: Choice
    Choices:
      - And: [{Variable: $.pending, StringEquals: services}, {Variable: $.waitSeconds, NumericGreaterThan: 8}]
        Next: Sleep
      - And: [{Variable: $.pending, StringEquals: services}, {Variable: $.waitSeconds, NumericGreaterThan: 0}]
        Next: Wait to apply
      - {Variable: $.pending, StringEquals: services, Next: Apply services}
      - And: [{Variable: $.pending, StringEquals: rollout}, {Variable: $.holdSeconds, NumericGreaterThan: 8}]
        Next: Sleep
      - And: [{Variable: $.pending, StringEquals: rollout}, {Variable: $.holdSeconds, NumericGreaterThan: 0}]
        Next: Let events gather
      - {Variable: $.pending, StringEquals: rollout, Next: Await an event}
      - {Variable: $.pending, StringEquals: finish, Next: Finish run}
    Default: Are resources to attach
  Wait to apply: {Type: Wait, SecondsPath: $.waitSeconds, Next: Apply services}
  Apply services:
    Type: Task
    Comment: Each service whose dependencies are serving. After a failure, the way back.
    Resource: arn:${Partition}:states:::lambda:invoke
    Parameters:
      FunctionName: "${ApplyServices}"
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
    Catch: [{ErrorEquals: [States.ALL], ResultPath: $.error, Next: Roll back}]
    Next: Are services to roll
  Let events gather: {Type: Wait, SecondsPath: $.holdSeconds, Next: Await an event}
  Await an event:
    Type: Task
    Comment: An ECS event ends this wait early. Without one it times out, so a lost event costs only time.
    Resource: arn:${Partition}:states:::lambda:invoke.waitForTaskToken
    Parameters: {FunctionName: "${AwaitEvent}", Payload: {status.$: $, taskToken.$: $$.Task.Token}}
    TimeoutSecondsPath: $.waitSeconds
    ResultPath: null
    Catch:
      - {ErrorEquals: [States.Timeout], ResultPath: null, Next: Check rollout}
      - {ErrorEquals: [States.ALL], ResultPath: null, Next: Wait without events}
    Next: Check rollout
  Wait without events: {Type: Wait, SecondsPath: $.waitSeconds, Next: Check rollout}
  Check rollout:
    Type: Task
    Comment: Judges each service by its deployment id, and diagnoses stopped tasks.
    Resource: arn:${Partition}:states:::lambda:invoke
    Parameters:
      FunctionName: "${CheckRollout}"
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
    Catch: [{ErrorEquals: [States.ALL], ResultPath: $.error, Next: Roll back}]
    Next: Are services to roll

  Are resources to attach:
    Type: Choice
    Choices:
      - And: [{Variable: $.pending, StringEquals: afterServices}, {Variable: $.waitSeconds, NumericGreaterThan: 8}]
        Next: Sleep
      - And: [{Variable: $.pending, StringEquals: afterServices}, {Variable: $.waitSeconds, NumericGreaterThan: 0}]
        Next: Wait to attach
      - {Variable: $.pending, StringEquals: afterServices, Next: Attach resources}
    Default: Are there tasks to test it
  Wait to attach: {Type: Wait, SecondsPath: $.waitSeconds, Next: Attach resources}
  Attach resources:
    Type: Task
    Comment: Scaling. A raised minimum sends the run back to watch its tasks. After a failure, the rest of the way back.
    Resource: arn:${Partition}:states:::lambda:invoke
    Parameters:
      FunctionName: "${PutResources}"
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
    Catch: [{ErrorEquals: [States.ALL], ResultPath: $.error, Next: Roll back}]
    Next: Are services to roll

  Are there tasks to test it:
    Type: Choice
    Choices:
      - And: [{Variable: $.pending, StringEquals: afterTasks}, {Variable: $.holdSeconds, NumericGreaterThan: 8}]
        Next: Sleep
      - And: [{Variable: $.pending, StringEquals: afterTasks}, {Variable: $.holdSeconds, NumericGreaterThan: 0}]
        Next: Space out test checks
      - And: [{Variable: $.pending, StringEquals: afterTasks}, {Variable: $.waitSeconds, NumericGreaterThan: 0}]
        Next: Await a test event
      - {Variable: $.pending, StringEquals: afterTasks, Next: Run after tasks}
    Default: Is it to bake
  Space out test checks: {Type: Wait, SecondsPath: $.holdSeconds, Next: Await a test event}
  Await a test event:
    Type: Task
    Comment: An ECS event ends this wait early. Without one it times out, so a lost event costs only time.
    Resource: arn:${Partition}:states:::lambda:invoke.waitForTaskToken
    Parameters: {FunctionName: "${AwaitEvent}", Payload: {status.$: $, taskToken.$: $$.Task.Token}}
    TimeoutSecondsPath: $.waitSeconds
    ResultPath: null
    Catch:
      - {ErrorEquals: [States.Timeout], ResultPath: null, Next: Run after tasks}
      - {ErrorEquals: [States.ALL], ResultPath: null, Next: Wait without test events}
    Next: Run after tasks
  Wait without test events: {Type: Wait, SecondsPath: $.waitSeconds, Next: Run after tasks}
  Run after tasks:
    Type: Task
    Comment: Once the services serve. A failure rolls the release back.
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
    Catch: [{ErrorEquals: [States.ALL], ResultPath: $.error, Next: Roll back}]
    Next: Are there tasks to test it

  Is it to bake:
    Type: Choice
    Choices:
      - And: [{Variable: $.pending, StringEquals: bake}, {Variable: $.holdSeconds, NumericGreaterThan: 8}]
        Next: Sleep
      - And: [{Variable: $.pending, StringEquals: bake}, {Variable: $.holdSeconds, NumericGreaterThan: 0}]
        Next: Space out bake checks
      - And: [{Variable: $.pending, StringEquals: bake}, {Variable: $.waitSeconds, NumericGreaterThan: 0}]
        Next: Await trouble
      - {Variable: $.pending, StringEquals: bake, Next: Watch the bake}
      # The routes are read again as the bake ends.
      - {Variable: $.pending, StringEquals: afterServices, Next: Attach resources}
    Default: Has it failed
  Space out bake checks: {Type: Wait, SecondsPath: $.holdSeconds, Next: Await trouble}
  Await trouble:
    Type: Task
    Comment: An event of ECS or of an alarm ends this wait early. Without one it times out, so a lost event costs only time.
    Resource: arn:${Partition}:states:::lambda:invoke.waitForTaskToken
    Parameters: {FunctionName: "${AwaitEvent}", Payload: {status.$: $, taskToken.$: $$.Task.Token}}
    TimeoutSecondsPath: $.waitSeconds
    ResultPath: null
    Catch:
      - {ErrorEquals: [States.Timeout], ResultPath: null, Next: Watch the bake}
      - {ErrorEquals: [States.ALL], ResultPath: null, Next: Wait without trouble events}
    Next: Watch the bake
  Wait without trouble events: {Type: Wait, SecondsPath: $.waitSeconds, Next: Watch the bake}
  Watch the bake:
    Type: Task
    Comment: A crash loop, lost health or an alarm rolls the release back.
    Resource: arn:${Partition}:states:::lambda:invoke
    Parameters:
      FunctionName: "${WatchBake}"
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
    Catch: [{ErrorEquals: [States.ALL], ResultPath: $.error, Next: Roll back}]
    Next: Is it to bake

  Has it failed:
    Type: Choice
    Choices:
      - And: [{Variable: $.pending, StringEquals: rollBack}, {Variable: $.waitSeconds, NumericGreaterThan: 8}]
        Next: Sleep
      - And: [{Variable: $.pending, StringEquals: rollBack}, {Variable: $.waitSeconds, NumericGreaterThan: 0}]
        Next: Wait to roll back
      - {Variable: $.pending, StringEquals: rollBack, Next: Roll back}
    Default: Are services to prune
  Wait to roll back: {Type: Wait, SecondsPath: $.waitSeconds, Next: Roll back}
  Roll back:
    Type: Task
    Comment: Plans the way back. The stages above then take it, and check it like any rollout.
    Resource: arn:${Partition}:states:::lambda:invoke
    Parameters:
      FunctionName: "${RollBack}"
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
    Next: Do services need resources

  Are services to prune:
    Type: Choice
    Choices:
      - And: [{Variable: $.pending, StringEquals: deleteServices}, {Variable: $.waitSeconds, NumericGreaterThan: 8}]
        Next: Sleep
      - And: [{Variable: $.pending, StringEquals: deleteServices}, {Variable: $.waitSeconds, NumericGreaterThan: 0}]
        Next: Wait while pruned services drain
      - {Variable: $.pending, StringEquals: deleteServices, Next: Delete services}
    Default: Is the cluster to settle
  Wait while pruned services drain: {Type: Wait, SecondsPath: $.waitSeconds, Next: Delete services}
  Delete services:
    Type: Task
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
    Next: Are services to prune

  Is the cluster to settle:
    Type: Choice
    Choices:
      - And: [{Variable: $.pending, StringEquals: settleCluster}, {Variable: $.waitSeconds, NumericGreaterThan: 8}]
        Next: Sleep
      - And: [{Variable: $.pending, StringEquals: settleCluster}, {Variable: $.waitSeconds, NumericGreaterThan: 0}]
        Next: Wait to settle
      - {Variable: $.pending, StringEquals: settleCluster, Next: Settle cluster}
    Default: Are resources to prune
  Wait to settle: {Type: Wait, SecondsPath: $.waitSeconds, Next: Settle cluster}
  Settle cluster:
    Type: Task
    Comment: Detaches capacity providers that no service needs now, or restores settings.
    Resource: arn:${Partition}:states:::lambda:invoke
    Parameters:
      FunctionName: "${EnsureCluster}"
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
    Next: Is the cluster to settle

  Are resources to prune:
    Type: Choice
    Choices:
      - And: [{Variable: $.pending, StringEquals: removeResources}, {Variable: $.waitSeconds, NumericGreaterThan: 8}]
        Next: Sleep
      - And: [{Variable: $.pending, StringEquals: removeResources}, {Variable: $.waitSeconds, NumericGreaterThan: 0}]
        Next: Wait to remove
      - {Variable: $.pending, StringEquals: removeResources, Next: Remove resources}
    Default: Are revisions surplus
  Wait to remove: {Type: Wait, SecondsPath: $.waitSeconds, Next: Remove resources}
  Remove resources:
    Type: Task
    Comment: What the request no longer lists. After a failure, the routes and providers that the run created.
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
    Next: Are resources to prune

  Are revisions surplus:
    Type: Choice
    Choices:
      - And: [{Variable: $.pending, StringEquals: revisions}, {Variable: $.waitSeconds, NumericGreaterThan: 8}]
        Next: Sleep
      - And: [{Variable: $.pending, StringEquals: revisions}, {Variable: $.waitSeconds, NumericGreaterThan: 0}]
        Next: Wait to deregister
      - {Variable: $.pending, StringEquals: revisions, Next: Deregister task definitions}
    Default: Is it a disown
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
    Next: Are revisions surplus

  Is it a disown:
    Type: Choice
    Choices:
      - And: [{Variable: $.pending, StringEquals: disown}, {Variable: $.waitSeconds, NumericGreaterThan: 0}]
        Next: Wait to disown
      - {Variable: $.pending, StringEquals: disown, Next: Disown stack}
    Default: Finish run
  Wait to disown: {Type: Wait, SecondsPath: $.waitSeconds, Next: Disown stack}
  Disown stack:
    Type: Task
    Resource: arn:${Partition}:states:::lambda:invoke
    Parameters:
      FunctionName: "${DisownStack}"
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
    Next: Is it a disown

  Sleep:
    Type: Task
    Comment: A long wait, which a cancel, a rollback or the end of the run ahead cuts short.
    Resource: arn:${Partition}:states:::lambda:invoke.waitForTaskToken
    Parameters: {FunctionName: "${AwaitEvent}", Payload: {status.$: $, taskToken.$: $$.Task.Token, sleeps: true}}
    TimeoutSecondsPath: $.waitSeconds
    ResultPath: null
    Catch:
      - {ErrorEquals: [States.Timeout], ResultPath: null, Next: Which step is next}
      - {ErrorEquals: [States.ALL], ResultPath: null, Next: Sleep unwoken}
    Next: Which step is next
  Sleep unwoken: {Type: Wait, SecondsPath: $.waitSeconds, Next: Which step is next}
  Which step is next:
    Type: Choice
    Choices:
      - {Variable: $.pending, StringEquals: rollout, Next: Check rollout}
      - {Variable: $.pending, StringEquals: job, Next: Run job}
      - {Variable: $.pending, StringEquals: plan, Next: Plan changes}
      - {Variable: $.pending, StringEquals: cluster, Next: Ensure cluster}
      - {Variable: $.pending, StringEquals: taskDefinitions, Next: Register task definitions}
      - {Variable: $.pending, StringEquals: tasks, Next: Run tasks}
      - {Variable: $.pending, StringEquals: services, Next: Apply services}
      - {Variable: $.pending, StringEquals: afterTasks, Next: Run after tasks}
      - {Variable: $.pending, StringEquals: bake, Next: Watch the bake}
      - {Variable: $.pending, StringEquals: rollBack, Next: Roll back}
      - {Variable: $.pending, StringEquals: deleteServices, Next: Delete services}
      - {Variable: $.pending, StringEquals: settleCluster, Next: Settle cluster}
      - {Variable: $.pending, StringEquals: beforeServices, Next: Put resources first}
      - {Variable: $.pending, StringEquals: afterServices, Next: Attach resources}
      - {Variable: $.pending, StringEquals: removeResources, Next: Remove resources}
      - {Variable: $.pending, StringEquals: revisions, Next: Deregister task definitions}
    Default: Acquire lock

  Finish run:
    Type: Task
    Comment: Takes a last look if time has passed. Stores the result, frees the stack and publishes Run Finished.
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
    Choices:
      # The last look has found trouble, so the run is not over.
      - {Variable: $.pending, IsPresent: true, Next: Are services to roll}
      - {Variable: $.isGreen, BooleanEquals: true, Next: Green}
    Default: Red
  Green: {Type: Succeed, OutputPath: $.result}
  Red: {Type: Fail, ErrorPath: $.outcome, CausePath: $.explanation}
  Crashed:
    Type: Fail
    Error: FAILED
    Cause: Ebbtide could not begin or finish this run. The failed step above has the error. The run's result follows
      as a Run Finished event, and sending the request again is safe.
