PYTHON ?= python3
BIN := .venv/bin
export SAM_CLI_TELEMETRY := 0

.PHONY: demo test lint validate

demo: .venv/installed
	$(BIN)/ebbtide demo

test: .venv/installed
	$(BIN)/pytest -n auto -q

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

validate: .venv-sam/installed
	.venv-sam/bin/sam validate --lint --region us-east-1

.venv/installed: pyproject.toml requirements-dev.txt layers/core/requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements-dev.txt -e '.[sandbox]'
	touch $@

# The SAM CLI pins an older boto3, so it gets an environment of its own.
.venv-sam/installed: requirements-sam.txt
	$(PYTHON) -m venv .venv-sam
	.venv-sam/bin/pip install --quiet -r requirements-sam.txt
	touch $@
