from pathlib import Path
from typing import Any

import click

from edgeelm.cli.options import (
    COUNT,
    PATH,
    context_options,
    counts_option,
    features_option,
    force_option,
    hop_option,
    json_option,
    seed_option,
    speed_options,
)
from edgeelm.cli.terminal import aligned, headed, labelled, show


@click.command()
@click.option("--channels", type=COUNT, required=True, metavar="N", help="Values in a row, or channels of a window.")
@click.option("--window", type=COUNT, metavar="N", help="Judge windows of N samples instead of single rows.")
@hop_option
@click.option("--sample-rate", type=float, metavar="HZ", help="Of the windows' samples.")
@click.option(
    "--false-alarm-rate", type=float, metavar="X", help="The share of healthy rows that it may flag. Default: 0.01."
)
@click.option(
    "--forgetting",
    type=float,
    default=1.0,
    metavar="X",
    help="Each new row multiplies the weight of older ones by X. Default: 1, which forgets nothing.",
)
@click.option(
    "--precision",
    type=click.Choice(["float32", "int"]),
    default="float32",
    help="int takes the sensor's counts and computes the features in integers, for a chip with no FPU.",
)
@counts_option
@speed_options
@context_options
@features_option
@click.option("-o", "--output", type=PATH, default="model.elm", show_default=True, help="The model file to write.")
@seed_option
@force_option
@json_option
def command(output: Path, force: bool, as_json: bool, **chosen: Any) -> None:
    """Make an anomaly detector with no data, to learn on site.

    On the device, NAME_learn_normal finds the machine's own scaling, normal and threshold, and NAME_ready says when
    it can judge. So one firmware image serves every machine. edgeelm update does the same from files.

    \b
    Example:
      edgeelm blank --channels 3 --window 1024 --sample-rate 3200 -o fan.elm
      edgeelm firmware fan.elm --board cortex-m4f
      edgeelm blank --channels 1 --window 512 --precision int -o motor.elm
      edgeelm blank --channels 1 --window 8192 --sample-rate 12000 --rpm 1780 --orders outer=3.585,inner=5.415
    """
    from edgeelm.jobs.blank import blank
    from edgeelm.outputs import check_output
    from edgeelm.report.description import describe
    from edgeelm.report.model_text import next_steps, summary

    check_output(output, "model", [], force)
    model = blank(**chosen)
    model.save(output)
    facts = {"model": output, **describe(model)}
    lines = labelled([*summary(facts), ("Saved", str(output))])
    show(facts, [*lines, *headed("Next", aligned(next_steps(facts), left=2))], as_json)
