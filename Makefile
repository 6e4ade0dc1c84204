PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test releases unentered exports long agree oldest packages lint bench reference

demo: $(VENV)/installed
	$(BIN)/python examples/digits.py

test: $(VENV)/installed
	$(BIN)/python -m pytest -q -n 2 --dist loadfile
	$(BIN)/python -m pytest -q -n 2 --dist loadfile --release 1.8 -m 'not release' tests/paddle

releases: $(VENV)/installed
	for release in 1.8 2.4 2.6 3.3; do \
		$(BIN)/python -m pytest -q -n 2 --dist loadfile --release $$release tests/paddle || exit; \
	done

# make unentered PYTEST="--add tests/paddle/nn" also counts what the last run entered.
PYTEST ?= -n 2 --dist loadfile
unentered: $(VENV)/installed
	$(BIN)/python tools/unentered.py -q $(PYTEST)

# make exports PEERS="/path/to/python ...", each with a release of real Paddle
exports: $(VENV)/installed
	$(BIN)/python tools/check_exports.py $(PEERS)

long: $(VENV)/installed
	$(BIN)/python -m pytest -q -m long

agree: $(VENV)/installed
	PYTHONPATH=tests $(BIN)/python -m agreement --seeds 0:2000 --jobs 2

# The core tests, with each dependency at the lower bound that pyproject.toml gives it.
OLDEST ?= build/oldest
CORE ?= $(addprefix tests/paddlewheel/,backend capture checkpoint compiler dispatch formats runtime ops/test_kernels.py) \
	$(addprefix tests/paddle/,amp hapi inference io jit optimizer static utils)
oldest: $(OLDEST)/installed
	$(OLDEST)/bin/python -m pytest -q $(CORE)

$(OLDEST)/installed: pyproject.toml
	$(PYTHON) -m venv --clear $(OLDEST)
	grep -oE '"[a-z-]+>=[0-9.]+"' pyproject.toml | tr -d '"' | sed 's/>=/==/' > $(OLDEST)/bounds.txt
	$(OLDEST)/bin/pip install --quiet --constraint $(OLDEST)/bounds.txt --editable '.[onnx,demo,plot]' \
		hypothesis pytest safetensors scipy setuptools
	touch $@

# Public packages on Paddlewheel. Each list of requirements is installed into a folder of its own.
CHECK := PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 NO_ALBUMENTATIONS_UPDATE=1 $(BIN)/python -m pytest -q
OCR3 := tests/packages/check_paddleocr3.py
packages: build/requirements build/requirements-paddleocr3
	PYTHONPATH=build/requirements $(CHECK) $(filter-out $(OCR3),$(wildcard tests/packages/check_*.py))
	PYTHONPATH=build/requirements-paddleocr3 $(CHECK) $(OCR3)

build/requirement%: tests/packages/requirement%.txt $(VENV)/installed
	rm -rf $@
	$(BIN)/pip install --quiet --no-deps --target $@ --requirement $<

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

reference: $(VENV)/installed
	$(BIN)/python tools/api_reference.py

# make bench PEERS="/path/to/python /path/to/another/python", each with a release of real Paddle
bench: build/engines
	PYTHONPATH=$< $(BIN)/python benchmarks/ocr.py --write $(addprefix --peer ,$(PEERS))
	PYTHONPATH=$< $(BIN)/python benchmarks/compare.py --write $(addprefix --peer ,$(PEERS))

# Without its dependencies, OpenVINO has no telemetry.
build/engines: benchmarks/requirements.txt $(VENV)/installed
	rm -rf $@
	$(BIN)/pip install --quiet --no-deps --target $@ --requirement $<

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
