"""The commands for models that go on learning: blank, update and merge."""

from pathlib import Path
from typing import Any

import click

import edgeelm
from edgeelm.cli import options
from edgeelm.cli.options import COUNT, PATH
from edgeelm.cli.terminal import aligned, headed, labelled, show
from edgeelm.wording import counted


@click.command()
@click.option("--channels", type=COUNT, required=True, metavar="N", help="Values in a row, or channels of a window.")
@click.option("--window", type=COUNT, metavar="N", help="Judge windows of N samples instead of single rows.")
@options.hop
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
@options.counts_per_unit
@options.speed
@options.context
@options.features
@options.output("model.elm", "The model file to write.")
@options.seed
@options.force
@options.as_json
def blank(output: Path, force: bool, as_json: bool, **chosen: Any) -> None:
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
    from edgeelm.outputs import check_output
    from edgeelm.report.description import describe
    from edgeelm.report.model_text import next_steps, summary

    check_output(output, "model", [], force)
    model = edgeelm.blank(**chosen)
    model.save(output)
    facts = {"model": output, **describe(model)}
    lines = labelled([*summary(facts), ("Saved", str(output))])
    show(facts, [*lines, *headed("Next", aligned(next_steps(facts), left=2))], as_json)


@click.command()
@options.model
@options.data
@click.option("-o", "--output", type=PATH, help="The model file to write. Default: MODEL is replaced.")
@click.option(
    "--force",
    is_flag=True,
    help="Update MODEL even if the data seems in another unit or makes it much worse, or replace any file at -o.",
)
@click.option("--afresh", is_flag=True, help="A detector first drops its scaling, normal and threshold.")
@options.hop
@options.normal
@options.reading
@options.keep_examples
@options.as_json
def update(model_path: Path, data: tuple[Path, ...], output: Path | None, as_json: bool, **chosen: Any) -> None:
    """Teach a learnable model new data, without the old.

    New labels become new classes. A detector learns the healthy or unlabelled rows, and its threshold too.
    Outliers and the rows of a stuck sensor are left out.

    \b
    Example:
      edgeelm train january.csv --learnable
      edgeelm update model.elm february.csv -o newer.elm
    """
    from edgeelm.jobs.update import update_file
    from edgeelm.report.learning import change_facts, change_lines

    before, after, effect = update_file(model_path, data, output, **chosen)
    facts = {"model": output or model_path, **change_facts(before, after), "effect": effect}
    learned = counted(facts["rows"], before.inputs.noun)
    show(facts, [f"Learned from {learned}.", *change_lines(facts)], as_json)


@click.command()
@options.model
@click.argument("states", metavar="STATE...", nargs=-1, required=True, type=PATH)
@click.option("-o", "--output", type=PATH, required=True, help="The model file to write.")
@click.option("--label", "labels", multiple=True, metavar="NAME", help="Of a spare class slot. Repeat, in slot order.")
@click.option("--force", is_flag=True, help="Merge states that seem to come from one device, and replace any file.")
@options.keep_examples
@options.as_json
def merge(model_path: Path, states: tuple[Path, ...], output: Path, force: bool, as_json: bool, **chosen: Any) -> None:
    """Combine what devices learned into one model, without their data.

    MODEL is the file that their header was exported from. Each STATE holds the bytes that NAME_save wrote; give
    only the latest of each device.

    \b
    Example:
      edgeelm merge pump.elm north.state south.state -o fleet.elm --label cavitation
    """
    from edgeelm.outputs import check_output
    from edgeelm.report.learning import change_facts, change_lines

    check_output(output, "model", [model_path, *states], force)
    before = edgeelm.load(model_path)
    after = edgeelm.merge(before, states, force=force, **chosen)
    facts = {"model": output, "states": len(states), **change_facts(before, after)}
    after.save(output)
    show(facts, [f"Merged {counted(len(states), 'state')} with {facts['rows']:,} rows.", *change_lines(facts)], as_json)
