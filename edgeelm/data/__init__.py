"""Tables, recordings and series, as people save them, turned into arrays.

A file is opened as a `Table` of blocks (`sources`), surveyed (`survey`), its columns are given roles (`roles`), and
its cells are encoded (`encoding`) and gathered or sampled (`sampling`). `tables` and `rows` do this for training and
for a trained model; `recordings/` and `series/` each have the same two ways in.
"""

from edgeelm.data.dataset import DataOptions, Dataset, Rows
from edgeelm.data.output import csv_text
from edgeelm.data.reading import read_blocks, read_training
from edgeelm.data.series.history import Series
from edgeelm.data.series.rows import read_series

__all__ = ["DataOptions", "Dataset", "Rows", "Series", "csv_text", "read_blocks", "read_series", "read_training"]
