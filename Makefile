PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test lint bench bench-all

setup: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

demo: setup
	$(BIN)/wgmg demo --out demo
	$(BIN)/wgmg learn demo/photos/tray.jpg --out demo/learned --minutes 3
	$(BIN)/wgmg inspect demo/photos/tray.jpg --out demo/run-with-model --model demo/learned/model.pt

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/pytest

bench: setup
	$(BIN)/pip install --quiet --editable ".[bench]"
	$(BIN)/python -m benchmarks.speed

bench-all: bench
	$(BIN)/python -m benchmarks.no_labels
	$(BIN)/python -m benchmarks.vineyard
	$(BIN)/python -m benchmarks.learning trays
	$(BIN)/python -m benchmarks.learning sorghum
	for finder in sam models; do $(BIN)/python -m benchmarks.wrong_use $$finder || exit; done
	$(BIN)/python -m benchmarks.grading
	$(BIN)/python -m benchmarks.station
	$(BIN)/python -m benchmarks.sams
	$(BIN)/python -m benchmarks.evaluation
	for set in tomato-maturity vineyard-bunches; do $(BIN)/python -m benchmarks.labelled $$set || exit; done
	for set in bunches sorghum; do $(BIN)/python -m benchmarks.network $$set || exit; done
	for part in coffee apples fruit crates comparisons; do $(BIN)/python -m benchmarks.graders $$part || exit; done
