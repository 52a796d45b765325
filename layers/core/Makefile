# `sam build` runs this. SAM's own Python builder drops bytecode, and Lambda cannot write any to a layer, so every
# cold start would compile boto3 and pydantic again.
TARGET := $(ARTIFACTS_DIR)/python
INSTALL := python3.13 -m pip install --quiet --disable-pip-version-check --no-deps --no-compile --only-binary :all: \
	--target "$(TARGET)"

# SAM names the target after the layer's logical id, so the template alone chooses the processor.
build-CoreLayer: override CPU := aarch64
build-CoreLayerX86: override CPU := x86_64

# chardet's pure Python wheel is a fifth of the size of its compiled one.
build-CoreLayer build-CoreLayerX86:
	$(INSTALL) --platform manylinux2014_$(CPU) --platform manylinux_2_28_$(CPU) $$(grep -v ^chardet= requirements.txt)
	$(INSTALL) --platform any $$(grep ^chardet= requirements.txt)
	cp -R ebbtide "$(TARGET)"
	rm -rf "$(TARGET)/bin" "$(TARGET)/ebbtide/client"
	find "$(TARGET)" -name __pycache__ -prune -exec rm -rf {} +
	# Ordinary bytecode is tied to its source's modification time, which a zip file does not keep.
	python3.13 -m compileall -q -f --invalidation-mode unchecked-hash -s "$(ARTIFACTS_DIR)" -p /opt "$(TARGET)"
