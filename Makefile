PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
export TAGGER_CORPORA

.PHONY: demo test test-encoder lint format data bench clean
.PRECIOUS: $(VENV)/with-%

demo: $(VENV)/installed
	mkdir -p build
	$(BIN)/tagger train data/train.txt -m build/demo.model
	$(BIN)/tagger tag -m build/demo.model data/test.txt | $(BIN)/tagger eval
	echo "Anna flew to Oslo." | $(BIN)/tagger tag -m build/demo.model --text

test: $(VENV)/with-test
	$(BIN)/python -m compileall -q tagger  # many tests start the command anew
	$(BIN)/python -m pytest -q --numprocesses auto --maxprocesses 4 --dist worksteal

# Installs torch and transformers, and downloads a small encoder.
test-encoder: $(VENV)/with-test $(VENV)/with-encoder
	TAGGER_TEST_DOWNLOADS=1 $(BIN)/python -m pytest -q tests/encoder

lint: $(VENV)/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy tagger

format: $(VENV)/with-lint
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

data:
	$(PYTHON) data/download.py $(or $(TAGGER_CORPORA),corpora) $(if $(MIRROR),--mirror $(MIRROR))

# SUITES names some of those in benchmarks/suites/registry.py; by default all run.
bench: $(VENV)/with-bench
	$(BIN)/python -m compileall -q tagger  # as installing a wheel does
	$(BIN)/python benchmarks/run.py $(SUITES)

clean:
	rm -rf $(VENV) build dist *.egg-info

$(VENV)/installed: setup.cfg
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q -e . --config-settings editable_mode=compat
	touch $@

$(VENV)/with-%: $(VENV)/installed
	$(BIN)/python -m pip install -q -e ".[$*]" --config-settings editable_mode=compat
	touch $@
