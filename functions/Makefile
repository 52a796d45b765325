# `sam build` runs this for each function, so that its handler ships with bytecode. The hash is checked, so an edit in
# the console takes effect.
build-%:
	cp *.py "$(ARTIFACTS_DIR)"
	python3.13 -m compileall -q --invalidation-mode checked-hash -s "$(ARTIFACTS_DIR)" -p /var/task "$(ARTIFACTS_DIR)"
