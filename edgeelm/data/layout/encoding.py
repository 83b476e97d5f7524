"""From a table to a model's numbers: finding its columns, and encoding their cells as in training."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from edgeelm import progress
from edgeelm.arrays import grouped
from edgeelm.data import limits
from edgeelm.data.cells import NO_CATEGORY, NO_LABEL, NO_NUMBER, Texts, number, without_zero_decimals
from edgeelm.data.layout.roles import LABEL_NAME, STATE_NAME
from edgeelm.data.names import loose, match, positions_of, require_unit, spelling_key
from edgeelm.data.table import Table, TableBlock, is_unnamed
from edgeelm.data.timing import TIME_NAME, holds_dates
from edgeelm.dataset import Indices
from edgeelm.errors import EdgeElmError
from edgeelm.model import Classify, Column, Floats, Model, Regress
from edgeelm.wording import counted, names_of, quoted

CLOCK = "(time)"  # what a clock is called among columns that are taken by their position


class Vocabulary:
    """A set of known texts, in which a text is found also when it has been respelled: 01 as 1.0, or Idle as IDLE."""

    def __init__(self, known: Iterable[str]) -> None:
        self.known = {text: code for code, text in enumerate(known)}
        self._spelled = {spelling_key(text): text for text in self.known}
        self._alike = grouped(self.known, _meaning)
        self.all_numbers = bool(self.known) and not any(isinstance(meaning, str) for meaning in self._alike)

    def __contains__(self, text: str) -> bool:
        return self.spelling(text) in self.known

    def spelling(self, text: str) -> str:
        if text in self.known:
            return text
        if (short := without_zero_decimals(text)) in self.known:
            return short
        if (key := spelling_key(text)) in self._spelled:
            return self._spelled[key]
        alike = self._alike.get(_meaning(text), [])
        return alike[0] if len(alike) == 1 else text


def _meaning(text: str) -> float | str:
    value = number(text)
    return loose(text) if value is None or np.isnan(value) or loose(text)[-1] not in "0123456789e" else value


class Labels(Vocabulary):
    """The class names and their indices. A new one is added at the end.

    If `known` is `complete`, as after a survey, any spelling of a gap that is not among them is a gap.
    """

    def __init__(self, known: Iterable[str], complete: bool = False) -> None:
        super().__init__(known)
        numeric = Vocabulary(text for text in self.known if text.lower() != "none").all_numbers
        self._gaps = NO_NUMBER if complete or numeric else NO_LABEL

    def indices(self, block: TableBlock, column: int) -> Floats:
        """Return each row's class index, or NaN for a row with no label."""
        texts = block.texts(column)
        codes = [
            np.nan if text.lower() in self._gaps and text not in self.known else self.index(text)
            for text in texts.distinct
        ]
        limits.refuse_above(limits.MAX_CLASSES, len(self.known), block.path, "classes", "Check the label column.")
        return texts.spread(np.array(codes, dtype=np.float64))

    def index(self, text: str) -> int:
        text = self.spelling(text)
        self._spelled.setdefault(spelling_key(text), text)
        return self.known.setdefault(text, len(self.known))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.known)


def labels_of(model: Model) -> Labels | None:
    if model.task == "anomaly":
        return Labels(())
    return Labels(map(str, getattr(model.head, "labels", ()))) if model.task == "classify" else None


def input_values(block: TableBlock, columns: Mapping[int, Column]) -> Floats:
    """Return [rows, columns] from the block's columns at these positions."""
    values = np.empty((len(columns), len(block)))
    for out, (position, column) in zip(values, columns.items(), strict=True):
        out[:] = category_codes(block.texts(position), column) if column.categories else block.numbers(position)
    return np.ascontiguousarray(values.T)


def category_codes(texts: Texts, column: Column) -> Floats:
    """Return each text's position among the column's categories, however it is spelled."""
    vocabulary = Vocabulary(column.categories)
    gaps = {text for text in texts.distinct if text.lower() in NO_CATEGORY} - vocabulary.known.keys()
    return texts.spread(column.codes(["" if text in gaps else vocabulary.spelling(text) for text in texts.distinct]))


