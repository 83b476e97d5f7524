"""Tables, recordings and series, as people save them, turned into arrays.

Every file is opened as a `Table` of blocks, by one of `formats/`. What a device logged passes through `logs` too, which
tolerates cut lines and outages, turns `long` tables and adds label `tracks`. Clocks are found and followed in `timing`,
with `dates` and `rates`. `tables/`, `recordings/` and `series/` then each have two ways in: `training`, which gives
columns their roles and gathers or samples examples (`sampling`), and `rows`, which reads them as a trained model did.
`older` keeps that true of the models that the first reader trained. `flags` holds what users can say to overrule
the readers.
"""

from edgeelm.data.dataset import DataOptions, Dataset, Rows
from edgeelm.data.flags import with_reading
from edgeelm.data.reading import csv_text, read_blocks, read_training
from edgeelm.data.series import Series, read_series

__all__ = [
    "DataOptions",
    "Dataset",
    "Rows",
    "Series",
    "csv_text",
    "read_blocks",
    "read_series",
    "read_training",
    "with_reading",
]
