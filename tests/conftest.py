import os

# The matrices in tests are small, and test workers already fill the cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from edgeelm.cli.main import main

settings.register_profile(
    "quick", max_examples=25, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

# The second tier: boards and cross compilers, the examples, and the longest runs of training.
SLOW = (
    "cli/test_capture.py",
    "cli/test_check.py",
    "cli/test_firmware.py",
    "estimators/test_elm.py",
    "estimators/test_family.py",
    "estimators/test_signals.py",
    "examples/",
    "export/c/",
    "export/test_arduino.py",
    "export/test_plain_onnx.py",
    "export/test_windows.py",
    "firmware/",
    "harm/test_privacy.py",
    "live/test_light.py",
    "report/page/",
    "test_manual.py",
    "test_tutorials.py",
    "training/test_efforts.py",
    "training/test_feature_search.py",
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.nodeid.removeprefix("tests/").startswith(SLOW):
            item.add_marker(pytest.mark.slow)


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run `edgeelm ARGS` in an empty folder, and demand the exit status and no traceback."""
    monkeypatch.chdir(tmp_path)

    def run(*args, status=0):
        result = CliRunner().invoke(main, [str(arg) for arg in args], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run
