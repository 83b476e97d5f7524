"""Tables, recordings and series, as people save them, turned into arrays.

`formats/` opens every file as a `Table` of blocks, and `layout/` says what its cells mean. Clocks are followed in
`timing`, with `dates` and `rates`. Tables, recordings and series then each have two ways in. For training, the
columns are given their roles, and `sampling` gathers the examples. For a trained model, rows are read as they were in
training. `options` holds what users can say to overrule the readers.
"""

from edgeelm.data.options import DataOptions, with_reading
from edgeelm.data.reading import csv_text, read_blocks, read_training
from edgeelm.data.series import Series, read_series
from edgeelm.dataset import Dataset, Rows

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
