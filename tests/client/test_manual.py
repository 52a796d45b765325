import doctest
import inspect
import re
from pathlib import Path

from ebbtide import client
from tests.driver import Driver
from tests.stacks import LISTENER

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs/client.md").read_text()


def test_the_manuals_examples_print_what_it_shows(monkeypatch, tmp_path):
    (tmp_path / "hello.yaml").write_text(re.search(r"```yaml\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[1])
    settings = "aws_access_key_id = testing\naws_secret_access_key = testing\nregion = us-east-1\n"
    (tmp_path / "config").write_text(f"[profile prod]\n{settings}[profile staging]\n{settings}")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TAG", raising=False)
    examples = doctest.DocTestParser().get_doctest(MANUAL, {}, "client.md", "docs/client.md", 0)
    report = []

    with Driver() as sandbox, monkeypatch.context() as patch:
        sandbox.balancers.make_up_listener(LISTENER)
        patch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
        ran = doctest.DocTestRunner(verbose=False).run(examples, out=report.append)

    assert ran.attempted == MANUAL.count(">>> ") > 0
    assert not ran.failed, "".join(report)


def test_the_manual_names_every_method_and_error():
    methods = [f"`{name}(" for name in vars(client.Client) if not name.startswith("_")]
    errors = [f"`{name}`" for name, each in inspect.getmembers(client, inspect.isclass) if issubclass(each, Exception)]

    assert [word for word in methods + errors if word not in MANUAL] == []
