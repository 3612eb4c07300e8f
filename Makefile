# Short cuts over CMake. Each first installs the Debian packages that are missing.
BUILD ?= build
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
# For the benchmarks: where the peers are installed, which rows run, and how. ARGS is passed on.
PEERS ?= $(BUILD)/peers
ROWS ?=
SCALE ?= 1
CORES ?= 1 2
PASSES ?= 1

# $(call build,FOLDER,TARGETS,CMAKE OPTIONS)
define build
	@tools/setup.sh
	@cmake -S . -B $(1) $(if $(wildcard $(1)/CMakeCache.txt),,-G Ninja) --log-level=WARNING $(3)
	cmake --build $(1) -j $(JOBS) --target $(2)
endef
# Tests run side by side, so a thread that waits must give up its core.
CTEST = OMP_WAIT_POLICY=passive ctest -j $(JOBS) --output-on-failure --no-tests=error --test-dir
SANITIZERS = -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
SANITIZED = -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS="-O1 -g1 $(SANITIZERS)"
COVERED = -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS="-Og --coverage"

.PHONY: all demo test test-huge install docs lint sanitize coverage mutants bench bench-programs bench-ops bench-sparse bench-solvers clean

all:
	@tools/setup.sh @optional
	$(call build,$(BUILD),all)

demo:
	$(call build,$(BUILD),example_demo)
	$(BUILD)/examples/demo

test: all
	$(CTEST) $(BUILD) $(ARGS)

# It needs 12 GB of memory.
test-huge:
	$(call build,$(BUILD),test_huge)
	$(BUILD)/tests/huge --jobs 1 $(ARGS)

install:
	$(call build,$(BUILD),libraries)
	cmake --install $(BUILD) $(if $(PREFIX),--prefix $(PREFIX))

docs:
	@tools/setup.sh doxygen
	mkdir -p $(BUILD)
	AG_DOCS=$(BUILD)/docs doxygen tools/Doxyfile

lint: all
	tools/lint.sh $(BUILD)

# Without abort_on_error, Criterion exits with 0 after a leak.
sanitize:
	$(call build,$(BUILD)/sanitize,all,$(SANITIZED))
	ASAN_OPTIONS=abort_on_error=1:allocator_may_return_null=1 $(CTEST) $(BUILD)/sanitize $(ARGS)

# Counting slows the kernels down, so the checker leaves the benchmark's large rows out.
coverage:
	@tools/setup.sh gcovr
	$(call build,$(BUILD)/coverage,library_tests,$(COVERED))
	find $(BUILD)/coverage -name '*.gcda' -delete
	CRITERION_TEST_PATTERN='!(quiet/benchmark_workloads)' \
	    $(CTEST) $(BUILD)/coverage/tests -E 'example|gradbench|nist' $(ARGS)
	gcovr -j $(JOBS) --filter src/ --fail-under-line 95 --print-summary \
	    --html-details $(BUILD)/coverage/index.html $(BUILD)/coverage/CMakeFiles

mutants:
	@tools/setup.sh @optional python3
	python3 -B tools/mutants/run.py $(BUILD)/mutants $(ARGS) --jobs $(JOBS)

# $(call compare,NAME,SCRIPT,CORES)
compare = python3 -B bench/python/$(2).py '$(ROWS)' --cores $(3) --passes $(PASSES) --build $(BUILD) \
    --peers $(PEERS) --save $(BUILD)/bench/$(1).jsonl $(ARGS)

# torch.compile calls g++.
bench:
	@tools/setup.sh python3 g++
	$(call build,$(BUILD),bench_peers bench_peak)
	$(call compare,peers,compare,$(CORES)) --scale $(SCALE) --chart $(BUILD)/bench/peers.svg

bench-programs bench-ops bench-sparse bench-solvers: bench-%:
	@tools/setup.sh python3
	$(call build,$(BUILD),bench_$(subst programs,peers,$*) bench_dispatch)
	$(call compare,$*,compare_$*,$(lastword $(CORES)))

clean:
	rm -rf $(BUILD)
