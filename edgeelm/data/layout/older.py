"""Models of the first reader, which took every file as bare rows and columns, still get the columns that they know."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from edgeelm.data.flags import flags_of
from edgeelm.data.layout.matching import recorded
from edgeelm.data.layout.survey import profiles_of
from edgeelm.data.names import match
from edgeelm.data.sources import open_table
from edgeelm.data.table import Table
from edgeelm.errors import EdgeElmError, warn
from edgeelm.model import Model


def is_older(model: Model) -> bool:
    """Return whether the model was trained through the first release's reader.

    A model that was not trained from files has neither entry.
    """
    return "targets" in model.training and "reader" not in model.training


def open_bare(path: Path, model: Model) -> Table:
    """Open a file with no regard for what a device prints around its values, and with a long table left long."""
    return open_table(path, "bare", flags_of(model))


def needs_bare(path: Path, model: Model, usual: Callable[[], Table]) -> bool:
    """Return whether the bare file has an older model's columns, and the `usual` way of reading it gives other ones."""
    if not is_older(model) or path.suffix.lower() in (".npy", ".npz"):  # as a recording, its arrays have other names
        return False
    try:
        bare = open_bare(path, model)
        if not _has_inputs(bare, model):
            return False
    except EdgeElmError:
        return False
    with suppress(EdgeElmError):
        if usual().names == bare.names:
            return False
    warn(
        f"{path}: read as bare columns, as the earlier edgeelm that trained this model did. "
        "This one understands the file better, so train again."
    )
    return True


def _has_inputs(table: Table, model: Model) -> bool:
    columns, layout = model.inputs.columns, recorded(model, "columns")
    found = [i for i in match([column.name for column in columns], table.names) if i is not None]
    laid_out = table.has_header or not layout or len(layout) == len(table.names)
    if len(found) < len(columns) or not laid_out or (block := next(table.read(()), None)) is None:
        return False
    profiles = profiles_of(block.select(found))
    return all(column.categories or not each.is_text for column, each in zip(columns, profiles, strict=True))
