from dataclasses import asdict
from pathlib import Path

import click

from edgeelm.cli.options import PATH, json_option
from edgeelm.cli.terminal import show
from edgeelm.errors import EdgeElmError


@click.command()
@click.argument("path", metavar="FILE.onnx|FILE.h", type=PATH)
@click.option("--weights", type=PATH, metavar="FILE", help="For a loadable header to open (default: FILE.weights).")
@json_option
def command(path: Path, weights: Path | None, as_json: bool) -> None:
    """Check that an exported file gives the model's answers here.

    It runs the rows in FILE.check.npz, which export wrote beside the file, and exits with status 1 on a
    mismatch. A header is compiled with $CC and $CFLAGS (default: cc -O2), and a library with its FILE.c.

    \b
    Example:
      edgeelm check model.onnx
      CFLAGS=-Ofast edgeelm check model.h
      edgeelm check firmware/pump.h --weights june.weights
    """
    from edgeelm.harness import check

    parity = check(path, weights)
    show({"file": path, **asdict(parity)}, [f"{weights or path} {parity.describe()}"], as_json)
    if not parity.passed:
        raise EdgeElmError(f"{path}: {'; '.join(parity.problems)}. Do not deploy it as built here; export it again.")
