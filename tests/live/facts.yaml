# What Ebbtide or the sandbox takes to be true of AWS, without AWS having documented it.
# By probe: KEY: [question, assumed]. A row is confirmed when what the probe saw matches `assumed`, where * is any text.

ecs_rollback:
  update-to-inactive: ["How is UpdateService to a deregistered revision refused?", "ClientException: *inactive*"]
  rollback-to-inactive: ["How does ECS's own rollback to a deregistered revision end?", ROLLBACK_SUCCESSFUL]
  rollback-event: ["Which event ends a rollback, under the old deployment's id?", COMPLETED]
  rollback-settings: ["What is maximumPercent after ECS rolls back an update that set it from 200 to 300?", "300"]
failed_first:
  missing-image: ["How does a task stop whose tag is not in its registry?", "TaskFailedToStart: CannotPullContainerError*not found*"]
  failed-first: ["What do rolloutState and the record say of a failed first deployment with rollback on?", "FAILED, ROLLBACK_FAILED"]
  unchanged-update: ["What does an UpdateService without changes do to a failed deployment?", nothing]
crash_loop:
  breaker-counts-exits: ["What becomes of a deployment with the breaker on, whose tasks exit seconds after they start?", FAILED]
interruptions:
  stopped-event: ["Which event follows StopServiceDeployment?", FAILED]
  superseded-event: ["Which event ends a deployment that a newer one replaces?", nothing]
baking:
  state-while-baking: ["What is rolloutState while a blue/green deployment bakes?", IN_PROGRESS]
draining:
  draining-holds-cluster: ["What does DeleteCluster answer while a service is DRAINING?", "ClusterContainsServicesException*"]
breaker_rounding:
  breaker-rounding: ["What is the breaker's threshold for UNBOUNDED_PERCENT 50 of three tasks?", "2"]
image_digest:
  digest-of-index: ["Which digest does a task report for a tag with several architectures?", "the index's"]
service_tokens:
  create-without-token: ["What does the same CreateService give again, without a token?", "InvalidParameterException: *not idempotent*"]
  token-with-changes: ["What does CreateService give for the same token with other parameters?", "InvalidParameterException: *not idempotent*"]
  token-later: ["What does the same CreateService and token give after five minutes?", the first service]
  token-after-deletion: ["What does the same CreateService and token give once the service is deleted?", "a new service, ACTIVE"]
deleted:
  deleted-service: ["How does a service read two minutes after its drain?", INACTIVE]
  deleted-service-tags: ["How many tags does a deleted service show?", "0"]
  tagging-deleted-service: ["What does TagResource answer for a deleted service?", "InvalidParameterException: *inactive*"]
  deleted-cluster: ["How does a cluster read two minutes after its deletion?", INACTIVE]
  deleted-cluster-tags: ["How many tags does a deleted cluster show?", "0"]
  cluster-deleted-twice: ["What does a second DeleteCluster answer?", accepted]
cluster_names:
  cluster-created-twice: ["What does CreateCluster answer for an existing name with other arguments?", accepted]
  cluster-name-reused: ["What does CreateCluster answer for a name just deleted, with other arguments?", accepted]
providers:
  group-used-twice: ["What does a second capacity provider on one Auto Scaling group get?", "ClientException: *already being used*"]
  mixed-strategy: ["What does a strategy get that mixes Fargate with a group's provider?", "InvalidParameterException: *mix*"]
  attached-provider-deleted: ["What does deleting an attached capacity provider give?", "accepted, then DELETE_FAILED"]
service_rules:
  default-strategy: ["Which strategy and bake time does ECS fill in?", "ROLLING, 0"]
  no-network: ["What does an awsvpc service without a network get?", "InvalidParameterException: Network Configuration must be provided*"]
  no-count: ["What does a replica service without desiredCount get?", "InvalidParameterException: DesiredCount is missing*"]
  long-token: ["What does a clientToken of 37 characters get?", "InvalidParameterException: *longer than 36*"]
  unknown-revision: ["What does a service of an unknown revision get?", "ClientException: TaskDefinition not found*"]
  omitted-rebalancing: ["What becomes of zone rebalancing if it is omitted at maximumPercent 100?", DISABLED]
  batch-limit: ["What does DescribeServices answer for 11 names?", "InvalidParameterException: *10*"]
  unknown-service-deleted: ["What does deleting an unknown service get?", "ServiceNotFoundException*"]
  daemon-count: ["What is a DAEMON service's desiredCount in an empty cluster?", "0"]
revisions:
  omitted-network-mode: ["How does an omitted networkMode read back?", absent]
  host-port: ["Which hostPort does ECS fill in for containerPort 80 in host mode?", "80"]
  tmpfs-on-fargate: ["Can a Fargate definition have tmpfs?", accepted]
  long-health-timeout: ["Can a health check's timeout be 90 s?", accepted]
  unknown-deregistered: ["What does deregistering an unknown revision get?", "ClientException: *does not exist*"]
  deregistered-twice: ["What does a second DeregisterTaskDefinition answer?", accepted]
  revision-deleted-twice: ["What does a second DeleteTaskDefinitions answer?", accepted]
