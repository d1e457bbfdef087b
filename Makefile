# A thin front for CMake. Each target installs the packages that it needs.
BUILD ?= build
PYTHON ?= /usr/bin/python3
PREFIX ?= /usr/local
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
WORKERS ?= $(shell echo $$(($(JOBS) < 4 ? 3 * $(JOBS) : 12)))
MAKEFLAGS += --no-print-directory

export PYTHON
export GPUWHY_VENDOR := $(abspath $(BUILD))/vendor

MACHINE := $(shell uname -m)
SINCE ?= HEAD
SOAK_ROUNDS ?= 12
FUZZ_FLAGS ?= -max_total_time=60
COMMA := ,
HASH := \#
UPLOT := $(abspath $(BUILD))/npm-build/node_modules/uplot
PORTABLE = $(BUILD)/portable/$(MACHINE)

# $(call build_in,FOLDER,CMAKE OPTIONS,TARGET)
build_in = tools/npm_packages.sh build $(BUILD)/npm-build && \
           cmake -S . -B $(1) -DCMAKE_RULE_MESSAGES=OFF -DCMAKE_TARGET_MESSAGES=OFF \
               -DGPUWHY_UPLOT=$(UPLOT) $(2) >/dev/null && \
           MAKEFLAGS= cmake --build $(1) --parallel $(JOBS) --target $(or $(3),all) -- --quiet
# Tests mostly wait, so there are more workers than cores.
pytest_in = GPUWHY_BUILD=$(abspath $(1)) $(PYTHON) -m pytest -q -n $(WORKERS) --dist loadgroup --durations=10 \
                $(PYTEST_FLAGS)
ctest_in = (cd $(1) && ctest --output-on-failure --parallel $(JOBS))
# Downloads wait for the network while the compiler has the cores.
side_by_side = $(MAKE) -j 2 $(1)

# Under sudo, the build stays its owner's.
as_owner = $(if $(and $(SUDO_UID),$(filter 0,$(shell id -u)),$(shell find . -prune -user $(SUDO_UID))), \
               sudo -u '$(HASH)$(SUDO_UID)')

.PHONY: all run install uninstall deb tarball wheel gpu-kit check test test-all prepare test-sanitized test-slow \
        test-threads test-packages test-needs slow-needs fetch-torch fetch-pythons fetch-py-spy test-tools \
        strict-build clang-build soak fuzz fuzz-briefly cross-macos cross-arm64 lint format docs translations bench \
        wheel-needs check-gpu check-fresh clean

all:
	@tools/packages.sh build
	@$(call build_in,$(BUILD))

# Records a small game with a real stall, and explains it.
run: all
	@rm -rf $(BUILD)/demo
	@$(BUILD)/gpuwhy run --interval 250 --listen-port 0 --output $(BUILD)/demo/stall -- $(BUILD)/examples/stall
	@echo
	@$(BUILD)/gpuwhy explain $(BUILD)/demo/stall

install:
	@tools/packages.sh build
	@$(as_owner) $(MAKE) all BUILD=$(BUILD)
	@DESTDIR='$(DESTDIR)' LINKS='$(LINKS)' tools/install.sh $(BUILD) '$(PREFIX)'

uninstall:
	@DESTDIR='$(DESTDIR)' tools/install.sh --undo '$(PREFIX)'

deb: all
	@tools/packages.sh deb
	@tools/deb.sh $(BUILD) $(BUILD)/dist

# These three need only glibc 2.28 where they run, and come from one build.
wheel: wheel-needs
	@tools/wheel.sh $(PORTABLE) $(BUILD)/wheel-builder $(BUILD)/dist $(JOBS)

tarball: wheel
	@tools/tarball.sh $(PORTABLE)/build $(BUILD)/dist

gpu-kit: wheel
	@tools/gpu_kit.sh $(PORTABLE)/build $(BUILD)

# With the headers of Python 3.12, Py_RETURN_NONE counts no reference, and older versions need one.
wheel-needs:
	@tools/packages.sh build $(if $(filter-out $(shell uname -m),$(MACHINE)),arm64)
	@tools/conda_packages.sh $(BUILD)/wheel-builder python=3.10 pip python-build=1 scikit-build-core=1.1 ninja \
	    auditwheel=6.6 patchelf
	@tools/portable_root.sh $(PORTABLE) $(MACHINE)

# Before each commit.
check:
	@tools/packages.sh build test lint
	@$(call side_by_side,test-needs strict-build)
	@tools/lint.sh $(BUILD) $(JOBS) $(SINCE)
	@$(MAKE) test

test: test-packages
	@$(call side_by_side,test-needs test-tools)
	@$(call ctest_in,$(BUILD))
	@$(call pytest_in,$(BUILD)) -m 'not slow'

test-all:
	@tools/stages.sh $(FIRST) test test-sanitized test-slow test-threads cross-macos cross-arm64 fuzz-briefly

# All that the later stages install and download, at once.
prepare:
	@tools/packages.sh build test lint slow deb arm64
	@$(call side_by_side,slow-needs strict-build)

