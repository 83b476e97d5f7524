"""Run `edgeelm` as on a Raspberry Pi, where only NumPy, click, pyserial and onnxruntime are installed.

EDGEELM_LIGHT names the `edgeelm` of such an install, as `.ci/run` makes one. Without it, this file is the command: it
hides every other package from the Python that runs the tests.
"""

import os
import subprocess
import sys
from pathlib import Path

INSTALLED = {"edgeelm", "numpy", "click", "serial", "onnxruntime"}
COMMAND = [os.environ["EDGEELM_LIGHT"]] if "EDGEELM_LIGHT" in os.environ else [sys.executable, "-P", __file__]


def light(*args, status=0, **options):
    """Run a command to its end, and demand the exit status and no traceback."""
    done = subprocess.run([*COMMAND, *map(str, args)], capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def _hide_other_packages():
    from importlib.machinery import PathFinder

    class LightFinder(PathFinder):
        @classmethod
        def find_spec(cls, name, path=None, target=None):
            spec = super().find_spec(name, path, target)
            places = [spec.origin or "", *(spec.submodule_search_locations or ())] if spec else []
            is_other = name.partition(".")[0] not in INSTALLED and any("-packages" in place for place in places)
            return None if is_other else spec

    sys.meta_path[sys.meta_path.index(PathFinder)] = LightFinder


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parent.parent))
    _hide_other_packages()
    from edgeelm.cli.main import main

    main(prog_name="edgeelm")
