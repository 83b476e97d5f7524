"""Finding a trained model's columns in new data."""

from collections.abc import Sequence

from edgeelm import progress
from edgeelm.data.layout.roles import LABEL_NAME, STATE_NAME
from edgeelm.data.names import match, require_unit
from edgeelm.data.table import Table, is_unnamed
from edgeelm.errors import EdgeElmError
from edgeelm.model import Classify, Column, Model, Regress
from edgeelm.wording import counted, names_of, quoted


def target_names(model: Model) -> list[str]:
    if isinstance(model.head, Classify):
        return recorded(model, "targets") or [model.head.target]
    return list(model.head.targets) if isinstance(model.head, Regress) else recorded(model, "targets")


def recorded(model: Model, key: str) -> list[str]:
    names = model.training.get(key)  # free-form JSON, which no check of the model file covers
    return list(map(str, names)) if isinstance(names, list | tuple) else []


def locate(table: Table, model: Model) -> tuple[list[int], list[int] | None]:
    """Return the positions of the model's inputs, and of its targets if the table has them."""
    wanted, targets = [column.name for column in model.inputs.columns], target_names(model)
    require_header(table, model)
    names: Sequence[str] = table.names
    found = match(wanted, names)
    if not table.has_header or (None in found and all(map(is_unnamed, wanted))):
        names = _assumed_names(table, wanted, targets or ["y"], recorded(model, "columns"))
        found = match(wanted, names)
    if missing := [name for name, position in zip(wanted, found, strict=True) if position is None]:
        raise EdgeElmError(
            f"{table.path}: it lacks the model's input{'s' * (len(missing) > 1)} {names_of(missing)}. "
            f"It has {names_of(names, 12)}. Add or rename the column."
        )
    inputs = [position for position in found if position is not None]
    compare_units(table, inputs, model.inputs.columns)
    outputs = [position for position in match(targets, names) if position is not None]
    if targets and len(outputs) == len(targets):
        return inputs, outputs
    taken, dropped = set(inputs), recorded(model, "columns")
    spare = [i for i, name in enumerate(names) if i not in taken and name not in dropped]
    nameless = all(name in ("y", "class") or is_unnamed(name) for name in targets)
    return inputs, spare[-1:] if spare and nameless and len(targets) < 2 else None


def require_header(table: Table, model: Model) -> None:
    """Refuse a file whose header, and perhaps its first rows, were lost to the --skip-rows that a model remembers."""
    was_named = not all(is_unnamed(column.name) for column in model.inputs.columns)
    if table.flags.skip_rows and was_named and not table.has_header and not table.is_array:
        raise EdgeElmError(
            f"{table.path}: there is no header below the {counted(table.flags.skip_rows, 'line')} that --skip-rows "
            "leaves out. If this file has fewer lines above its header, give their number with --skip-rows."
        )


def compare_units(table: Table, positions: Sequence[int], columns: Sequence[Column]) -> None:
    for position, column in zip(positions, columns, strict=True):
        require_unit(table.path, column.name, table.unit(position), column.unit, "the model")


def detector_labels(table: Table, model: Model, inputs: Sequence[int], located: Sequence[int]) -> list[int]:
    """Return the column, if any, that says which rows are healthy. `located` is from `locate`, and may be a guess."""
    trained, targets = recorded(model, "columns"), target_names(model)
    same = [i for i in match(targets, table.names) if i is not None]
    named = [i for i, name in enumerate(table.names) if i not in inputs and LABEL_NAME.fullmatch(name)][::-1]
    plain = [i for i in named if not STATE_NAME.fullmatch(table.names[i])]
    # Healthy data often has no labels, so a column that was added for the test says more than one taken for them.
    added = [i for i in plain if table.names[i] not in trained]
    ranked = list(dict.fromkeys([*(i for i in same if i in plain), *added, *same, *plain, *named, *located]))
    if ranked and table.has_header and (len(ranked) > 1 or ranked[0] not in (*same, *named)):
        progress.note(f"The labels are taken from column {quoted(table.names[ranked[0]])}.")
    return ranked[:1]


def _assumed_names(table: Table, inputs: list[str], targets: list[str], trained: Sequence[str]) -> Sequence[str]:
    """Return the columns of a file with no header: the inputs alone, or laid out as in training."""
    layouts = [inputs, trained, [name for name in trained if name not in targets], [*inputs, *targets]]
    for layout in layouts:
        if len(layout) == len(table.names):
            if not all(map(is_unnamed, inputs)):
                progress.note(f"{table.path} has no header, so its columns are taken as {names_of(layout)}.")
            return layout
    raise EdgeElmError(
        f"{table.path}: it has {counted(len(table.names), 'column')} and no names to match, but the model takes "
        f"{len(inputs)}, starting with {quoted(inputs[0])}. Give the inputs in the order that `edgeelm info` lists."
    )


def require_targets(table: Table, model: Model, positions: list[int] | None) -> list[int]:
    if positions is None:
        wanted = names_of(target_names(model)) or "with the right answers"
        raise EdgeElmError(f"{table.path}: it lacks the target column {wanted}. Add it, or use `edgeelm predict`.")
    return positions
