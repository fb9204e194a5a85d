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
PYTEST := $(BIN)/python -m pytest -n auto --maxprocesses 4 --dist worksteal

.PHONY: demo test test-slow test-lowest lint notebooks docs bench clean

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
	    --extra mesh --extra video --extra text --extra notebooks pyproject.toml > $(LOWEST)/pins.txt
	$(BIN)/uv pip install --quiet --python $(LOWEST) -r $(LOWEST)/pins.txt \
	    pypng pytest pytest-xdist resvg-py shapely
	$(PYTEST:$(BIN)/%=$(LOWEST)/$(SCRIPTS)/%) -m "not slow" tests/sdf/test_meshes.py tests/sdf/test_mesh_files.py \
	    tests/shared/test_files.py tests/shared/test_animation.py tests/raster/test_text.py \
	    tests/shared/test_display.py::test_in_a_real_kernel

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

notebooks: $(VENV)/.dev
	$(BIN)/python notebooks/run.py

docs: $(VENV)/.dev
	$(BIN)/python -m mkdocs build --strict
	@echo "Wrote out/site/index.html"

bench: $(VENV)/.base
	$(BIN)/python benchmarks/run.py

clean:
	rm -rf $(VENV) out build dist *.egg-info

$(VENV)/.base: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.dev: $(VENV)/.base
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
