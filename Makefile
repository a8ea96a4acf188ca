# CMake does the building; this file names the everyday commands.
BUILD ?= build
VENV ?= .venv
PYTHON ?= python3
ONNX2TF_PYTHON ?= python3.12
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
CMAKE_FLAGS ?=
FUZZERS ?= $(basename $(notdir $(wildcard tests/fuzz/*.c)))
FUZZ_SECONDS ?= 600
SYSTEMS ?=
PORT ?= 8000

BIN = $(abspath $(VENV))/bin
# Python caches only what the tests import, which is quicker than compiling all that pip installs.
RUN = PYTHONDONTWRITEBYTECODE= PATH="$(BIN):$$PATH" \
	NNFERRY_BUILD="$(abspath $(BUILD))" PYTHONPATH="$(CURDIR)/python:$(CURDIR)/tests:$(CURDIR)/tests/support"
C_FILES = $(shell find src include tests examples -name '*.c' -o -name '*.h' -o -name '*.cpp' -o -name '*.hpp')

.PHONY: all demo install check test ready packages rigs test-build lint format zoo sweeps differential bench peers sanitize \
	sanitize-threads fuzz test-aarch64 wheels windows web serve test-wheels test-windows test-web clean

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

rigs: $(VENV)/ready
	@tools/install_rigs.sh $(VENV)/rigs $(BIN)/python

test-build: packages
	@$(MAKE) -s all CMAKE_FLAGS="-DNNFERRY_TESTS=ON -DNNFERRY_WERROR=ON $(CMAKE_FLAGS)"

# Installing waits for the disk and building for the processor, so they run side by side.
ready:
	@$(MAKE) -s -j2 rigs test-build

test: ready
	$(RUN) pytest -q -n $(JOBS) --dist worksteal $(TESTS)

# These three take long, and want the machine to themselves.
zoo: ready
	$(RUN) python tests/sweeps/models.py

sweeps: ready
	@tools/install_packages.sh espeak-ng
	for script in $(filter-out %/models.py,$(wildcard tests/sweeps/*.py)); do $(RUN) python $$script || status=1; done; \
	exit $$status

differential: ready
	for source in onnx torch; do $(RUN) python -m differential --source $$source --count 2000 || status=1; done; exit $$status

bench: ready
	for script in $(filter-out %/measure.py,$(wildcard bench/*.py)); do echo $$script; $(RUN) python $$script || exit; done

# The converters whose requirements clash with the tests'. litert-torch borrows PyTorch from those.
peers: $(VENV)/ready
	$(PYTHON) -m venv $(BUILD)/peers/litert
	echo $(abspath $(VENV))/lib/python*/site-packages > $$(echo $(BUILD)/peers/litert/lib/python*/site-packages)/tests.pth
	$(BUILD)/peers/litert/bin/pip install --quiet litert-torch==0.10.0
	$(ONNX2TF_PYTHON) -m venv $(BUILD)/peers/onnx2tf
	$(BUILD)/peers/onnx2tf/bin/pip install --quiet onnx2tf==2.6.9

# Adding 0 to a null pointer is harmless, and has been defined since, but older Clangs report it as an overflow.
ASAN = -O1 -gline-tables-only -fsanitize=address,undefined -fno-sanitize=pointer-overflow -fno-sanitize-recover=all
TSAN = -O1 -g -fsanitize=thread

# $(call variant,FOLDER,CMAKE FLAGS,TARGETS) builds in a folder of its own, and $(call ctest,FOLDER) tests there.
variant = cmake -S . -B $(BUILD)/$1 -DNNFERRY_TESTS=ON $2 $(CMAKE_FLAGS) --log-level=NOTICE && \
	cmake --build $(BUILD)/$1 --parallel $(JOBS) --target $3 -- -s
ctest = cd $(BUILD)/$1 && ctest --output-on-failure --no-tests=error --parallel $(JOBS)
clang = -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=None -DNNFERRY_WERROR=ON -DCMAKE_C_FLAGS='$1'

# The quick tier needs only a compiler, CMake and cmocka. Optimizing would take longer than the tests do.
check:
	@$(call variant,check,-DCMAKE_BUILD_TYPE=None,checks)
	@$(call ctest,check)

sanitize: ready
	@$(call variant,asan,$(call clang,$(ASAN)),checks nnferry_command)
	@$(call ctest,asan)
	$(RUN) python tests/builds/compare.py $(BUILD)/asan/nnferry

sanitize-threads:
	@$(call variant,tsan,$(call clang,$(TSAN)),test_threads)
	@$(call ctest,tsan) -R test_threads

fuzz: ready
	@$(call variant,fuzzers,$(call clang,$(ASAN) -fsanitize=fuzzer-no-link),$(addprefix fuzz_,$(FUZZERS)))
	$(RUN) python tests/fuzz/run.py $(BUILD)/fuzzers/fuzz $(FUZZ_SECONDS) $(FUZZERS)

# ---- Other systems. One toolchain builds for them all, and needs nothing but Python. ----

TOOLS = $(abspath $(BUILD))/tools
WITH_TOOLS = PATH="$(TOOLS)/bin:$$PATH"

$(TOOLS)/ready: tools/requirements.txt
	$(PYTHON) -m venv $(TOOLS)
	$(TOOLS)/bin/pip install --quiet -r $<
	@touch $@

# $(call cross,FOLDER,ZIG TARGET,CMAKE FLAGS,TARGETS) builds in a folder of its own.
cross = export $(WITH_TOOLS) && cmake -S . -B $(BUILD)/$1 -G Ninja --toolchain $(CURDIR)/cmake/zig.cmake \
	-DZIG_PYTHON=$(TOOLS)/bin/python -DZIG_TARGET=$2 -DNNFERRY_WERROR=ON $3 $(CMAKE_FLAGS) --log-level=NOTICE && \
	cmake --build $(BUILD)/$1 --parallel $(JOBS) --target $4 -- --quiet

wheels: $(TOOLS)/ready
	$(WITH_TOOLS) python tools/wheels.py dist $(SYSTEMS)

windows: $(TOOLS)/ready
	@$(call cross,windows,x86_64-windows-gnu,-DNNFERRY_TESTS=ON -DCMAKE_CROSSCOMPILING_EMULATOR=wine,all)

web: $(TOOLS)/ready
	@$(call cross,wasm,wasm32-wasi,,all)
	rm -rf $(BUILD)/web
	$(TOOLS)/bin/cmake --install $(BUILD)/wasm --prefix $(BUILD)/web

serve: web
	$(PYTHON) -m http.server --bind 127.0.0.1 --directory $(BUILD)/web $(PORT)

# With musl the tests are static, so qemu needs no libraries for them.
test-aarch64: packages $(TOOLS)/ready
	@$(call cross,aarch64,aarch64-linux-musl,-DNNFERRY_TESTS=ON -DCMAKE_CROSSCOMPILING_EMULATOR=qemu-aarch64,checks)
	@$(call ctest,aarch64)

test-wheels: ready wheels
	$(RUN) pytest -q tests/systems/test_wheels.py

test-windows: ready windows
	@$(MAKE) -s wheels SYSTEMS=windows-x86_64
	@tools/install_wine.sh $(VENV)/rigs/windows $(BIN)/python
	$(RUN) pytest -q -n $(JOBS) tests/systems/test_windows.py

test-web: ready web
	$(BIN)/pip install --quiet -r tests/systems/requirements.txt
	$(RUN) pytest -q tests/systems/test_web.py

# ---- Style ----

SCRIPT_TOOLS = $(abspath $(VENV))/script-tools
ON_SCRIPTS = cd web && micromamba run -p $(SCRIPT_TOOLS)
TIDY = clang-tidy --quiet --experimental-custom-checks
# This build has no command for another system's files, so they get their flags here.
WINDOWS_FILES = $(wildcard src/os/windows*.c)
WEB_FILES = src/os/web.c $(wildcard src/web/*.c)
OWN_FILES = $(filter-out $(WINDOWS_FILES) $(WEB_FILES),$(filter %.c,$(C_FILES)))

$(SCRIPT_TOOLS)/ready: tools/script_tools.txt
	micromamba create --quiet -y -p $(SCRIPT_TOOLS) -c conda-forge --file $<
	@touch $@

lint: ready $(SCRIPT_TOOLS)/ready
	$(RUN) clang-format --dry-run --Werror $(C_FILES)
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(ON_SCRIPTS) biome ci --error-on-warnings .
	$(ON_SCRIPTS) tsc
	$(RUN) $(TIDY) $(WINDOWS_FILES) -- -Isrc --target=x86_64-w64-windows-gnu -isystem /usr/share/mingw-w64/include
	$(RUN) $(TIDY) $(WEB_FILES) -- -Isrc -Iinclude -Wno-unknown-attributes
	printf '%s\n' $(OWN_FILES) | $(RUN) xargs -P $(JOBS) -n 8 $(TIDY) -p $(BUILD)

format: $(VENV)/ready $(SCRIPT_TOOLS)/ready
	$(RUN) clang-format -i $(C_FILES)
	$(RUN) ruff format .
	$(ON_SCRIPTS) biome check --write .

clean:
	rm -rf $(BUILD)
