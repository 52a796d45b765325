PYTHON ?= python3
BIN := .venv/bin
SAM := .venv-sam/bin/sam
ASL_VALIDATOR := npx --yes asl-validator@4.0.0
RECORD_IAM = -p tests.iam.recording --record-iam=$@
export SAM_CLI_TELEMETRY := 0

# The folder that holds a working python3.13. A pyenv shim of that name is on PATH even when it cannot run.
WHERE := -c 'import os, sys; print(os.path.dirname(sys.executable))'
PYTHON313_BIN = $(shell (python3.13 $(WHERE) || PYENV_VERSION="$$(pyenv latest 3.13)" python3.13 $(WHERE) \
	|| "$$(uv python find 3.13)" $(WHERE)) 2>/dev/null)
WITH_PYTHON313 = PATH="$(or $(PYTHON313_BIN),$(error Building needs Python 3.13, which Lambda runs. \
	Put python3.13 on PATH, or install it with pyenv or uv)):$$PATH"

# The functions' processor. template.yaml is for arm64, and a build for x86_64 uses a copy of it.
ARCHITECTURE = arm64
TEMPLATE_arm64 := template.yaml
TEMPLATE_x86_64 := .template-x86_64.yaml
TEMPLATE = $(or $(TEMPLATE_$(ARCHITECTURE)),$(error ARCHITECTURE must be arm64 or x86_64))

EBBTIDE_INSTALLATION ?= ebbtide
REGION_FLAG = $(if $(AWS_REGION),--region $(AWS_REGION))
PARAMETERS = $(shell sed -n '/^Parameters:/,/^Conditions:/s/^  \([A-Za-z]*\):$$/\1/p' template.yaml)
GIVEN = $(sort $(foreach name,$(.VARIABLES),$(if $(filter command,$(origin $(name))),$(name))))
OVERRIDES = $(foreach name,$(filter $(PARAMETERS),$(.VARIABLES)),'$(name)="$(subst ','\'',$($(name)))"')
# SAM would ignore a mistyped parameter.
UNKNOWN = $(filter-out $(PARAMETERS) AWS_% EBBTIDE_% PYTHON ARCHITECTURE,$(GIVEN))
ifneq ($(filter install,$(MAKECMDGOALS)),)
$(if $(UNKNOWN),$(error $(UNKNOWN) is not among the parameters: $(PARAMETERS)))
endif

.PHONY: demo test lint validate build install deploy test-simulation test-artifacts test-emulator test-terraform \
	test-iam test-live soak bench diagrams

demo: .venv/installed
	$(BIN)/ebbtide demo

test: .venv/installed
	$(BIN)/pytest -n auto --dist worksteal -q $(RECORD_IAM) --ignore tests/simulation

test-simulation: .venv/installed
	$(BIN)/pytest -n auto --dist worksteal -q $(RECORD_IAM) tests/simulation

# Judges what `make test` and `make test-simulation` have recorded, so it comes after both. Needs Node.js.
test-iam: .venv/installed tests/iam/node_modules/installed
	$(BIN)/pytest -q -rP tests/iam

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs Node.js.
validate: .venv/installed .venv-sam/installed
	$(SAM) validate --lint --region us-east-1
	$(BIN)/cfn-lint --regions us-east-1 cn-north-1 us-gov-west-1 \
		--template template.yaml examples/foundation.yaml examples/client-policy.yaml examples/custom-resource.yaml \
		tests/live/neighbours.yaml tests/live/recorder.yaml
	for machine in statemachines/*.asl.yaml; do \
		$(ASL_VALIDATOR) --yaml-definition "$$(sed 's/$${Partition}/aws/' $$machine)" || exit; \
	done

build: .venv-sam/installed $(TEMPLATE)
	$(WITH_PYTHON313) $(SAM) build --template $(TEMPLATE)

# The layer's logical id chooses its compiled library, so the library and the functions cannot disagree.
$(TEMPLATE_x86_64): template.yaml Makefile
	sed -e 's/arm64/x86_64/g' -e 's/CoreLayer/CoreLayerX86/g' template.yaml >$@

# Installs or upgrades Ebbtide in the account that your AWS configuration points to. Parameters are given as in
# `make install AllowedClusters='shop-*'`, and one that is left out keeps its value. SAM ignores None, but
# with no override at all it would apply those that `make deploy` once saved in samconfig.toml.
install: build .venv/installed
	$(SAM) deploy --stack-name $(EBBTIDE_INSTALLATION) --s3-prefix $(EBBTIDE_INSTALLATION) $(REGION_FLAG) \
		--no-confirm-changeset --no-fail-on-empty-changeset --parameter-overrides $(or $(OVERRIDES),None=none)
	$(BIN)/ebbtide doctor --installation $(EBBTIDE_INSTALLATION) $(REGION_FLAG)

# The same, but SAM asks for each parameter and shows its change set.
deploy: build
	$(SAM) deploy --guided --stack-name $(EBBTIDE_INSTALLATION) $(REGION_FLAG)

# The Lambda code, the wheel, a git install and a rehearsal of the live suite.
test-artifacts: build .venv/installed
	$(WITH_PYTHON313) $(BIN)/pytest -n 2 --dist loadfile -q tests/installation/artifacts

# `make install` on ministack, and Ebbtide's work there in real processes. It builds in a copy of the checkout.
test-emulator: .venv/installed .venv-sam/installed .venv-emulator/installed
	$(WITH_PYTHON313) $(BIN)/pytest -x -q --durations 5 tests/emulator

# The Terraform module, with OpenTofu against a served sandbox. Needs micromamba, and 1.4 GB for the AWS provider.
test-terraform: .venv/installed .venv-terraform/installed
	$(BIN)/pytest -n 2 -q tests/terraform

# Uses the account that your AWS configuration points to, so it bypasses tests/conftest.py and its dummy keys.
test-live: .venv/installed
	$(BIN)/pytest -v --confcutdir tests/live tests/live

soak: .venv/installed
	$(BIN)/python -m tests.simulation.soak

bench: .venv/installed
	$(BIN)/python -m benchmarks

diagrams: .venv/installed
	$(BIN)/python -m tools.diagrams

.venv/installed: pyproject.toml requirements-dev.txt layers/core/requirements.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Ebbtide needs Python 3.11 or later: make PYTHON=...")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -r requirements-dev.txt -e '.[sandbox]'
	touch $@

# The SAM CLI pins an older boto3, so it gets an environment of its own.
.venv-sam/installed: requirements-sam.txt
	$(PYTHON) -m venv .venv-sam
	.venv-sam/bin/pip install --quiet --disable-pip-version-check -r requirements-sam.txt
	touch $@

# So does ministack.
.venv-emulator/installed: requirements-emulator.txt
	$(PYTHON) -m venv .venv-emulator
	.venv-emulator/bin/pip install --quiet --disable-pip-version-check -r requirements-emulator.txt
	touch $@

tests/iam/node_modules/installed: tests/iam/package.json
	npm install --prefix tests/iam --no-package-lock --ignore-scripts --no-audit --no-fund
	touch $@

.venv-terraform/installed: requirements-terraform.txt
	rm -rf .venv-terraform
	micromamba create -y -q -p "$(CURDIR)/.venv-terraform" -c conda-forge --file requirements-terraform.txt
	touch $@
