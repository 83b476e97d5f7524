from pathlib import Path

import click

from edgeelm.cli.options import PATH, json_option, keep_examples_option
from edgeelm.cli.terminal import show
from edgeelm.wording import counted


@click.command()
@click.argument("model_path", metavar="MODEL", type=PATH)
@click.argument("states", metavar="STATE...", nargs=-1, required=True, type=PATH)
@click.option("-o", "--output", type=PATH, required=True, help="The model file to write.")
@click.option("--label", "labels", multiple=True, metavar="NAME", help="Of a spare class slot. Repeat, in slot order.")
@click.option("--force", is_flag=True, help="Merge states that seem to come from one device, and replace any file.")
@keep_examples_option
@json_option
def command(
    model_path: Path,
    states: tuple[Path, ...],
    output: Path,
    labels: tuple[str, ...],
    force: bool,
    keep_examples: bool,
    as_json: bool,
) -> None:
    """Combine what devices learned into one model, without their data.

    MODEL is the file that their header was exported from. Each STATE holds the bytes that NAME_save wrote; give
    only the latest of each device.

    \b
    Example:
      edgeelm merge pump.elm north.state south.state -o fleet.elm --label cavitation
    """
    from edgeelm.jobs.merge import merge
    from edgeelm.outputs import check_output
    from edgeelm.report.learning import change_facts, change_lines
    from edgeelm.runtime.loading import load

    check_output(output, "model", [model_path, *states], force)
    before = load(model_path)
    after = merge(before, states, labels=labels, force=force, keep_examples=keep_examples)
    facts = {"model": output, "states": len(states), **change_facts(before, after)}
    after.save(output)
    show(facts, [f"Merged {counted(len(states), 'state')} with {facts['rows']:,} rows.", *change_lines(facts)], as_json)
