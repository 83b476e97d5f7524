"""Models that between them hold every piece of C, for the forms of a header that are made from its text."""

from functools import cache

from edgeelm.jobs.blank import blank
from tests.export.c.test_misra import KINDS as PORTABLE_KINDS
from tests.export.models import linear_model
from tests.machines import ORDERS
from tests.service import case
from tests.signals import counting_model

MANY_CHANNELS = {"window": 2048, "sample_rate": 8000, "rpm": 1800, "orders": ORDERS, "counts_per_unit": [16.0]}
KINDS = PORTABLE_KINDS | {
    "every family": (lambda: counting_model(256, 2, share=0.15), "float32 int"),
    "linear": (lambda: linear_model(9, 2), "float32 int"),
    "wide": (lambda: case("wide classifier")[0], "int"),
    "widest interface": (lambda: blank(16, **MANY_CHANNELS, precision="int"), "int"),
    "blank": (lambda: blank(3, window=512), "float32 int"),
}
CASES = [(kind, precision) for kind, (_, precisions) in KINDS.items() for precision in precisions.split()]


@cache
def model_of(kind):
    return KINDS[kind][0]()
