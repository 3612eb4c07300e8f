# Short cuts over CMake. Each first installs the Debian packages that are missing.
BUILD ?= build
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
# For the benchmarks: where the peers are installed, which rows run, and how. ARGS is passed on.
PEERS ?= $(BUILD)/peers
ROWS ?=
SCALE ?= 1
CORES ?= 1 2
PASSES ?= 1
# For `make bench-statistics`: a folder with posteriordb's data sets. Without it, data are drawn.
STATISTICS_DATA ?=
# For `make bench-chart`: what to call this machine.
MACHINE ?= this machine
# For `make fuzz`: which folder of tests/, and for how long.
FUZZ ?= npy_files
FUZZ_SECONDS ?= 60

# $(call build,FOLDER,TARGETS,CMAKE OPTIONS)
define build
	@tools/setup.sh
	@CMAKE_GENERATOR=Ninja cmake -S . -B $(1) --log-level=WARNING $(3)
	cmake --build $(1) -j $(JOBS) --target $(2)
endef
# Tests run side by side, so a thread that waits must give up its core.
CTEST = OMP_WAIT_POLICY=passive ctest -j $(JOBS) --output-on-failure --no-tests=error --test-dir
SANITIZED = -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=None -DAG_SANITIZE
SANITIZER_PACKAGES = clang libclang-rt-dev libomp-dev llvm lld
COVERED = -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS="-Og --coverage"

.PHONY: all demo test test-huge install docs lint sanitize fuzz coverage mutants bench bench-networks bench-programs bench-ops bench-sparse bench-solvers bench-control bench-export bench-statistics bench-chart clean

all:
	@tools/setup.sh @optional
	$(call build,$(BUILD),all,--log-level=NOTICE)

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

# Without abort_on_error, Criterion exits with 0 after a leak. MPI leaks in hwloc's PCI plugin.
sanitize fuzz: export ASAN_OPTIONS = abort_on_error=1:allocator_may_return_null=1
sanitize fuzz: export UBSAN_OPTIONS = print_stacktrace=1
sanitize: export HWLOC_COMPONENTS = -pci
sanitize: export TSAN_OPTIONS = halt_on_error=1:ignore_noninstrumented_modules=1
sanitize:
	@tools/setup.sh @optional $(SANITIZER_PACKAGES)
	$(call build,$(BUILD)/sanitize,all,$(SANITIZED)=address)
	$(CTEST) $(BUILD)/sanitize $(ARGS)
	$(call build,$(BUILD)/threads,test_threads,$(SANITIZED)=thread)
	OMP_NUM_THREADS=3 $(CTEST) $(BUILD)/threads -R '^threads$$'

# Random programs come from seeds, and need neither libFuzzer nor a sanitizer.
ifeq ($(FUZZ),differential)
FUZZ_SEED ?= $(shell date +%s)000
fuzz:
	@tools/setup.sh tcc
	$(call build,$(BUILD),test_differential)
	AG_FUZZ_SECONDS=$(FUZZ_SECONDS) AG_FUZZ_SEED=$(FUZZ_SEED) OMP_WAIT_POLICY=passive \
	    $(BUILD)/tests/differential --filter 'fuzzer/*'
else
fuzz:
	@tools/setup.sh $(SANITIZER_PACKAGES)
	$(call build,$(BUILD)/sanitize,fuzz_$(FUZZ),$(SANITIZED)=address)
	mkdir -p $(BUILD)/corpus/$(FUZZ)
	$(BUILD)/sanitize/tests/fuzz_$(FUZZ) $(BUILD)/corpus/$(FUZZ) -artifact_prefix=$(BUILD)/ \
	    -max_total_time=$(FUZZ_SECONDS) -max_len=1500 -timeout=30 \
	    $(addprefix -dict=,$(wildcard tests/$(FUZZ)/*.dict)) $(ARGS)
endif

# From scratch, since gcovr would count files that are gone. Counting slows the kernels down, so the
# checker leaves the benchmark's rows out.
coverage:
	@tools/setup.sh @optional gcovr
	rm -rf $(BUILD)/coverage
	$(call build,$(BUILD)/coverage,library_tests,$(COVERED))
	CRITERION_TEST_PATTERN='!(quiet/benchmark_workloads)' \
	    $(CTEST) $(BUILD)/coverage/tests -E 'example|gradbench|nist' $(ARGS)
	gcovr -j $(JOBS) --filter src/ --fail-under-line 95 --print-summary \
	    --html-details $(BUILD)/coverage/index.html $(BUILD)/coverage/CMakeFiles

mutants:
	@tools/setup.sh @optional python3
	python3 -B tools/mutants/mutants.py $(BUILD)/mutants $(ARGS) --jobs $(JOBS)

# $(call compare,NAME,SCRIPT,CORES)
compare = python3 -B bench/python/$(2).py '$(ROWS)' --cores $(3) --passes $(PASSES) --build $(BUILD) \
    --peers $(PEERS) --save $(BUILD)/bench/$(1).jsonl $(ARGS)

# torch.compile calls g++.
bench:
	@tools/setup.sh python3 g++
	$(call build,$(BUILD),bench_peers bench_peak)
	$(call compare,peers,compare,$(CORES)) --scale $(SCALE)

bench-networks:
	@tools/setup.sh python3 g++
	$(call build,$(BUILD),bench_networks)
	$(call compare,networks,compare_networks,$(CORES))

bench-programs bench-ops bench-sparse bench-solvers: bench-%:
	@tools/setup.sh python3
	$(call build,$(BUILD),bench_$(subst programs,peers,$*) bench_dispatch)
	$(call compare,$*,compare_$*,$(lastword $(CORES)))

bench-control:
	@tools/setup.sh python3 g++ libceres-dev coinor-libipopt-dev
	$(call build,$(BUILD),bench_control bench_planning bench_sparse_models bench_stiff)
	$(call compare,control,compare_control,1)

bench-export:
	@tools/setup.sh python3
	$(call build,$(BUILD),bench_export)
	$(call compare,export,compare_export,1)

bench-statistics:
	@tools/setup.sh python3 g++ libtbb-dev libsuitesparse-dev r-cran-tmb r-cran-jsonlite r-cran-rcppeigen
	$(call build,$(BUILD),bench_statistics)
	$(call compare,statistics,compare_statistics,1) --data '$(STATISTICS_DATA)'

# From what bench, bench-networks, bench-control and bench-statistics have saved.
bench-chart:
	python3 -B bench/python/chart.py '$(MACHINE)' --saved $(BUILD)/bench --peers $(PEERS) >$(BUILD)/bench/speed.svg

clean:
	rm -rf $(BUILD)
