PYTHON ?= python3
FLICKR8K ?= data/flickr8k
STANFORD ?= data/stanford
TELL_ME_MORE ?= data/tell-me-more
NARRATIVES ?= data/localized-narratives
COCO ?= data/coco-val2017
COCO_OBJECTS ?= data/coco-objects
LLAVA ?= data/scores/chair
MSVD ?= data/video/msvd
BIN := .venv/bin
READY := .venv/ready
# The tests start Python some hundred times. It must not compile the package each time.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: front-page tables course study flickr8k flickr8k-toms flickr8k-rtt flickr8k-study tell-me-more tell-me-more-study localized-narratives critics-study search pretrained pretrained-scores truth bench gpu-check book test types pytest lab sync

course: $(READY)  ## the lessons on drawn scenes: notebooks/ and figures/scenes/
	$(BIN)/paragen-lite run

study: $(READY)  ## every table with three seeds: figures/scenes-study/
	$(BIN)/paragen-lite run 07 --seeds 3

flickr8k: $(READY)  ## the lessons on real photos: figures/flickr8k/
	$(BIN)/paragen-lite run 00 01 02 03 --dataset "$(FLICKR8K)" --seeds 1

flickr8k-toms: $(READY)  ## after flickr8k, whose Table 1 it replaces: TOMS's tables and claims, three seeds
	$(BIN)/paragen-lite run 07 --dataset "$(FLICKR8K)" --tables toms_table1,toms_table3

flickr8k-rtt: $(READY)  ## RTT-GAN's Semi setting on real photos: figures/flickr8k/
	$(BIN)/paragen-lite run 05 --dataset "$(FLICKR8K)" --seeds 1 --corpus "$(STANFORD)"

flickr8k-study: $(READY)  ## the tables and claims, with three seeds
	$(BIN)/paragen-lite run 07 --dataset "$(FLICKR8K)" --corpus "$(STANFORD)"

tell-me-more: $(READY)  ## Semi on real paragraphs: figures/tell-me-more/
	$(BIN)/paragen-lite run 05 --dataset "$(TELL_ME_MORE)" --seeds 1 \
		--corpus "$(TELL_ME_MORE)/unpaired.txt" --captions "$(FLICKR8K)"

tell-me-more-study: $(READY)  ## the tables and claims, with three seeds
	$(BIN)/paragen-lite run 07 --dataset "$(TELL_ME_MORE)" \
		--corpus "$(TELL_ME_MORE)/unpaired.txt" --captions "$(FLICKR8K)"

localized-narratives: $(READY)  ## the tables and claims on 1,960 photos: figures/localized-narratives/
	$(BIN)/paragen-lite run 07 --dataset "$(NARRATIVES)" --captions "$(COCO)"

critics-study: $(READY)  ## the paper's recipe on trial, and ours part by part: figures/critics-study/
	$(BIN)/python -m benchmarks.critics printed
	$(BIN)/python -m benchmarks.critics rewards
	$(BIN)/python -m benchmarks.critics photos "$(NARRATIVES)" "$(COCO)"

search: $(READY)  ## before the studies: the baselines' settings, paragen_lite/experiments/search.csv
	$(BIN)/python -m benchmarks.search
	$(BIN)/python -m benchmarks.search "$(NARRATIVES)"

pretrained: $(READY)  ## the models that ship, and their scores: figures/pretrained/
	$(BIN)/paragen-lite train toms --dataset "$(FLICKR8K)" --out runs/pretrained/flickr8k
	$(BIN)/paragen-lite train rtt-gan --dataset "$(FLICKR8K)" --out runs/pretrained/text-only \
		--setting text-only --corpus "$(STANFORD)"
	$(BIN)/python -m benchmarks.pretrained "$(COCO)" "$(STANFORD)" runs/pretrained
	$(BIN)/python -m benchmarks.fine_tuning "$(TELL_ME_MORE)"

pretrained-scores: $(READY)  ## the same scores, of the weights that are there
	$(BIN)/python -m benchmarks.pretrained "$(COCO)" "$(STANFORD)"
	$(BIN)/python -m benchmarks.fine_tuning "$(TELL_ME_MORE)"

truth: $(READY)  ## invented objects on real photos, and real videos: figures/truth/
	$(BIN)/python -m benchmarks.truth objects "$(COCO_OBJECTS)"
	$(BIN)/python -m benchmarks.truth published "$(LLAVA)"
	$(BIN)/python -m benchmarks.truth videos "$(MSVD)"

bench: $(READY)  ## the tuned path against the papers' recipe: figures/speed.csv, or speed_gpu.csv
	$(BIN)/python -m benchmarks.speed

gpu-check:  ## on a GPU, with its machine's own Python and no install: runs/gpu-check/report.json
	$(PYTHON) -m benchmarks.gpu_check --out runs/gpu-check

front-page: $(READY)  ## the README's pictures: figures/front-page/
	$(BIN)/python -m benchmarks.front_page

tables: $(READY)  ## the manual's tables, from figures/
	$(BIN)/python book/tables.py

book: .venv/book  ## the executed lessons and the manual as a site: build/book/index.html
	rm -rf build && mkdir -p build/source/paragen_lite/pretrained
	cp -R docs figures notebooks LICENSE build/source
	cp paragen_lite/pretrained/README.md build/source/paragen_lite/pretrained
	cat README.md book/contents.md > build/source/index.md
	$(BIN)/sphinx-build -q --fail-on-warning -c book -d build/doctrees build/source build/book

test: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(MAKE) --no-print-directory --jobs 2 types pytest

types: $(READY)
	$(BIN)/mypy

pytest: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

lab: $(READY)
	$(BIN)/jupyter lab notebooks

sync: $(READY)  ## after editing a lesson outside JupyterLab; keeps the outputs
	$(BIN)/jupytext --sync notebooks/*.py

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable ".[dev]"
	@# On all cores, where pip takes one. As pip does, pass over files for another Python.
	$(BIN)/python -W ignore -m compileall -qq -j 0 .venv/lib || true
	touch $@

.venv/book: $(READY)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[book]"
	touch $@
