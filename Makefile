# For OpenBench, which runs `make EXE=NAME` and then expects the engine at NAME.
EXE ?= bearfly
FEATURES ?=
SUFFIX := $(if $(filter Windows_NT,$(OS)),.exe)

ifdef EVALFILE
$(error EVALFILE is not supported: to test a model, commit it under models/)
endif

.PHONY: engine
engine:
	cargo rustc --release --locked --bin bearfly --features "$(FEATURES)" -- --emit "link=$(abspath $(EXE))$(SUFFIX)"
