# Every target makes its own virtual environment, so Python and make are all that it needs.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/python -m pytest -n auto --maxprocesses 8 --dist loadgroup

.PHONY: demo test test-slow test-release lint bench bench-quick bench-compare

demo: $(VENV)/has-plot
	$(BIN)/fastroc eval data/breast_cancer.parquet --label label --score logistic --score naive_bayes
	@mkdir -p build
	$(BIN)/fastroc eval data/synthetic_fraud.parquet --label label --score new_model --score old_model \
		--by country --metric auc --metric average_precision --report build/report.html
	@echo "The second dump is synthetic. Its report is build/report.html."

test: $(VENV)/has-plot $(VENV)/has-dask $(VENV)/has-dev
	$(PYTEST) -m "not slow"

# The rest of the tests: Dask, the memory budget, the kernels' build, and the report in a browser.
test-slow: $(VENV)/has-plot $(VENV)/has-dask $(VENV)/has-dev
	$(PYTEST) -m slow

# Run the examples in the docs of a release against this tree.
test-release: $(VENV)/has-plot $(VENV)/has-dask $(VENV)/has-dev
	FASTROC_RELEASE=$(or $(RELEASE),$(error Name a commit, as in RELEASE=b3fe5f7)) \
		$(BIN)/python -m pytest -q tests/test_docs.py::test_examples

lint: $(VENV)/has-plot $(VENV)/has-dask $(VENV)/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict fastroc
	$(BIN)/lint-imports

bench: $(VENV)/has-plot $(VENV)/has-dask $(VENV)/has-bench
	@mkdir -p build
	$(BIN)/python -m fastroc.jit.build
	$(BIN)/python -m compileall -q fastroc  # As pip does.
	$(BIN)/python -m pytest bench -q --benchmark-quiet --benchmark-json=build/benchmark.json $(FLAGS)

bench-compare: $(VENV)/has-plot $(VENV)/has-dask $(VENV)/has-bench
	$(BIN)/python -m bench.compare $(or $(BASE),$(error Name a commit, as in BASE=HEAD~1)) $(FLAGS)

bench-quick:
	$(MAKE) bench FLAGS="--quick -k 'not (distributions or memory_cap) or sorted'"

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@touch $@
