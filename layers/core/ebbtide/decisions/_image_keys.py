"""Which container each key of an `images` request names."""

from collections.abc import Collection
from difflib import get_close_matches

from ebbtide.decisions._tasks import launch_of
from ebbtide.decisions.live import family_of
from ebbtide.model._codes import Code
from ebbtide.model.errors import Rejected
from ebbtide.model.request import Request
from ebbtide.model.result import Problem


def by_family(images: dict[str, str], stack: Request, rewound: Collection[str] = ()) -> dict[str, str]:
    """Return the images under FAMILY/CONTAINER. The services in `rewound` may be held at a revision of their family."""
    owners = references(stack)
    owners |= {name: family_of(each) for name, each in owners.items() if _service_behind(name, stack) in rewound}
    owners |= {name.removeprefix("service/"): each for name, each in owners.items() if name.startswith("service/")}
    owners |= {each["family"]: each["family"] for each in stack.task_definitions}
    known = [f"{td['family']}/{each['name']}" for td in stack.task_definitions for each in td["containerDefinitions"]]
    found: dict[str, str] = {}
    problems = []
    for key, image in images.items():
        owner, _, container = key.rpartition("/")
        place = f"{owners.get(owner)}/{container}"
        if owner not in owners or place not in known:
            problems.append(_unknown(key, owners.get(owner), known))
        elif found.setdefault(place, image) != image:
            evidence = f"It is the container {place}, to which another key gives {found[place]}."
            remedy = "Services and tasks that share a family share its images. Give them one, or a family each."
            problems.append(_problem(Code.CONFLICTING_IMAGES, key, evidence, remedy))
    if problems:
        raise Rejected(*problems)
    return found


def references(stack: Request) -> dict[str, str]:
    """Return the task definition that each `service/NAME` and `task/NAME` names."""
    entries = {f"service/{each['serviceName']}": each for each in stack.services}
    entries |= {f"task/{each['name']}": launch_of(each, stack.services) for each in stack.tasks}
    return {name: each["taskDefinition"] for name, each in entries.items() if "taskDefinition" in each}


def _service_behind(resource: str, stack: Request) -> str | None:
    kind, _, name = resource.partition("/")
    borrowers = (each for each in stack.tasks if each["name"] == name and "taskDefinition" not in each)
    return name if kind == "service" else next((each.get("like") for each in borrowers), None)


def _unknown(key: str, reference: str | None, known: list[str]) -> Problem:
    evidence = f"The stack's current request defines no container {key}."
    nearest = ", ".join(get_close_matches(key, known, n=5, cutoff=0)) or "none"
    remedy = f"Name one as FAMILY/CONTAINER or SERVICE/CONTAINER. The nearest are: {nearest}."
    if key.count("/") > 1:
        remedy = f"Add it with a whole request, or promote with `--without {key.partition('/')[2]}`."
    if reference and not any(each.startswith(f"{reference}/") for each in known):
        evidence += f" The task definition {reference} comes from outside it."
    return _problem(Code.UNKNOWN_CONTAINER, key, evidence, remedy)


def _problem(code: Code, key: str, evidence: str, remedy: str) -> Problem:
    return Problem(code=code, resource=f"images.{key}", evidence=evidence, remedy=remedy)
