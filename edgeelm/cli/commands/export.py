from dataclasses import asdict
from pathlib import Path

import click

from edgeelm.cli.options import PATH, board_option, force_option, json_option, model_argument, precision_option
from edgeelm.cli.terminal import aligned, show


@click.command()
@model_argument
@click.option("--onnx", is_flag=True, help="Write NAME.onnx.")
@click.option("--plain", is_flag=True, help="Make it a graph for other runtimes: one row in, scores out.")
@click.option("--c-header", is_flag=True, help="Write NAME.h.")
@click.option("--c-library", is_flag=True, help="Write a short NAME.h and NAME.c, for many files or other languages.")
@click.option("--loadable", is_flag=True, help="Make the C open its weights at run time, and write NAME.weights.")
@click.option("--weights", type=PATH, metavar="FILE", help="Write the weights here, for firmware that is --loadable.")
@click.option("--arduino", is_flag=True, help="Write a library folder for Arduino and PlatformIO.")
@precision_option
@board_option
@click.option("--frozen", is_flag=True, help="Leave out the learning code of a --learnable model.")
@click.option("--name", metavar="NAME", help="Of the files and C symbols (default: the model file's).")
@click.option("-o", "--output", "directory", metavar="DIR", type=PATH, default=".", help="Where to write (default: .).")
@force_option
@json_option
def command(
    model_path: Path,
    onnx: bool,
    plain: bool,
    c_header: bool,
    c_library: bool,
    loadable: bool,
    weights: Path | None,
    arduino: bool,
    precision: str | None,
    board: str | None,
    frozen: bool,
    name: str | None,
    directory: Path,
    force: bool,
    as_json: bool,
) -> None:
    """Write the model as ONNX or C, and check the result.

    With no format chosen, it writes NAME.onnx and NAME.h. If either disagrees with the model, nothing is written.
    NAME.check.npz, written beside them, lets check and bench run on the device.
    --board leaves only that processor's kernels in the header, beside the portable ones.
    An integer header that is far less accurate than the model needs --force.

    \b
    Example:
      edgeelm export --onnx --c-header
      edgeelm export pump.elm --arduino --precision int -o ~/Arduino/libraries
      edgeelm export pump.elm --c-library --loadable
      edgeelm export june.elm --weights june.weights
    """
    from edgeelm.harness.exporting import export_model
    from edgeelm.runtime.loading import load

    name = model_path.stem if name is None else name
    model = load(model_path).frozen() if frozen else load(model_path)
    export = export_model(
        model,
        directory,
        name,
        onnx=onnx,
        c_header=c_header,
        c_library=c_library,
        loadable=loadable,
        weights=weights,
        arduino=arduino,
        precision=precision,
        plain=plain,
        board=board,
        force=force,
    )
    rows = [(f"Wrote {file.path}", file.parity.describe() if file.parity else "not checked") for file in export.files]
    rows += [(f"Wrote {path}", purpose) for path, purpose in export.companions]
    lines = aligned([*rows, (f"Wrote {export.check_file}", "copy it along, for check and bench")], left=2)
    if export.shape_id:
        lines.append(f"The shape id is {export.shape_id}. Firmware opens only weights that have its own.")
    if export.integer_score:
        lines.append(export.integer_score.describe())
    show(asdict(export), lines, as_json)
