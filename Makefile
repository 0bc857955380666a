# The system's Python is preferred if it will do. Distributions build theirs with profile-guided optimization, so the
# tests take about a quarter less CPU time on it than on one that pyenv built.
PYTHON ?= $(shell /usr/bin/python3 -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null \
	&& echo /usr/bin/python3 || echo python3)
BIN := .venv/bin
LAYERS := domain eventstore engine presentation tui cli pytest_plugin

.PHONY: install demo docs test test-integration test-old-sqlite lint release-check

install: .venv/installed

# uv takes seconds where pip takes minutes. An existing environment keeps its Python, since venv would mix the two.
.venv/installed: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/evaltrail demo

docs: install
	$(BIN)/python scripts/reference.py

test: install
	$(BIN)/pytest --quiet --numprocesses auto -m "not (integration or slow)"

test-integration: install
	$(BIN)/pytest --quiet --numprocesses auto -m "integration or slow"

# A quick sample. Its temporary folder is its own, since `make test` may be running too and cleans the usual one.
OLD_SQLITE_TESTS ?= tests/eventstore/test_format.py tests/cli/test_demo.py tests/engine/erasure/test_prune.py
test-old-sqlite: install
	folder=$$(mktemp -d) && trap 'rm -rf "$$folder"' EXIT && \
	.ci/with-old-sqlite $(BIN)/pytest --quiet -p no:cacheprovider --basetemp "$$folder" $(OLD_SQLITE_TESTS)

# Type checkers can't follow an editable install's mapping, so they read the layers through links.
lint: install
	mkdir -p .dev/evaltrail
	for layer in $(LAYERS); do ln -sfn ../../$$layer .dev/evaltrail/$$layer; done
	for file in toplevel/*.py toplevel/*.pyi; do ln -sf ../../$$file .dev/evaltrail/; done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=.dev $(BIN)/lint-imports

release-check: install
	$(BIN)/python scripts/release_check.py
