"""Two stacks with the same services and tasks, whose families have other names."""

import json

from click.testing import CliRunner

from ebbtide_cli.main import main
from tests.stacks import ACCOUNT, definition, like, service, stack, task

ECR = f"{ACCOUNT}.dkr.ecr.us-east-1.amazonaws.com"
ABROAD = "210987654321.dkr.ecr.eu-west-1.amazonaws.com"


def shop(name, web, migrate=None, **options):
    images = {"web": web, "migrate": migrate or web}
    return stack(
        name,
        taskDefinitions=[definition(f"{name}-{each}", container={"image": image}) for each, image in images.items()],
        services=[service("web", taskDefinition=f"{name}-web", desiredCount=1)],
        tasks=[task("migrate", taskDefinition=f"{name}-migrate"), like("report", when="manual")],
        options=options,
    )


def images(by_key, name="shop", **options):
    return {"stack": name, "images": by_key, "options": options}


def promote(*flags, exits=0):
    ran = CliRunner().invoke(main, ["promote", "staging", "shop", "--json", *flags], catch_exceptions=False)
    assert ran.exit_code == exits, ran.output
    return json.loads(ran.stdout)


def refusal(*flags):
    first, *_ = promote(*flags, exits=2)["problems"]
    return f"{first['code']}: {first['evidence']}"
