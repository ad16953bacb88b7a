PYTHON ?= python3
FLICKR8K ?= data/flickr8k
STANFORD ?= data/stanford
TELL_ME_MORE ?= data/tell-me-more
BIN := .venv/bin
READY := .venv/ready

.PHONY: course flickr8k flickr8k-rtt tell-me-more bench test lab sync

course: $(READY)  ## the lessons on drawn scenes: notebooks/ and figures/scenes/
	$(BIN)/paragen-lite run

flickr8k: $(READY)  ## the lessons on real photos: figures/flickr8k/
	$(BIN)/paragen-lite run 00 01 02 03 --dataset "$(FLICKR8K)"

flickr8k-rtt: $(READY)  ## RTT-GAN's Semi setting on real photos: figures/flickr8k/rtt_*
	$(BIN)/paragen-lite run 05 --dataset "$(FLICKR8K)" --seeds 1 --corpus "$(STANFORD)"

tell-me-more: $(READY)  ## RTT-GAN on real paragraphs: figures/tell-me-more/
	$(BIN)/paragen-lite run 04 05 --dataset "$(TELL_ME_MORE)" --seeds 1 \
		--corpus "$(TELL_ME_MORE)/unpaired.txt" --captions "$(FLICKR8K)"

bench: $(READY)  ## the tuned path against the papers' recipe: figures/speed.csv
	$(BIN)/paragen-lite bench --csv figures/speed.csv

test: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

lab: $(READY)
	$(BIN)/jupyter lab notebooks

sync: $(READY)  ## after editing a lesson outside JupyterLab; keeps the outputs
	$(BIN)/jupytext --sync notebooks/*.py

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
