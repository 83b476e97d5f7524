"""Each behaviour of a model has an id of its own."""

import json
import re
from pathlib import Path

from edgeelm import load, with_monitor
from edgeelm.export.identity import network_id
from tests.support import need, random_model


def test_info_shows_the_id_of_each_header_and_one_check_file_serves_both(cli):
    need("cc")
    model, ids = random_model(task="anomaly"), []
    for each in (model, with_monitor(model, alarm=2)):
        each.save("model.elm")
        facts, text = json.loads(cli("info", "--json").stdout), cli("info").stdout
        for precision, key in (("float32", "model_id"), ("int", "integer_model_id")):
            cli("export", "--c-header", "--precision", precision)
            ids += re.findall(r'#define MODEL_MODEL_ID "(\w+)"', Path("model.h").read_text("utf-8"))
            assert facts[key] == ids[-1] and ids[-1] in text
        cli("check", "model.h")
    assert len(set(ids)) == 4


def test_a_stored_network_keeps_the_id_by_which_its_devices_states_are_recognised():
    model = load(Path(__file__).parents[1] / "released/second/every_family.elm")
    assert network_id(model) == "0d8f9f720264b628"  # as the release that wrote the file gave it
