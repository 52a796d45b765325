"""Definitions from public repositories, which are kept outside the project. The expected causes are model-labelled."""

import json
from pathlib import Path

import pytest

from ebbtide.decisions.intake.reader import read_request
from ebbtide.model.errors import Rejected
from ebbtide_cli.request_files import load_document, load_request

CORPUS = Path(__file__).parents[3] / "shared" / "corpus"
pytestmark = pytest.mark.skipif(not CORPUS.is_dir(), reason="The corpus is not here")

ACCEPTED = """
    cfn-task-definition svc-create-output-wrapper svc-describe-output-old svc-ebs-volume svc-service-connect
    td-describe-output-ec2 td-ec2-bridge-nginx td-ec2-consul-host-network td-ec2-efs td-ec2-empty-host-volume
    td-fargate-windows td-firelens-appmesh-proxy td-units-fractional
"""
ONLY_PLACEHOLDERS = """
    svc-codedeploy-blue-green svc-describe-output-windows svc-service-discovery svc-yaml-external-controller
    td-ec2-bridge-links-string-numbers td-ec2-daemon-ecspresso-templated td-ec2-daemon-host-volumes-placeholders
    td-firelens-secret-options td-firelens-units-1vcpu-2gb td-user-ecspresso-init-empty-strings
    td-wrapper-firelens-efs td-yaml-fargate
"""
CAUSES = {
    **{name: set() for name in ACCEPTED.split()},
    **{name: {"Placeholder"} for name in ONLY_PLACEHOLDERS.split()},
    "cfn-fargate-service-and-task": {"IntrinsicFunction"},
    "containers-array-duplicate-names": {"MissingField", "DuplicateName"},
    "svc-cli-skeleton": {"MissingField", "InvalidValue", "EcsWouldRefuse", "FargateUnsupported"},
    "svc-ecspresso-daemon-minimal": {"MissingField"},
    "svc-ecspresso-no-name": {"MissingField", "Placeholder", "EcsWouldRefuse"},
    "svc-user-ecspresso-init-nulls": {"MissingField", "Placeholder"},
    "td-cli-skeleton": {"MissingField", "InvalidValue", "EcsWouldRefuse", "MissingExecutionRole"},
    "td-ec2-windows-fsx": {"InvalidArn", "UnknownReference"},
    "td-fargate-awslogs-no-execution-role": {"MissingExecutionRole"},
    "td-wrapper-ecspresso-templated": {"Placeholder", "UnknownReference"},
}


@pytest.mark.parametrize("name", CAUSES)
def test_a_real_file_is_accepted_or_refused_with_its_true_cause(name, tmp_path):
    [file] = CORPUS.glob(f"{name}.*")
    section = "services" if name.startswith("svc") else "taskDefinitions"
    cluster = load_document(file).get("cluster") if section == "services" else None
    document = {"stack": "shop", "cluster": (cluster or "main").split("/")[-1], section: [{"file": str(file)}]}
    (tmp_path / "request.json").write_text(json.dumps(document))

    try:
        read = load_request(tmp_path / "request.json", {})
    except Rejected as rejected:
        assert {problem.code for problem in rejected.problems} == CAUSES[name]
    else:
        assert not CAUSES[name]
        assert read_request(read.to_wire()) == read
