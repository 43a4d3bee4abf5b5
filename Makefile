# Each target sets up what it needs in $(VENV), with the versions in constraints.txt.
PYTHON ?= python$(file < .python-version)
VENV ?= .venv
BIN = $(VENV)/bin
INSTALL = $(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt \
	--compile-bytecode
# With no bytecode, each new process takes several times as long to start.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint bench soak constraints

demo: $(VENV)/.base
	$(BIN)/langgraph-memory demo $(ARGS)

test: $(VENV)/.dev
	$(BIN)/pytest -q -n 2 --dist loadfile $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks $(if $(DATA),--data $(DATA)) $(ARGS)

soak: $(VENV)/.dev
	$(BIN)/python -m benchmarks.soak $(ARGS)

constraints: $(BIN)/uv
	$(BIN)/uv pip compile --quiet pyproject.toml --all-extras --universal --python $(BIN)/python \
		--no-header --no-annotate --output-file constraints.txt $(ARGS)

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check uv

$(VENV)/.base: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable .
	touch $@

$(VENV)/.dev $(VENV)/.bench: $(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable ".[$*]"
	touch $@
