PYTHON ?= python3
# Some of the tools that `make bench` compares with need this.
OLDER_PYTHON ?= python3.12
BIN := .venv/bin

.PHONY: demo quick test lint docs outputs bench

demo: .venv/run.stamp
	@echo "Deaths within 14 days in the International Stroke Trial"
	@echo "(Sandercock, Niewada and Czlonkowska; ODC-By)."
	$(BIN)/brazo compare examples/stroke_trial.csv \
		--arm treatment --reward deaths --trials patients --minimize

quick: .venv/dev.stamp
	$(BIN)/pytest -q -n auto --dist worksteal -m "not slow"

test: .venv/dev.stamp .venv/npm.stamp
	$(BIN)/pytest -q -n auto --dist worksteal

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: .venv/dev.stamp
	$(BIN)/sphinx-build -q -E --fail-on-warning docs build/docs
	@echo "Open build/docs/index.html"

outputs: .venv/dev.stamp
	$(BIN)/python docs/outputs.py $(PAGES)

bench: .venv/dev.stamp
	$(BIN)/pip install -q -c constraints.txt -e ".[bench]"
	$(OLDER_PYTHON) -m venv .venv/peers
	.venv/peers/bin/pip install -q pymab vowpalwabbit
	$(OLDER_PYTHON) -m venv .venv/smpybandits
	.venv/smpybandits/bin/pip install -q SMPyBandits numpy==1.26.4 scipy==1.13.1
	PEERS_PYTHON=.venv/peers/bin/python SMPYBANDITS_PYTHON=.venv/smpybandits/bin/python \
		$(BIN)/python benchmarks/everything.py $(PARTS)

# Without npm, the few tests that need these packages are skipped.
.venv/npm.stamp: tests/package.json | $(BIN)/pip
	if command -v npm >/dev/null; then \
		npm install --prefix tests --no-package-lock --ignore-scripts --silent && touch $@; fi

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/run.stamp: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install -q -c constraints.txt -e .
	touch $@

.venv/dev.stamp: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install -q -c constraints.txt -e ".[dev]"
	touch $@ .venv/run.stamp
