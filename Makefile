PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
READY := .venv/.ready

.PHONY: demo test install

demo: $(READY)
	$(BIN)/embleak demo -o embleak-demo

test: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

install: $(READY)

$(READY): pyproject.toml constraints.txt .python-version
	$(PYTHON) -m venv --clear .venv
	$(BIN)/python tools/install_gensim.py
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
