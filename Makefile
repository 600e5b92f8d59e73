PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: demo test install

demo: $(READY)
	$(BIN)/embleak demo -o embleak-demo

test: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest

install: $(READY)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