test-packages:
	@tools/packages.sh build test

test-needs: test-packages
	@tools/vendor_files.sh
	@tools/promtool.sh $(BUILD)
	@tools/conda_packages.sh $(BUILD)/duckdb duckdb-cli=1.5
	@tools/npm_packages.sh test $(BUILD)/npm-test

slow-needs: test-needs
	@tools/packages.sh slow deb
	@tools/guest_kernels.sh $(BUILD)/kernels
	@$(MAKE) fetch-torch fetch-pythons wheel-needs

fetch-torch:
	@tools/conda_packages.sh $(BUILD)/torch pytorch-cpu=2.13 'libblas=*=*openblas'

fetch-py-spy:
	@tools/conda_packages.sh $(BUILD)/py-spy py-spy=0.4

fetch-pythons:
	@for version in 3.9 3.10 3.11 3.12 3.13 3.14; do \
	    tools/conda_packages.sh $(BUILD)/pythons/$$version python=$$version || exit 1; done
	@for version in 3.13 3.14; do \
	    tools/conda_packages.sh $(BUILD)/pythons/$${version}t python-freethreading=$$version || exit 1; done

test-tools: test-packages
	@$(call build_in,$(BUILD),-DGPUWHY_TESTS=ON)

# The folder keeps the option, so the tests use this same build.
strict-build: test-packages
	@$(call build_in,$(BUILD),-DGPUWHY_TESTS=ON -DGPUWHY_WERROR=ON)

# It shows clang's warnings, and has the fuzzers.
clang-build: test-packages
	@$(call build_in,$(BUILD)/fuzz,-DGPUWHY_TESTS=ON -DGPUWHY_WERROR=ON -DCMAKE_C_COMPILER=clang \
	    -DGPUWHY_SANITIZE=fuzzer-no-link$(COMMA)address$(COMMA)undefined)

test-sanitized: test-needs
	@$(call build_in,$(BUILD)/sanitized,-DGPUWHY_TESTS=ON -DGPUWHY_SANITIZE=address$(COMMA)undefined)
	@$(call ctest_in,$(BUILD)/sanitized)
	@$(call pytest_in,$(BUILD)/sanitized) -m 'not slow or also_sanitized'

# These compute, whereas the fast ones mostly wait.
test-slow: slow-needs test-tools
	@$(call pytest_in,$(BUILD)) -m slow -n $(shell echo $$(($(JOBS) + 1)))

# ThreadSanitizer cannot place its shadow memory under the address randomisation of recent kernels.
test-threads: test-needs
	@$(call build_in,$(BUILD)/threads,-DGPUWHY_TESTS=ON -DGPUWHY_SANITIZE=thread)
	@setarch -R env $(call pytest_in,$(BUILD)/threads) -m 'not slow' \
	    $(addprefix tests/cli/test_,probes.py scopes.py scopes_recorded.py run.py http.py engines.py \
	        nvidia.py waits.py drm_clients.py doctor.py amd_depth.py serve.py top.py)

soak: test-needs test-tools
	@SOAK_ROUNDS=$(SOAK_ROUNDS) $(call pytest_in,$(BUILD)) -m soak

cross-macos:
	@tools/packages.sh build
	@tools/npm_packages.sh build $(BUILD)/npm-build
	@tools/cross_macos.sh $(BUILD)/macos $(UPLOT) $(JOBS)

cross-arm64:
	@tools/packages.sh build arm64
	@tools/npm_packages.sh build $(BUILD)/npm-build
	@tools/cross_arm64.sh $(BUILD)/arm64 $(UPLOT) $(JOBS)

fuzz: clang-build
	@tools/fuzz.sh $(BUILD)/fuzz $(JOBS) $(FUZZ_FLAGS)

fuzz-briefly:
	@$(MAKE) fuzz FUZZ_FLAGS='-seed=1 -runs=50000'

lint:
	@tools/packages.sh build test lint
	@$(MAKE) strict-build clang-build
	@tools/lint.sh $(BUILD) $(JOBS)

format:
	@tools/packages.sh lint
	@find src include examples python tests tools bench \( -name '*.[ch]' -o -name '*.[ch]pp' -o -name '*.cu' \) \
	    -exec clang-format -i {} +

docs: test-tools
	@$(BUILD)/column_reference > docs/reference/columns.md

translations:
	@tools/packages.sh build
	@tools/translations.sh update

bench: test-tools
	@GPUWHY_BUILD=$(abspath $(BUILD)) $(PYTHON) bench/run.py $(BENCH_FLAGS)

# Needs an NVIDIA GPU.
check-gpu: all
	@tools/gpu_kit.sh $(BUILD) $(BUILD)
	@$(BUILD)/gpu-kit/check $(BUILD)/gpu-results

# Needs root. Tries the README's two commands on a minimal Debian 12.
check-fresh:
	@tools/packages.sh fresh
	@tools/fresh_machine.sh run test

clean:
	rm -rf $(BUILD)
