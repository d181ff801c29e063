PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip

.PHONY: demo test cuda lint install

demo: install
	$(BIN)/fusion-heads demo

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest -n logical --maxprocesses 4 --dist worksteal

cuda: install
	$(BIN)/python benchmark/speed/cuda.py
	$(BIN)/fusion-heads report

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

install: .venv/installed

# mmcv asks for OpenCV's GUI build, which needs libGL. Both builds write the same files, so the swap comes last.
.venv/installed: pyproject.toml constraints.txt fusion_heads/compat/mmcv_ext.py
	$(PYTHON) -m venv .venv
	$(PIP) install --prefer-binary -c constraints.txt -e ".[dev]"
	$(PIP) uninstall -y opencv-python
	$(PIP) install --force-reinstall --no-deps -c constraints.txt opencv-python-headless
	touch $@
