ifeq ($(OS),Windows_NT)
PYTHON ?= python
SCRIPTS := Scripts
else
PYTHON ?= python3
SCRIPTS := bin
endif
VENV ?= .venv
BIN := $(VENV)/$(SCRIPTS)
LOWEST := $(VENV)/lowest
H100 := $(VENV)/h100
PYTEST := $(BIN)/python -m pytest -n auto --maxprocesses 4 --dist worksteal

.PHONY: demo test test-slow test-lowest lint notebooks docs bench gpu-check gpu-compile clean

demo: $(VENV)/.base
	mkdir -p out
	$(BIN)/arraygfx render notebooks/still_life.py -o out/still_life.png --samples 3
	$(BIN)/arraygfx render notebooks/bloom.py -o out/bloom.png
	@echo "Wrote out/still_life.png and out/bloom.png"

test: $(VENV)/.dev
	$(PYTEST) -m "not slow"

test-slow: $(VENV)/.dev
	$(PYTEST) -m slow

# Files, text and sliders, with each dependency at the bound that we declare.
test-lowest: $(VENV)/.dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip compile --quiet --python $(LOWEST) --resolution lowest-direct --only-binary :all: \
	    --extra colmap --extra exr --extra mesh --extra video --extra text --extra notebooks pyproject.toml > $(LOWEST)/pins.txt
	$(BIN)/uv pip install --quiet --python $(LOWEST) -r $(LOWEST)/pins.txt \
	    manifold3d pypng pytest pytest-xdist resvg-py shapely
	$(PYTEST:$(BIN)/%=$(LOWEST)/$(SCRIPTS)/%) -m "not slow" tests/sdf/meshes tests/sdf/views \
	    tests/io tests/raster/pictures/test_text.py \
	    tests/app/test_display.py::test_in_a_real_kernel

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

notebooks: $(VENV)/.dev
	$(BIN)/python notebooks/run.py

docs: $(VENV)/.dev
	$(BIN)/python -m mkdocs build --strict
	@echo "Wrote out/site/index.html"

bench: $(VENV)/.base
	$(BIN)/python benchmarks/run.py

# For a machine with an NVIDIA GPU. CuPy runs the hand-written marcher.
GPU_BENCHMARKS := march-twelve-gpu render-twelve gradient-twelve blobs-2048 gradient-blobs-2048 \
    batch-fills batch-strokes batch-views batch-sketches
gpu-check: $(VENV)/.dev
	$(BIN)/python -m pip install --quiet --editable ".[cuda]" cupy-cuda12x
	export XLA_PYTHON_CLIENT_PREALLOCATE=false; \
	$(BIN)/python benchmarks/gpu_check.py && \
	$(BIN)/python benchmarks/run.py $(GPU_BENCHMARKS) && \
	ARRAYGFX_GPU_KERNEL=1 $(BIN)/python benchmarks/run.py march-twelve-gpu render-twelve

# For any Linux machine. The plugin has its own environment, or every JAX would look for a GPU.
gpu-compile: $(H100)/.ready
	$(H100)/$(SCRIPTS)/python benchmarks/gpu_compile.py $(ONLY)

clean:
	rm -rf $(VENV) out build dist *.egg-info

$(H100)/.ready: pyproject.toml
	$(PYTHON) -m venv $(H100)
	$(H100)/$(SCRIPTS)/python -m pip install --quiet --editable ".[text]" "jax[cuda13-local]" \
	    absl-py matplotlib nvidia-cuda-nvcc nvidia-nvvm pytest
	touch $@

$(VENV)/.base: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.dev: $(VENV)/.base
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
