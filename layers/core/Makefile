# `sam build` runs this. SAM's own Python builder drops bytecode, and Lambda cannot write any to a layer, so every
# cold start would compile boto3 and pydantic again.
TARGET := $(ARTIFACTS_DIR)/python

build-CoreLayer:
	python3.13 -m pip install --quiet --disable-pip-version-check --no-deps --no-compile --only-binary :all: \
		--platform manylinux2014_aarch64 --platform manylinux_2_28_aarch64 \
		--requirement requirements.txt --target "$(TARGET)"
	cp -R ebbtide "$(TARGET)"
	rm -rf "$(TARGET)/bin" "$(TARGET)/ebbtide/client"
	find "$(TARGET)" -name __pycache__ -prune -exec rm -rf {} +
	# Ordinary bytecode is tied to its source's modification time, which a zip file does not keep.
	python3.13 -m compileall -q -f --invalidation-mode unchecked-hash -s "$(ARTIFACTS_DIR)" -p /opt "$(TARGET)"