scaling_policies:
  target-lag: ["When can a new scalable target be described?", at once]
  target-role: ["Which role does a scalable target show?", AWSServiceRoleForApplicationAutoScaling_ECSService]
  policy-defaults: ["What does a tracking policy read back with that it was not given?", nothing]
  policy-replaced: ["What becomes of a policy's setting that a later put omits?", dropped]
scaling_actions:
  action-replaced: ["What becomes of a scheduled action's minimum when a later put gives only the maximum?", dropped]
  past-action: ["What does an action with a past at() do within three minutes?", nothing]
  rate-action: ["What does a new action with rate(1 day) do within three minutes?", nothing]
scaling_rights:
  scoped-update-service: ["Does Application Auto Scaling take a caller whose ecs:UpdateService covers only some clusters?", accepted]
senders:
  sender-role: ["What is SQS's SenderId for a role?", "AROA with a session*"]
  sender-rule: ["What is SQS's SenderId for an EventBridge rule?", "AIDA without a session*"]
  sender-schedule: ["What is SQS's SenderId for a schedule?", "AROA with a session*"]
  rate-after-update: ["What does an updated rate() schedule without StartDate do within three minutes?", it fires]
log_rules:
  unknown-alarm: ["How many alarms does DescribeAlarms give for an unknown name?", "0"]
  unknown-stream: ["May FilterLogEvents name a stream that does not exist?", accepted]
  protected-group: ["What does deleting a protected log group get?", "ValidationException*"]
  delivery-retention: ["What does changing the retention of a DELIVERY group get?", "InvalidParameterException*"]
target_groups:
  group-deleted-twice: ["What does deleting a deleted target group answer?", accepted]
  unknown-container: ["What does a service get that balances an unknown container?", "InvalidParameterException: *does not exist in the task definition*"]
  detached-alternate: ["What does CreateService answer if a blue/green service's rule lacks its alternate group?", "InvalidParameterException: *testListenerRule is required*"]
  foreign-label: ["What does a ResourceLabel get whose target group is not the service's?", "ValidationException*"]
execution_names:
  input-as-text: ["What does StartExecution give for a running name, with the same input spaced differently?", "ExecutionAlreadyExists*"]
lambda_steps:
  exception-name: ["Does a Python exception match its own class, Child, or its base?", 'caught as "Child"']
  data-limit-caught: ["Can States.DataLimitExceeded be caught by name?", 'caught as "States.DataLimitExceeded"']
  function-after-abort: ["What does a running function do when its execution is aborted?", it goes on]
custom_calls:
  response-url-date: ["When is a custom resource's response URL signed, by its X-Amz-Date?", "as it is sent*"]
  nested-rollback: ["What is a nested stack's status while its parent rolls back?", DELETE_IN_PROGRESS in ROLLBACK_IN_PROGRESS]
  delete-after-failure: ["In which status does a stack send Delete after a failed Create?", ROLLBACK_IN_PROGRESS]

# KEY: [question, assumed, why the suite cannot say]
no probe:
  purge-time: ["How long can a deleted service or cluster be described?", an hour, It takes longer than a run]
  stale-reads: ["How far can ECS's reads lag?", five minutes at most, No run can show an upper bound]
  event-order: ["Do ECS's events arrive in order?", not always, No run can show that they always do]
  platform-faults: ["How does ECS word a lack of Fargate capacity, a Spot interruption or a quota?", as in docs/diagnoses.md, They cannot be brought about]
  lambda-faults: ["How does Step Functions name Lambda's own faults?", as in the machines' Retry lists, They cannot be brought about]
  timings: ["How long do back-off, rollbacks and cold starts take?", as in docs/ecs-model.md, One run is no measure of them]
  scaling-rate: ["How fast may Application Auto Scaling be called?", one write at a time, Finding out would throttle the account's other users]
  instances: ["How do managed scaling, RESOURCE:PORTS and a deleted provider's instances behave?", as in docs/ecs-model.md, The suite starts no EC2 instance]
  cleared-features: ["Do an empty list or enabled false remove Service Connect, volumes and VPC Lattice?", they do, The suite makes none of them]
  hook-events: ["Which events and reasons follow a failed hook or ECS's own alarm?", FAILED, The suite has no hook and gives ECS no alarm]
  traffic: ["When do ECS's changes of weight reach traffic, and in which order on a rollback?", as in docs/routes-model.md, The load balancer is internal and gets no requests]
  failing-targets: ["Does a failed task skip the deregistration delay, and can old tasks leave a deleted group?", both hold, It could leave a service that never drains]
  lagging-target: ["Can a scalable target that does not show yet be tagged or deregistered?", it can, The lag cannot be brought about]
  crossed-action: ["What does a scheduled action do that would put the minimum above the maximum?", it is skipped, The suite's actions move only the maximum]
  pass-role: ["Which ECS calls check iam:PassRole?", every call that names a role, The parts show only that Ebbtide's grants are enough]
  other-accounts: ["What does another account's registry need for DescribeImages?", a repository policy, It takes a second account]
  dependencies: ["Do CloudFormation and Terraform wait only for declared dependencies?", only for those, One order of deletion proves nothing]
