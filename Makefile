# A thin front for CMake. Each target installs the packages that it needs.
BUILD ?= build
PYTHON ?= /usr/bin/python3
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
MAKEFLAGS += --no-print-directory

export PYTHON
export GPUWHY_VENDOR := $(abspath $(BUILD))/vendor

# $(call build_in,FOLDER,CMAKE OPTIONS)
build_in = cmake -S . -B $(1) -DCMAKE_RULE_MESSAGES=OFF -DCMAKE_TARGET_MESSAGES=OFF $(2) >/dev/null && \
           cmake --build $(1) --parallel $(JOBS) -- --quiet
test_in = (cd $(1) && ctest --output-on-failure) && \
          GPUWHY_BUILD=$(abspath $(1)) $(PYTHON) -m pytest -q $(PYTEST_FLAGS)

.PHONY: all run test test-plain test-sanitized test-tools lint format docs translations bench \
        check-gpu clean

all:
	@tools/packages.sh build
	@$(call build_in,$(BUILD))

# Records a short busy loop, so that there are threads to show.
run: all
	@timeout 5 sh -c 'while :; do :; done' & \
	$(BUILD)/gpuwhy record --duration 4 --filter pid:$$! --output $(BUILD)/demo/run-$$(date +%Y%m%d-%H%M%S).csv; \
	status=$$?; wait; exit $$status

test:
	@$(MAKE) test-plain
	@$(MAKE) test-sanitized

test-tools:
	@tools/packages.sh build test
	@$(call build_in,$(BUILD),-DGPUWHY_TESTS=ON)

test-plain: test-tools
	@tools/vendor_files.sh
	@$(call test_in,$(BUILD))

test-sanitized:
	@tools/packages.sh build test
	@tools/vendor_files.sh
	@$(call build_in,$(BUILD)/sanitized,-DGPUWHY_TESTS=ON -DGPUWHY_SANITIZE=address$(COMMA)undefined)
	@$(call test_in,$(BUILD)/sanitized)
COMMA := ,

lint:
	@tools/packages.sh build test lint
	@$(call build_in,$(BUILD)/lint-gcc,-DGPUWHY_TESTS=ON -DGPUWHY_WERROR=ON -DCMAKE_C_COMPILER=gcc)
	@$(call build_in,$(BUILD)/lint-clang,-DGPUWHY_TESTS=ON -DGPUWHY_WERROR=ON -DCMAKE_C_COMPILER=clang)
	@tools/lint.sh $(BUILD)/lint-clang $(JOBS)

format:
	@tools/packages.sh lint
	@find src include examples tests tools bench -name '*.[ch]' -exec clang-format -i {} +

docs: test-tools
	@$(BUILD)/column_reference > docs/columns.md

translations:
	@tools/packages.sh build
	@tools/translations.sh update

bench: test-tools
	@GPUWHY_BUILD=$(abspath $(BUILD)) $(PYTHON) bench/run.py $(BENCH_FLAGS)

# Needs an NVIDIA GPU and nvidia-smi.
check-gpu: all
	@python3 tools/check_gpu.py $(BUILD)/gpuwhy

clean:
	rm -rf $(BUILD)
