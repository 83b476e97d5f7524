"""Tables for a trained model, and its results as CSV."""

import csv
import io

import numpy as np
import pytest

from edgeelm import blank
from edgeelm.data import csv_text
from edgeelm.errors import EdgeElmError, EdgeElmWarning
from tests.data.support import joined, model_for, read

TRAINING = "fault,Oil Temp,site,id\n01,1.5,east,1\n02,2.5,west,2\n01,3.5,west,3\n02,4.5,east,4\n"


@pytest.fixture
def model(write):
    return model_for(read(write(TRAINING, "train.csv"), target=("fault",)))


@pytest.mark.parametrize(
    "text",
    [
        "Oil Temp,site\n7.5,west\n8,east\n",
        "SITE ;remark;oil_temp;fault\nWest;x;7,5;\neast;;8;junk\n",
        "7.5,west\n8,east\n",
        "01,7.5,west,1\n02,8,east,2\n",
        "7.5,west,1\n8,east,2\n",
    ],
)
@pytest.mark.filterwarnings("error")
def test_columns_are_found_by_name_or_position(write, model, text):
    x, y, _, where = joined(write(text), model)
    assert (x.tolist(), y, where) == ([[7.5, 1], [8, 0]], None, {})


@pytest.mark.parametrize("text", ["Oil Temp,site\n7.5,west\n", "7.5,west\n"])
def test_one_row(write, model, text):
    assert joined(write(text), model)[0].tolist() == [[7.5, 1]]


def test_labels_are_the_models_and_then_new_ones(write, model, notes):
    _, y, labels, _ = joined(write("fault,oil temp,site\n2,1,east\n07,1,east\n,1,east\n01,1,east\n"), model, True)
    assert (labels, y[:, 0].tolist()) == (("01", "02", "07"), [1, 2, 0])
    assert "Skipped 1 row" in notes.text


def test_an_unknown_category_is_warned_of(write, model):
    with pytest.warns(EdgeElmWarning, match='never saw "north"'):
        assert joined(write("oil temp,site\n1,north\n"), model)[0][0, 1] not in (0, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("oil temp,site\n1,east\n\n,west\n", 'row 4, column "oil temp": there is no value'),
        ("oil temp,site\n1,east\nhot,west\n2,east\n3,east\n", 'row 3, column "oil temp": "hot" is not a number'),
        ("oil temp,site\nhot,west\n1,east\n2,east\n3,east\n", 'row 2, column "oil temp": "hot" is not a number'),
        ("oil temp,site\n1e39,east\n", 'row 2, column "oil temp".*too large'),
        ("temp,site\n1,east\n", 'lacks the model\'s input "Oil Temp"'),
        ("1,2,3,4,5\n", "5 columns and no names"),
        ("oil temp,site\n", "no rows"),
    ],
)
def test_bad_rows_name_the_place(write, model, text, message):
    with pytest.raises(EdgeElmError, match=f"pumps.csv.*{message}"):
        joined(write(text), model)


def test_a_missing_target_is_named(write, model):
    with pytest.raises(EdgeElmError, match='lacks the target column "fault"'):
        joined(write("oil temp,site,other\n1,east,01\n"), model, True)


def test_a_detector_gets_labels_if_there_are_any(write):
    model = model_for(read(write("a,b\n1.5,2\n3,4.5\n", "train.csv"), task="anomaly"))
    assert joined(write("a,b\n1,2.5\n"), model, True)[1] is None
    _, y, labels, _ = joined(write("label,a,b\nok,1,2\nworn,3,4\n"), model, True)
    assert (y[:, 0].tolist(), labels) == ([0, 1], ("ok", "worn"))


@pytest.mark.parametrize(
    ("header", "line", "labels"),
    [
        ("time,flow,head,amps", "{t},1.5,2,3", ()),
        ("flow,head,amps,Time (s)", "1.5,2,3,{t}", ()),
        ("x1,x2,x3,time", "1.5,2,3,{t}", ()),
        ("when,flow,head,amps", "2025-03-01 10:00:{t},1.5,2,3", ()),
        ("date,time,flow,head,valve_state", "2025-03-01,10:00:{t},1.5,2,3", ()),
        ("", "2025-03-01 10:00:{t},1.5,2,3", ()),
        ("", "10:00:{t}.000 -> 1.5,2,3", ()),
        ("time,flow,head,amps,label", "{t},1.5,2,3,ok", ("ok",)),
        ("cycle_time,head,amps,label", "1.5,2,3,0", ("0",)),
    ],
)
def test_a_clock_is_neither_an_input_nor_the_labels_of_a_blank_detector(write, header, line, labels):
    lines = [header, *(line.format(t=t) for t in range(10, 40))]
    x, _, found, _ = joined(write("\n".join(lines).strip()), blank(3), True)
    assert (x.tolist(), found) == ([[1.5, 2, 3]] * 30, labels)


def test_csv_keeps_formulas_as_text_and_numbers_as_numbers():
    labels = ["=1+1", "@a", "-1", "+2.5", "-x", 'a,"b"', "外圈"]
    text = csv_text({"=p": np.array(labels), "score": np.full(7, -0.1)}, header=True)
    rows = list(csv.reader(io.StringIO(text)))
    assert [row[0] for row in rows] == ["'=p", "'=1+1", "'@a", "-1", "+2.5", "'-x", 'a,"b"', "外圈"]
    assert rows[1][1] == "-0.1"
    assert csv_text({"a": [1]}, header=False) == "1\n"
