import shutil
import sys

import pytest

from ship.course_files import copy_checkout
from ship.environments import Environment, find_python, run, unavailable

# From Colab's published package lists of 2026-08-19.
COLAB_PYTHON = "3.13"
COLAB = (
    "ipywidgets==7.7.1",
    "ipython==7.34.0",
    "ipykernel==6.17.1",
    "numpy==2.1.3",
    "matplotlib==3.10.0",
    "pillow==11.3.0",
)
COLAB_GPU = (
    "cupy-cuda12x==14.0.1",
    "nvidia-cuda-nvrtc-cu12==12.8.*",
    "nvidia-cuda-runtime-cu12==12.8.*",
    "nvtx==0.2.16",
)


@pytest.fixture(scope="session")
def package_index():
    probe = ("--dry-run", "--ignore-installed", "--no-deps", "--retries=1", "--timeout=10")
    if run(sys.executable, "-m", "pip", "install", *probe, "hatchling", check=False).returncode:
        unavailable("needs pip and a package index to build an environment")


@pytest.fixture(scope="session")
def colab_base(package_index, tmp_path_factory):
    """Colab's CPU runtime, built once and never changed: tests install into layers over it."""
    pytest.importorskip("jupyter_client")
    python = find_python(COLAB_PYTHON)
    if not python and sys.version_info >= (3, 14):
        unavailable(f"needs Python {COLAB_PYTHON} or older for Colab's package versions")
    base = Environment.create(tmp_path_factory.mktemp("colab"), python or sys.executable)
    base.install(*COLAB, "notebook<7", "pytest", "hypothesis")  # notebook 7 brings all JupyterLab
    yield base
    shutil.rmtree(base.folder)


@pytest.fixture
def colab_cpu(colab_base, tmp_path_factory):
    """A fresh CPU runtime."""
    layer = colab_base.layer(tmp_path_factory.mktemp("colab_cpu"))
    yield layer
    shutil.rmtree(layer.folder)


@pytest.fixture(scope="session")
def colab_gpu(colab_base, tmp_path_factory):
    """The packages of the GPU runtime. Whether there is a GPU is up to this machine."""
    if sys.platform != "linux":
        pytest.skip("CuPy has no wheels for this platform")
    layer = colab_base.layer(tmp_path_factory.mktemp("colab_gpu"))
    layer.install(*COLAB_GPU)
    yield layer
    shutil.rmtree(layer.folder)


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """The working tree as a git repository of one commit."""
    if not shutil.which("git"):
        unavailable("needs git")
    folder = copy_checkout(tmp_path_factory.mktemp("repository"))
    git = ("git", "-c", "user.name=test", "-c", "user.email=test", "-c", "commit.gpgsign=false")
    for step in ("init", "-q"), ("add", "."), ("commit", "-q", "--no-verify", "-m", "The course"):
        run(*git, *step, cwd=folder)
    return folder


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """A copy of the checkout, as the working folder."""
    folder = copy_checkout(tmp_path / "checkout")
    monkeypatch.chdir(folder)
    return folder
