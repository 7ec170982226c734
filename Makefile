# `make demo` and `make test` need only Python and a C compiler. docs/development.md describes the rest.
PYTHON ?= python3
VENV ?= .venv
TESTS ?= tests
FUZZ ?= 10

python := $(VENV)/bin/python
install := $(python) -m pip install --quiet --disable-pip-version-check --no-compile

.PHONY: demo test lint bench build device clean sanitize oclgrind fuzz soak limits packages cross drivers bare

demo: device
	$(python) -c 'import voxray as vr; vr.render(vr.datasets.head(), "ct-bone").save("demo.png")'
	@echo "Wrote demo.png"

test: device $(VENV)/has-test
	$(python) -m pytest -n auto --dist loadfile $(TESTS)

lint: build $(VENV)/has-lint $(VENV)/has-test
	PYTHON=$(python) .ci/lint

bench: device $(VENV)/has-bench
	$(python) -m benchmarks $(BENCHMARKS)

sanitize: device $(VENV)/has-test
	PYTHON=$(python) scripts/sanitize -n auto $(TESTS)

oclgrind: device $(VENV)/has-test
	$(python) -m pytest -n auto tests/on_oclgrind.py

fuzz: device $(VENV)/has-test
	VOXRAY_FUZZ=$(FUZZ) PYTHON=$(python) scripts/sanitize -n auto tests/test_fuzz_*.py

soak limits: device
	PYTHONPATH=tests $(python) scripts/$@.py

packages: device $(VENV)/has-release
	PYTHON=$(python) scripts/check-packages

cross: build $(VENV)/has-release
	PYTHON=$(python) scripts/cross-compile

drivers: build $(VENV)/has-test
	PYTHON=$(python) scripts/check-drivers $(TESTS)

bare:
	scripts/check-bare-machine TESTS="$(TESTS)"

build: $(VENV)/has-voxray

device: build
	@$(python) -c 'import voxray; raise SystemExit(not voxray.devices())' || { \
	    echo "Found no OpenCL device, so installing the cpu extra"; $(install) "voxray[cpu]"; }

clean:
	rm -rf build dist demo.png voxray/_core.*.so $(VENV)/has-*

$(VENV)/bin/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-voxray: pyproject.toml setup.py $(shell find csrc kernels -type f) | $(VENV)/bin/pip
	$(install) "setuptools>=77" "numpy>=2"
	$(install) --no-build-isolation --editable .
	touch $@

# pip reads the extras of the installed checkout, and so does not build it again.
$(VENV)/has-%: pyproject.toml | $(VENV)/has-voxray
	$(install) "voxray[$*]"
	touch $@
