"""The table of score against size that `train` and `info` print."""

import pytest

from edgeelm.cli.model_text import frontier_lines


def facts_with(ram_bytes):
    point = {"flash_bytes": 4000, "n_features": 1, "n_hidden": 6, "metric": "accuracy"}
    return {
        "validation": {"metric": "accuracy"},
        "budget": {"ram_limit": 256, "monitor_fits": True},
        "frontier": [
            point | {"ram_bytes": 188, "score": 0.6, "fits": True, "chosen": True},
            point | {"ram_bytes": ram_bytes, "score": 0.9, "fits": False, "chosen": False},
        ],
    }


@pytest.mark.parametrize(("ram_bytes", "is_named"), [(300, True), (200, False)])
def test_ram_is_named_only_where_it_shuts_out_a_larger_model(ram_bytes, is_named):
    text = " ".join(frontier_lines(facts_with(ram_bytes)))
    assert ("256 bytes of RAM" in text, "--monitor off" in text) == (is_named, is_named)
