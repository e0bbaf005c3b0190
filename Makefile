PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint benchmarks

install: .venv/installed

.venv/installed: setup.cfg
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/python train.py --dataset=demo --time_limit=3m --run_dir=runs/demo
	$(BIN)/python inpaint.py runs/demo --out=runs/demo/grid.png

test: install
	$(BIN)/python -m pytest -q --numprocesses=2 --dist=loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmarks: install
	$(BIN)/python -m pip install --quiet --editable '.[benchmarks]'
	$(BIN)/python -m benchmarks
