import re
from pathlib import Path

from ebbtide_cli.request_files import load_request
from tests.driver import Driver
from tests.stacks import LISTENER


def test_the_readmes_request_deploys(tmp_path):
    readme = (Path(__file__).parents[1] / "README.md").read_text()
    path = tmp_path / "hello.yaml"
    path.write_text(re.search(r"```yaml\n(.*?)```", readme, re.S)[1])
    request = load_request(path, {}, {"options": {"preflight": False}})

    with Driver() as sandbox:
        sandbox.balancers.make_up_listener(LISTENER)
        assert [each.url for each in sandbox.given(request.to_wire()).serving] == ["https://hello.example.com"]
        assert sandbox.images("web", "hello") == {"public.ecr.aws/nginx/nginx:stable"}