def target_values(block: TableBlock, positions: Sequence[int], labels: Labels | None) -> Floats:
    """Return the targets as [rows, targets]: class indices if there are `labels`, and NaN where one is missing."""
    columns = [labels.indices(block, i) if labels else block.numbers(i) for i in positions]
    return np.column_stack(columns) if columns else np.empty((len(block), 0))


def group_codes(block: TableBlock, position: int, groups: dict[str, int]) -> Indices:
    """Return each row's group, numbered in order of appearance. New ones are added to `groups`."""
    texts = block.texts(position)
    empty = texts.spread([not text for text in texts.distinct])
    block.refuse(empty, position, "the cell is empty, and --group needs every row's group. Fill it in, or use --drop.")
    return texts.spread([groups.setdefault(text, len(groups)) for text in texts.distinct])


def target_names(model: Model) -> list[str]:
    if isinstance(model.head, Classify):
        return recorded(model, "targets") or [model.head.target]
    return list(model.head.targets) if isinstance(model.head, Regress) else recorded(model, "targets")


def recorded(model: Model, key: str) -> list[str]:
    """Return a list of names that training recorded, such as the columns of its files."""
    names = model.training.get(key)  # free-form JSON, which no check of the model file covers
    return list(map(str, names)) if isinstance(names, list | tuple) else []


def locate(table: Table, model: Model) -> tuple[list[int], list[int] | None]:
    """Return the positions of the model's inputs, and of its targets if the table has them."""
    wanted, targets = [column.name for column in model.inputs.columns], target_names(model)
    require_header(table, model)
    names: Sequence[str] = table.names
    found = match(wanted, names)
    if not table.has_header or (None in found and all(map(is_unnamed, wanted))):
        names = _assumed_names(table, model)
        found = match(wanted, names)
    if missing := [name for name, position in zip(wanted, found, strict=True) if position is None]:
        raise EdgeElmError(
            f"{table.path}: it lacks the model's input{'s' * (len(missing) > 1)} {names_of(missing)}. "
            f"It has {names_of(names, 12)}. Add or rename the column."
        )
    inputs = [position for position in found if position is not None]
    for position, column in zip(inputs, model.inputs.columns, strict=True):
        require_unit(table.path, column.name, table.unit(position), column.unit, "the model")
    outputs = positions_of(targets, names)
    if targets and len(outputs) == len(targets):
        return inputs, outputs
    taken, dropped = set(inputs), recorded(model, "columns")
    spare = [i for i, name in enumerate(names) if i not in taken and name not in dropped]
    if model.task == "anomaly":
        spare = [i for i in spare if not TIME_NAME.fullmatch(names[i])]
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


def _assumed_names(table: Table, model: Model) -> Sequence[str]:
    """Return the names of the columns by their position, for a file or a model that has no names to match.

    The file holds the inputs alone, or is laid out as in training, or has the targets after the inputs. A detector's
    file may have clocks anywhere among those.
    """
    inputs, targets = [column.name for column in model.inputs.columns], target_names(model) or ["y"]
    trained = recorded(model, "columns")
    alone, labelled = list(inputs), [*inputs, *targets]
    if model.task == "anomaly" and len(table.names) not in (len(inputs), len(trained)):
        for position in _clocks(table, len(inputs)):
            alone.insert(position, CLOCK)
            labelled.insert(position, CLOCK)
    for layout in (alone, trained, [name for name in trained if name not in targets], labelled):
        if len(layout) == len(table.names):
            if not all(map(is_unnamed, inputs)):
                progress.note(f"{table.path} has no header, so its columns are taken as {names_of(layout)}.")
            return layout
    raise EdgeElmError(
        f"{table.path}: it has {counted(len(table.names), 'column')} and no names to match, but the model takes "
        f"{len(inputs)}, starting with {quoted(inputs[0])}. Give the inputs in the order that `edgeelm info` lists."
    )


def _clocks(table: Table, n_inputs: int) -> list[int]:
    """Return the columns that hold dates or are named like a time, unless the inputs and the labels take them all."""
    names = table.names
    if len(names) == n_inputs + 1 and LABEL_NAME.fullmatch(names[-1]) and not STATE_NAME.fullmatch(names[-1]):
        return []
    first = next(table.read(()), None)
    return [i for i, name in enumerate(names) if TIME_NAME.fullmatch(name) or (first and holds_dates(first, i))]
