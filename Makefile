# Each target makes the environment that it needs, in .venv.
PYTHON ?= python$(shell cat $(dir $(lastword $(MAKEFILE_LIST))).python-version)
# point-cloud-utils, with which `make bench` compares, has no build for a newer Python.
PEER_PYTHON ?= python3.13
VENV := .venv
BIN := $(VENV)/bin

# Paths reach the shell as variables and not as text, so any name is safe. One may start with ~/.
home = $(if $(filter ~/%,$(firstword $1)),$(HOME)$(subst ^~,,^$1),$1)
export PACK_SOURCE := $(call home,$(value SOURCE))
export PACK_OUT := $(call home,$(value OUT))

# $(call pack,preset,default folder)
define pack
	@test -n "$$PACK_SOURCE" || { echo "Name the data: make $@ SOURCE=path/to/folder-or.zip" >&2; exit 2; }
	$(BIN)/modelnet-tool pack --config $1 $(FLAGS) -- "$$PACK_SOURCE" "$${PACK_OUT:-data/$2}"
endef

.PHONY: help demo test test-lowest lint bench modelnet40 modelnet10 pointnet-1024 modelnet40-text \
	point-bert shapenet-part shapenet55 objaverse pcn s3dis

help: ## List the targets
	@sed -n 's/^\([a-z0-9-]*\):.*## /\1	/p' Makefile | expand -t 18
	@echo "Data sets take SOURCE=..., and optionally OUT=... and FLAGS='--seed 1'."

demo: $(VENV)/with-plot ## Generate furniture and rooms, pack them for the five tasks, and draw those
	$(BIN)/python benchmarks/furniture.py demo/models --painted --each 10
	$(BIN)/python benchmarks/furniture.py demo/rooms --rooms 3
	$(BIN)/modelnet-tool pack demo/models demo/classes --overwrite
	$(BIN)/modelnet-tool pack demo/models demo/parts --layout part --val-fraction 0.2 --overwrite
	$(BIN)/modelnet-tool pack demo/models demo/colours --colors --points 8192 --overwrite
	$(BIN)/modelnet-tool pack demo/models demo/scans --layout pcn --val-fraction 0.2 --overwrite
	$(BIN)/modelnet-tool pack demo/rooms demo/scenes --layout pointcept --voxel 0.03 --val-fraction 0.3 --overwrite
	$(BIN)/modelnet-tool inspect demo/parts --plot demo/parts.html --quiet
	$(BIN)/python docs/draw_tasks.py demo demo/tasks.png
	@echo "The pictures are demo/tasks.png, and demo/parts.html, which you can turn"

test: $(VENV)/with-dev ## Run the tests
	$(BIN)/pytest --numprocesses auto --dist worksteal

test-lowest: $(VENV)/with-dev ## Run the tests with the oldest libraries that pyproject.toml allows
	$(BIN)/pip install --quiet uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(VENV)/lowest
	$(BIN)/uv pip install --quiet --python $(VENV)/lowest --resolution lowest-direct --editable ".[dev]"
	$(VENV)/lowest/bin/python -m pytest --numprocesses auto --dist worksteal

lint: $(VENV)/with-dev ## Check style and types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(VENV)/with-bench $(VENV)/with-peers ## Time everything beside its fastest peer; SOURCE is optional
	$(BIN)/python benchmarks/speed.py $${PACK_SOURCE:+"$$PACK_SOURCE"} $(FLAGS)

modelnet40: $(VENV)/with-plot ## ModelNet40, as PointNet's official shards
	$(call pack,modelnet40,modelnet40_ply_hdf5_2048)

modelnet10: $(VENV)/with-plot ## ModelNet10, in the same way
	$(call pack,modelnet10,modelnet10_ply_hdf5_2048)

pointnet-1024: $(VENV)/with-plot ## ModelNet40 with 1024 points, as in the PointNet paper
	$(call pack,pointnet-1024,modelnet40_ply_hdf5_1024)

modelnet40-text: $(VENV)/with-plot ## ModelNet40 as 10,000-point text files with normals
	$(call pack,modelnet40-text,modelnet40_normal_resampled)

point-bert: $(VENV)/with-plot ## That text set, with the cache of Point-BERT and Point-MAE
	$(call pack,point-bert,modelnet40_normal_resampled)

shapenet55: $(VENV)/with-plot ## ShapeNetCore, as the .npy files of ShapeNet55
	$(call pack,shapenet55,ShapeNet55)

pcn: $(VENV)/with-plot ## Meshes, as complete clouds and partial scans for shape completion
	$(call pack,pcn,PCN)

objaverse: $(VENV)/with-all ## Textured models, as PointLLM's 8192 coloured points each
	$(call pack,objaverse,objaverse_8192)

shapenet-part: $(VENV)/with-plot ## ShapeNet-part, as PointNet's part segmentation shards
	$(call pack,shapenet-part,shapenet_part_seg_hdf5_data)

s3dis: $(VENV)/with-plot ## The raw S3DIS download, as PointNet's blocks of rooms
	$(call pack,s3dis,indoor3d_sem_seg_hdf5_data)

$(VENV)/with-peers: pyproject.toml | $(VENV)/with-bench
	$(PEER_PYTHON) -m venv --without-pip $(VENV)/peers
	$(BIN)/pip --python $(VENV)/peers install --quiet --group peers
	touch $@

$(VENV)/with-%: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
