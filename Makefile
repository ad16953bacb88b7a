PYTHON ?= python3
FLICKR8K ?= data/flickr8k
BIN := .venv/bin
READY := .venv/ready

.PHONY: course flickr8k test lab sync

course: $(READY)  ## the lessons on drawn scenes: notebooks/ and figures/scenes/
	$(BIN)/paragen-lite run

flickr8k: $(READY)  ## the lessons on real photos: figures/flickr8k/
	$(BIN)/paragen-lite run 00 01 02 03 --dataset "$(FLICKR8K)"

test: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest

lab: $(READY)
	$(BIN)/jupyter lab notebooks

sync: $(READY)  ## after editing a lesson outside JupyterLab; keeps the outputs
	$(BIN)/jupytext --sync notebooks/*.py

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
