"""The second half of the set-up cell: add the packages that are missing, and change no other.

The cell installs tilelab alone and then runs this file by its path, because `import tilelab` may
not work yet. Colab has imported some of its own packages by then, so an upgrade would break
imports or force a restart.
"""

import importlib
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

PIP = (sys.executable, "-m", "pip", "--no-input", "--quiet", "--disable-pip-version-check")


def _name(requirement: str) -> str:
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement)[0]).lower()


def _installed() -> dict[str, str]:
    """Each package's version: the first on the path, which is the one that gets imported."""
    found = reversed(list(metadata.distributions()))
    return {_name(each.name): each.version for each in found if each.name}


def _pip_install(arguments: Sequence[str]) -> str | None:
    """Run pip, and give its complaint if it fails."""
    done = subprocess.run([*PIP, "install", *arguments], capture_output=True, text=True)
    importlib.invalidate_caches()
    return (done.stderr.strip() or "pip failed") if done.returncode else None


def _add(wanted: Sequence[str]) -> str | None:
    """Install those of `wanted` that are absent, with all that is present held where it is."""
    present = _installed()
    if not (missing := [each for each in wanted if _name(each) not in present]):
        return None
    pins = [f"{name}==={version}\n" for name, version in present.items()]
    with tempfile.TemporaryDirectory() as folder:
        constraints = Path(folder, "constraints.txt")
        constraints.write_text("".join(pins), encoding="utf-8")
        return _pip_install(["--prefer-binary", "--constraint", str(constraints), *missing])


def _add_what_tilelab_can_do_without() -> None:
    from tilelab.install import cuda_wheels

    extras = ["heic"]
    if cuda_wheels.first_gpu() and not cuda_wheels.installed_cupys():
        extras.append(f"cuda{cuda_wheels.suitable_cuda()}")
    for extra in extras:
        if _add([str(each) for each in cuda_wheels.requirements(extra)]):
            print(f"Going on without the {extra} extra, which pip could not add here.")

    for old in cuda_wheels.unmet(cuda_wheels.requirements()):
        # Headers are never imported, so newer ones can stand beside the host's.
        if old.name != "nvidia-cuda-cccl" or _pip_install(cuda_wheels.headers_beside()):
            have = cuda_wheels.installed_version(old.name)
            print(f"tilelab wants {old}, and left your {have} alone. Upgrade it if a cell fails.")


def main() -> None:
    needed = [each for each in metadata.requires("tilelab") or [] if "extra ==" not in each]
    try:
        if complaint := _add(needed):
            raise RuntimeError(
                f"{complaint}\nCould not install the packages that tilelab needs. "
                "Check the network, then run this cell again."
            )
        _add_what_tilelab_can_do_without()
    except BaseException:  # an interrupt too
        # Left in place, tilelab would make the set-up cell think that its work was done.
        subprocess.run([*PIP, "uninstall", "--yes", "tilelab"], capture_output=True)
        importlib.invalidate_caches()
        for name in [name for name in sys.modules if name.partition(".")[0] == "tilelab"]:
            del sys.modules[name]
        raise
    print(f"Installed tilelab {metadata.version('tilelab')}.")
