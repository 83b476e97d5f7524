"""The rows that a model carries so that its exports can be checked, and what is known of the real ones."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from edgeelm.model.part import NOT_NEGATIVE, POSITIVE, WITH_GAPS, Floats, Ints, Part, Shape, empty

MAX_EXAMPLES, MAX_EXAMPLE_VALUES = 1000, 1 << 18  # so that they add at most a megabyte or two to a model file


class Summary(Part, kind="summary"):
    """What was measured on the real rows before generated ones took their place.

    `feature_peak` is the largest size of any feature, which integers must be able to hold.
    `identities` are short hashes of the rows, by which a test on the training data is recognised.
    `clip_peak` is, for each channel, how far the quietest clips move from rest. `period` is the length of the cycle
    that best repeats in a series. `integer_scores` are the scores of the float and the integer model on `n_rows`
    rows, or empty if they are not known.
    """

    feature_peak: Annotated[float, NOT_NEGATIVE]
    identities: Annotated[Ints, Shape("hashes")]
    clip_peak: Annotated[Floats, Shape("channels")]
    period: Annotated[int, POSITIVE]
    integer_scores: Annotated[Floats, Shape(2, optional=True)]
    n_rows: Annotated[int, NOT_NEGATIVE]


class Examples(Part, kind="examples"):
    """Some input rows in float32, and in `y` each one's class index or targets. For a detector `y` has no columns.

    During training they are real: a random sample plus the most extreme rows. Before a model is written, generated
    rows replace them unless the user asks to keep them. `generated` is 1 for each such row, and empty if all are real,
    as in the files of older releases.

    A generated window does not give the features that a real one would. So `features` then holds generated features
    too, which are what `y` belongs to. Read them through `Model.example_features`.
    """

    x: Annotated[Floats, Shape("rows", "inputs", nonempty=True), WITH_GAPS]
    y: Annotated[Floats, Shape("rows", "targets")]
    generated: Annotated[Ints, Shape("rows", optional=True)] = empty(0)
    features: Annotated[Floats, Shape("rows", "features", optional=True)] = empty(0, 0)
    summary: Summary | None = None

    @property
    def is_real(self) -> NDArray[np.bool_]:
        """For each row, whether it comes from the user's data."""
        return self.generated == 0 if len(self.generated) else np.ones(len(self.x), dtype=bool)
