# CMake does the building; this file names the everyday commands.
BUILD ?= build
VENV ?= .venv
PYTHON ?= python3
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
CMAKE_FLAGS ?=

BIN = $(abspath $(VENV))/bin
RUN = PATH="$(BIN):$$PATH" NNFERRY_BUILD="$(abspath $(BUILD))" PYTHONPATH="$(CURDIR)/python:$(CURDIR)/tests"
C_FILES = $(shell find src include tests examples -name '*.c' -o -name '*.h' -o -name '*.cpp' -o -name '*.hpp')

.PHONY: all demo install test ready packages test-build lint format zoo sweeps bench clean

all:
	@cmake -S . -B $(BUILD) $(CMAKE_FLAGS) --log-level=NOTICE
	@cmake --build $(BUILD) --parallel $(JOBS) -- -s

demo: all
	$(BUILD)/nnferry convert examples/digits/digits.pt2 -o $(BUILD)/demo/digits.onnx
	$(BUILD)/nnferry run $(BUILD)/demo/digits.onnx -i examples/digits/seven.npy -o $(BUILD)/demo

install: all
	cmake --install $(BUILD) $(if $(PREFIX),--prefix $(PREFIX))

packages:
	@tools/install_packages.sh

$(VENV)/ready: tests/requirements.txt | packages
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --no-compile -r $<
	@touch $@

test-build: packages
	@$(MAKE) -s all CMAKE_FLAGS="-DNNFERRY_TESTS=ON -DNNFERRY_WERROR=ON $(CMAKE_FLAGS)"

# Installing waits for the disk and building for the processor, so they run side by side.
ready:
	@$(MAKE) -s -j2 $(VENV)/ready test-build

test: ready
	$(RUN) pytest -q -n $(JOBS) --dist worksteal $(TESTS)

# These three take long, and want the machine to themselves.
zoo: ready
	$(RUN) python tests/sweeps/models.py

sweeps: ready
	for script in $(filter-out %/models.py,$(wildcard tests/sweeps/*.py)); do $(RUN) python $$script || exit; done

bench: ready
	for script in $(filter-out %/measure.py,$(wildcard bench/*.py)); do echo $$script; $(RUN) python $$script || exit; done

lint: ready
	$(RUN) clang-format --dry-run --Werror $(C_FILES)
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	printf '%s\n' $(filter %.c,$(C_FILES)) | $(RUN) xargs -P $(JOBS) -n 8 clang-tidy -p $(BUILD) --quiet

format: $(VENV)/ready
	$(RUN) clang-format -i $(C_FILES)
	$(RUN) ruff format .

clean:
	rm -rf $(BUILD)
