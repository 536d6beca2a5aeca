PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
EXTRAS := box2d,coinrun,dev,dinov2,docs,download,hdf5,lerobot,minari,minigrid,mujoco,ray,recurrent,retro,window
ONE_THREAD := OMP_NUM_THREADS=1 OPENCV_FOR_THREADS_NUM=1
# In the files' own order, one worker makes the shared route before the other needs it.
TWO_WORKERS := --numprocesses 2 --dist loadfile --no-loadscope-reorder

.PHONY: demo test test-main test-robots test-quick test-lowest lint docs tutorials

demo: .venv/installed
	$(BIN)/playalong demo

# The robots' tests are mostly one long run, which would leave a core idle.
test: .venv/installed-dev .venv-robots/installed
	$(MAKE) --jobs 2 test-main test-robots

test-main: .venv/installed-dev
	$(ONE_THREAD) $(BIN)/python -m pytest $(TWO_WORKERS)

test-robots: .venv/installed-dev .venv-robots/installed
	PYTHONPATH=$(CURDIR)/.venv-robots $(ONE_THREAD) $(BIN)/python -m pytest \
		tests/robots tests/games/test_mujoco.py

test-quick: .venv/installed-dev
	$(ONE_THREAD) $(BIN)/python -m pytest $(TWO_WORKERS) -m "not expensive"

test-lowest:
	$(PYTHON) -m venv --clear .venv-lowest
	.venv-lowest/bin/pip install --quiet --constraint constraints-lowest.txt --editable '.[$(EXTRAS)]'
	$(ONE_THREAD) .venv-lowest/bin/python -m pytest $(TWO_WORKERS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# ruff, on the PATH, lays out the signatures.
docs: .venv/installed-dev
	NO_MKDOCS_2_WARNING=1 PATH=$(CURDIR)/$(BIN):$$PATH $(BIN)/mkdocs build

tutorials: .venv/installed-dev
	$(BIN)/python tools/render_tutorials.py

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "playalong needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[$(EXTRAS)]'
	touch $@ .venv/installed

.venv-robots/installed: constraints-robots.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-deps --upgrade --target .venv-robots -r $<
	touch $@
