"""What must hold of one-off tasks, jobs and schedules. Judged from ECS's tasks and the requests sent."""

from collections import Counter, defaultdict


def one_off_tasks(sandbox):
    return [task for task in sandbox.ecs.tasks() if task.get("startedBy", "").startswith("ebbtide/")]


def stack_of(task):
    """Return the stack that started a one-off task or a job."""
    return task["startedBy"].removesuffix("/job").rpartition("/")[2]


def _name_of(task):
    """A watched request's task runs its own name as a command, or has a family of that name."""
    overrides = task.get("overrides", {}).get("containerOverrides", [])
    return next((each["command"][0] for each in overrides if "command" in each), task["group"].partition(":")[2])


def _names(request, when):
    entries = request.get("tasks", [])
    return {each["name"] for each in entries if each.get("when", "manual" if "schedule" in each else "before") == when}


def _images(request):
    served = {each["taskDefinition"] for each in request.get("services", [])}
    definitions = (each for each in request.get("taskDefinitions", []) if each["family"] in served)
    return {each["containerDefinitions"][0]["image"] for each in definitions} | set(request.get("images", {}).values())


class TaskWatch:
    """A part of `Watch`, which calls it."""

    def __init__(self, sandbox, requests, require):
        self._sandbox, self._requests, self._require = sandbox, requests, require
        self._runs, self._known, self._starts = set(), set(), Counter()
        self._succeeded = set()
        # By stack: the teardown tasks that its last success has, and those started since it was last deployed.
        self._due, self._started_in_teardowns = defaultdict(set), defaultdict(list)
        self._last_green = {}

    def note_run(self, run):
        """Call this as a run writes anything."""
        if run.run_id in self._runs:
            return
        self._runs.add(run.run_id)
        if run.action in ("deploy", "rollback", "disown"):
            self._started_in_teardowns.pop(run.stack, None)
            self._due.pop(run.stack, None)
            self._last_green[run.run_id] = self._last_green.pop(run.stack, None)
        elif run.action == "teardown":
            self._last_green.pop(run.stack, None)
            if self._options(run).get("skipTasks"):
                self._due.pop(run.stack, None)

    def check_start(self, run):
        """Call this after each RunTask."""
        tasks = self.look()
        for task in (task for task in tasks if task["taskArn"] not in self._known):
            self._known.add(task["taskArn"])
            name = _name_of(task)
            detail = f"{name} in {run.request_id}"
            self._starts[run.run_id, name] += 1
            self._require(self._starts[run.run_id, name] == 1, "a task runs once", detail)
            self._require(not self._options(run).get("skipTasks"), "skipTasks runs no task", detail)
            at_work = [each for each in tasks if stack_of(each) == run.stack and each["desiredStatus"] != "STOPPED"]
            if run.action != "run" or run.task:
                is_alone = sum(_name_of(each) == name for each in at_work) <= 1
                self._require(is_alone, "a named task never runs twice at once", detail)
            if run.action != "run":
                is_alone = sum(not each["startedBy"].endswith("/job") for each in at_work) <= 1
                self._require(is_alone, "a migration runs alone", detail)
            if run.action == "teardown":
                self._check_teardown_task(run, task, detail)

    def check_green(self, result, request):
        stack, options = result.stack, request.get("options", {})
        if result.action == "run":
            arns = [each["taskArn"] for each in one_off_tasks(self._sandbox) if result.run_id in str(each["tags"])]
            self._require(self._succeeded.intersection(arns), "a green job has exited with 0", result.request_id)
        elif result.action in ("teardown", "disown"):
            left = self.schedules(stack)
            self._require(not left, f"a green {result.action} leaves nothing", f"{result.run_id}: {left}")
            missed = self._due.pop(stack, set()) - self._done_in_teardowns(stack)
            self._require(not missed, "a green teardown has run its tasks", f"{result.request_id}: {missed}")
        elif "services" in request:
            self._check_schedules(result, request)
            self._due[stack] = _names(request, "teardown")
            if not options.get("skipTasks"):
                self._check_migrations(result, request)
                self._last_green[stack] = request

    def schedules(self, stack=None):
        return {
            name: each for name, each in self._sandbox.schedules.all().items() if stack in (None, name.split(".")[0])
        }

    def _check_schedules(self, result, request):
        entries = (each for each in request.get("tasks", []) if "schedule" in each)
        asked = {f"{result.stack}.{each['name']}": each["schedule"] for each in entries}
        held = {name: each["ScheduleExpression"] for name, each in self.schedules(result.stack).items()}
        self._require(asked == held, "green means as requested", f"{result.request_id} asked {asked}, held {held}")

    def _check_migrations(self, result, request):
        """A watched task's `ifChanged` names the families of all the request's services."""
        others = (
            each for key, each in self._requests.items() if each["stack"] == result.stack and key != result.request_id
        )
        has_new_image = _images(request) - {image for each in others for image in _images(each)}
        last = self._last_green.get(result.run_id) or {}
        for entry in (each for each in request.get("tasks", []) if each["name"] in _names(request, "before")):
            has_run, detail = self._starts[result.run_id, entry["name"]], f"{entry['name']} in {result.request_id}"
            self._require(has_run or not has_new_image, "a new image is migrated", detail)
            is_same = all(last.get(key) == request[key] for key in ("taskDefinitions", "tasks"))
            may_differ = any(each.get("options", {}).keys() & {"force", "pinImages"} for each in (last, request))
            is_needless = "ifChanged" in entry and is_same and not may_differ
            self._require(not (has_run and is_needless), "ifChanged spares a task", detail)

    def _check_teardown_task(self, run, task, detail):
        is_repeated = _name_of(task) in self._done_in_teardowns(run.stack)
        self._require(not is_repeated, "a teardown task that succeeded is not repeated", detail)
        self._started_in_teardowns[run.stack].append(task)
        own = {"key": "ebbtide:stack", "value": run.stack}
        serving = [each for each in self._sandbox.ecs.services() if own in each["tags"] and each["runningCount"]]
        self._require(not serving, "teardown tasks follow the services", detail)

    def _done_in_teardowns(self, stack):
        return {_name_of(each) for each in self._started_in_teardowns[stack] if each["taskArn"] in self._succeeded}

    def look(self):
        """ECS forgets a task after an hour, so each success is noted."""
        tasks = one_off_tasks(self._sandbox)
        ended = (each for each in tasks if each.get("stopCode") == "EssentialContainerExited")
        self._succeeded |= {each["taskArn"] for each in ended if each["containers"][0].get("exitCode") == 0}
        return tasks

    def _options(self, run):
        return self._requests.get(run.request_id, {}).get("options", {})
