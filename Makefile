# Every target does its own set-up.
PYTHON ?= python3
AGENT_CLIS := @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 @google/gemini-cli@0.72.0
ORACLES := ccusage@20.0.24
# `make test` uses the installed tmux. `make test-tmux` fetches this one, and runs what covers every call to it.
TMUX_VERSION ?= 3.6a
TMUX_TESTS := tests/host/test_tmux.py \
	tests/e2e/test_commands.py::test_an_attached_person_keeps_the_box_while_typing_and_stays_through_a_rotation \
	tests/e2e/test_systemd.py::test_the_tmux_unit_leaves_terminals_that_were_started_by_hand_alone \
	'tests/e2e/test_contract.py::test_a_dispatch_is_acknowledged_run_accounted_for_and_ended_by_its_result_line[claude]'
# The end-to-end tests mostly wait for agents, so they gain from more processes than cores.
# On two cores, six starve the agents enough to make a test fail now and then.
JOBS ?= 4

BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check
PYTEST := scripts/isolated $(BIN)/pytest -n $(JOBS) --dist worksteal
RUN := .venv/.run
DEV := .venv/.dev
AGENTS := .tools/.installed-$(firstword $(shell echo $(AGENT_CLIS) $(ORACLES) | cksum))
LIBRARY := .tools/inflection-0.5.1.tar.gz
OTHER_TMUX := .tools/tmux-$(TMUX_VERSION)

.PHONY: demo test test-slow test-tools test-install test-tmux test-systemd thorough lint night soak seeds staggering bench \
	picture schema diagrams prices installs tmux programs

demo: $(RUN) tmux
	@$(BIN)/vnxd demo

test-tools: $(AGENTS) programs

test: $(DEV) test-tools
	$(PYTEST) -m "not slow" $(ARGS)

test-slow: $(DEV) test-tools $(LIBRARY)
	$(PYTEST) -m slow $(ARGS)

test-install: $(DEV) installs tmux
	scripts/isolated $(BIN)/pytest -n 4 tests/e2e/installs.py

test-tmux: $(DEV) $(AGENTS) $(OTHER_TMUX)/bin/tmux
	PATH="$$PWD/$(OTHER_TMUX)/bin:$$PATH" && [ "$$(tmux -V)" = "tmux $(TMUX_VERSION)" ] && \
	  scripts/isolated $(BIN)/pytest -n 0 $(TMUX_TESTS)

test-systemd: $(DEV) .tools/vm/disk
	@scripts/need qemu-system-x86_64 qemu-system-x86 qemu
	PATH=$$PATH:/usr/sbin scripts/build-vm-python $(BIN)/pip .tools/vm/python
	$(BIN)/pytest -n 0 -v tests/systemd/units.py $(ARGS)

.tools/vm/disk: scripts/build-vm
	@scripts/need mmdebstrap "mmdebstrap e2fsprogs" mmdebstrap
	mkdir -p .tools/vm
	scripts/build-vm .tools/vm

thorough: $(DEV) test-tools $(LIBRARY)
	$(PYTEST) $(ARGS)

lint: $(DEV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

night: $(DEV) test-tools $(LIBRARY)
	scripts/isolated $(BIN)/pytest --full-night -s tests/night $(ARGS)

soak: $(DEV) programs
	scripts/isolated $(BIN)/pytest --full-soak -s tests/e2e/test_soak.py::test_the_simulated_fleet tests/e2e/test_landing_soak.py

seeds: $(RUN)
	$(BIN)/python -m tests.sim.seeds 10000

staggering: $(RUN)
	$(BIN)/python -m tests.bench.staggering

bench: $(DEV) test-tools .tools/peer/bin/vnx
	scripts/isolated $(BIN)/python -m tests.bench $(ARGS)

.tools/peer/bin/vnx:
	$(PYTHON) -m venv .tools/peer
	.tools/peer/bin/pip install --quiet --disable-pip-version-check vnx-orchestration==1.1.0

picture: $(DEV) programs
	$(BIN)/python -m tests.bench.picture docs/top.svg
	scripts/isolated $(BIN)/python -m tests.bench.web_pictures docs/web.png

schema: $(RUN)
	$(BIN)/python -m vnxd.ledger.schema > ledger/receipt.schema.json

diagrams: $(RUN)
	$(BIN)/python scripts/diagrams.py docs/architecture.md

prices: $(RUN)
	$(BIN)/python scripts/prices.py

installs:
	scripts/install-each-way $(PYTHON) .tools/installs

tmux:
	@scripts/need tmux tmux tmux

programs: tmux
	@scripts/need git git git
	@scripts/need git-lfs git-lfs git-lfs
	@scripts/need git-crypt git-crypt git-crypt
	@[ "$$(uname)" != Linux ] || scripts/need bwrap bubblewrap bubblewrap
	@[ "$$(uname)" != Linux ] || scripts/need socat socat socat
	@[ "$$(uname)" != Linux ] || scripts/need faketime faketime libfaketime
	@scripts/need jq jq jq
	@PATH=$$PATH:/usr/sbin scripts/need nats-server nats-server nats-server
	@scripts/need openssl openssl openssl
	@scripts/need chromium chromium chromium
	@[ "$$(uname)" != Linux ] || scripts/need systemd-analyze systemd systemd

$(RUN): requirements/run.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("vnxd needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv || { echo "On Debian, run: sudo apt-get install python3-venv" >&2; exit 1; }
	$(PIP) -r requirements/run.txt
	$(PIP) --no-deps --no-build-isolation --editable .
	@touch $@

$(DEV): $(RUN) requirements/dev.txt
	$(PIP) -r requirements/run.txt -r requirements/dev.txt
	@touch $@

$(AGENTS): | programs
	@scripts/need npm "nodejs npm" node
	npm install --silent --no-audit --no-fund --no-package-lock --prefix .tools $(AGENT_CLIS) $(ORACLES)
	@touch $@

$(LIBRARY): | $(DEV)
	$(BIN)/pip download --quiet --disable-pip-version-check --no-deps --dest .tools -r requirements/night.txt

$(OTHER_TMUX)/bin/tmux:
	@[ "$$(command -v micromamba)" ] || { echo "Fetching tmux $(TMUX_VERSION) needs micromamba; install it" >&2; exit 1; }
	micromamba create --quiet --yes --prefix "$$PWD/$(OTHER_TMUX)" --override-channels -c conda-forge tmux=$(TMUX_VERSION)
