# In this folder:  conda env create -f environment.yml && conda activate tilelab && jupyter lab
name: tilelab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.14
  - numpy>=2
  - matplotlib-base>=3.8
  - pillow>=11.3
  - pillow-heif
  - ipython>=7.34
  - ipywidgets>=7.7
  - nbformat>=5.9
  - pygments>=2.15
  - tqdm>=4.66
  - cloudpickle>=2.2
  - packaging>=23
  - psutil>=5.9
  - tifffile>=2024.8
  - jupyterlab>=4
  - nbclient
  - nbconvert-core>=7.10
  - ipykernel
  - pip
  # The GPU packages come through pip, whose markers leave them out on macOS; this file has no
  # such thing. The CUDA 12 wheels run on CUDA 13 drivers too.
  - pip:
      - -e .[cuda12,lab,heic]
