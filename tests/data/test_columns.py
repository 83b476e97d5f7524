"""What training makes of each column."""

import numpy as np
import pandas as pd
import pytest

from edgeelm.data import DataOptions
from edgeelm.errors import EdgeElmError, UsageError
from tests.data.support import names, read, typed_labels
from tests.support import shared_data

N = 60
RNG = np.random.default_rng(0)
A, B = RNG.normal(size=(2, N)).round(3)
FAULT = np.resize(["ok", "worn", "ok"], N)


@pytest.fixture
def table(write):
    return lambda **columns: write(pd.DataFrame(columns).to_csv(index=False))


@pytest.mark.parametrize(
    "labels",
    [
        ("3", "7", "42"),
        ("01", "02", "10"),
        ("-1", "1"),
        ('a"b*/', "inner race", "外圈故障"),
        ("B7", "B14", "NA", "None"),
    ],
)
def test_labels_come_back_as_typed_in_natural_order(table, labels):
    column = np.resize(labels[::-1], N)
    data = read(table(a=A, y=column))
    assert (data.task, data.labels, typed_labels(data)) == ("classify", labels, column.tolist())


def test_one_class_in_two_spellings_of_a_number(table):
    assert read(table(a=A, y=np.resize(["1", "2", "1.0"], N))).labels == ("1", "2")


@pytest.mark.parametrize(
    ("column", "task"),
    [
        ({"y": B}, "regress"),
        ({"y": np.resize([0.5, 1.5], N)}, "regress"),
        ({"rings": RNG.poisson(30, N)}, "regress"),
        ({"target": np.resize(np.arange(25) * 7, N)}, "regress"),
        ({"y": np.resize(np.arange(1, 8), N)}, "classify"),
        ({"fault_code": np.resize(np.arange(25) * 7, N)}, "classify"),
        ({"y": A > 0}, "classify"),
    ],
)
def test_task_follows_the_target(table, column, task):
    assert read(table(a=A, **column)).task == task


def test_task_can_be_overridden_and_the_description_says_how(table):
    path = table(a=A, y=np.resize([1, 2, 5], N))
    assert "--task regress" in read(path).description
    assert read(path, task="regress").y[:3, 0].tolist() == [1, 2, 5]


def test_targets_by_name_or_position(table):
    data = read(table(a=A, b=B, c=A * B, d=A - B), target=("B", "1"), drop=("4",))
    assert (data.task, data.targets, names(data)) == ("regress", ("b", "a"), ["c"])
    assert data.y.tolist() == np.c_[B, A].tolist()
    with pytest.raises(EdgeElmError, match=r'no column "e" for --target.*"a", "b"'):
        read(table(a=A, b=B), target=("e",))


def test_gaps_text_and_rows_without_a_target(write, notes):
    data = read(write("a,site,y\n1,west,0.5\nNA,east,1.5\n3,,2.5\n4,west,\n?,None,3.5\n"))
    assert data.inputs.columns[1].categories == ("east", "None", "west")
    np.testing.assert_array_equal(data.x, [[1, 2], [np.nan, 0], [3, np.nan], [np.nan, 1]])
    assert data.has_gaps.tolist() == [True, True]
    assert 'Dropped 1 row with no value for "y"' in notes.text


def test_ids_times_and_free_text_go_and_constants_stay(table, notes):
    stamps = pd.date_range("2024", periods=N, freq="min")
    useless = {
        "": range(N),
        "sample_id": RNG.permutation(N) * 3,
        "when": stamps,
        "timestamp": 1_700_000_000 + np.arange(N),
        "remark": [f"seen by shift {i}" for i in range(N)],
        "blank": None,
    }
    assert names(read(table(**useless, a=A, constant=0.1, y=FAULT))) == ["a", "constant"]
    assert all(f'"{name}"' in notes.text for name in useless if name)


@pytest.mark.parametrize("name", ["rpm", "n", "cure_time", "t"])
def test_a_sweep_is_an_input(table, name):
    assert names(read(table(**{name: 900 + np.arange(N)}, a=A, y=B))) == [name, "a"]


@pytest.mark.parametrize("name", ["time", "index"])
def test_the_only_input_is_never_dropped(table, name):
    assert read(table(**{name: range(N)}, y=B)).x[:, 0].tolist() == list(range(N))


@pytest.mark.parametrize(("leak", "y"), [(B * 1.8 + 32, B), (FAULT == "ok", FAULT), (FAULT, FAULT)])
def test_a_copy_of_the_target_is_left_out_unless_it_is_kept(table, notes, leak, y):
    assert names(read(table(a=A, leak=leak, y=y))) == ["a"]
    assert "--keep leak" in notes.text
    assert names(read(table(a=A, leak=leak, y=y), keep=("leak",))) == ["a", "leak"]


def test_codes_mixed_with_words_are_categories(table):
    data = read(table(stage=np.resize(["01", "02", "spare"], N), y=B))
    assert data.inputs.columns[0].categories == ("01", "02", "spare")


def test_groups_are_not_inputs(table):
    data = read(table(pump=np.resize(["p2", "p1"], N), a=A, y=B), group="pump")
    assert (names(data), data.groups[:3].tolist(), data.grouped_by) == (["a"], [0, 1, 0], 'column "pump"')


def test_a_detector_takes_every_column_but_labels(table, notes):
    assert read(table(a=A, b=B), task="anomaly").x.tolist() == np.c_[A, B].tolist()
    data = read(table(a=A, b=B, state="ok"), task="anomaly")
    assert (names(data), data.y.shape) == (["a", "b"], (N, 0))
    assert '"state" looks like labels' in notes.text
    data = read(table(a=A, b=B, state=FAULT), task="anomaly")
    assert 'left out the rows in which "state" is "worn"' in notes.text
    assert (data.x[:, 0].tolist(), data.normal_labels) == (np.array(A)[np.array(FAULT) == "ok"].tolist(), ("ok",))


@pytest.mark.parametrize(
    ("y", "message"),
    [("ok", "only one class"), (None, "is empty"), ([*B[1:], "oops"], 'row 61, column "y": "oops" is not a number')],
)
def test_unusable_targets(table, y, message):
    with pytest.raises(EdgeElmError, match=message):
        read(table(a=A, y=y))


@pytest.mark.parametrize(
    "options",
    [
        {"hop": 4},
        {"window": 0},
        {"window": 8, "lags": 2},
        {"task": "classify", "horizon": 2},
        {"task": "classify", "target": ("a", "b")},
        {"task": "forecast", "group": "a"},
        {"time": "a"},
        {"task": "cluster"},
    ],
)
def test_contradictory_options(options):
    with pytest.raises(UsageError):
        DataOptions(**options)


@pytest.mark.parametrize(("name", "task"), [("segment", "classify"), ("abalone", "regress"), ("dna", "classify")])
@pytest.mark.filterwarnings("error")
def test_public_tables_keep_every_column(name, task):
    path = shared_data(f"tables/{name}.train.csv")
    data = read(path)
    assert (data.task, [*names(data), *data.targets]) == (task, list(pd.read_csv(path).columns))


def test_remarks_are_neither_target_nor_input(write, notes):
    data = read(write("a,fault,Remarks\n" + "1.5,01,\n2.5,02,checked\n" * 5))
    assert (names(data), data.targets, data.labels) == (["a"], ("fault",), ("01", "02"))
    assert 'Dropped column "Remarks"' in notes.text


def test_labels_that_are_not_in_the_last_column(write):
    assert read(write("fault,a,day\n" + "ok,1.5,2024-01-05\nworn,2.5,2024-01-06\n" * 5)).targets == ("fault",)
    assert read(write("class,a\n" + "ok,1.5\nworn,2.5\n" * 5)).targets == ("class",)
    assert read(write("label,a,site\n" + "0,1.5,in\n1,2.5,in\n1,2.5,out\n" * 5)).targets == ("label",)
    assert read(write("insulation_class,a\n" + "B,1.5\nF,2.5\n" * 5)).targets == ("a",)
    with pytest.raises(EdgeElmError, match="--target class or --target outcome"):
        read(write("class,a,outcome\n" + "1,1.5,won\n2,2.5,lost\n" * 5))


def test_a_detector_records_its_normal_labels(write):
    assert read(write("a,state\n1.5,fine\n2.5,fine\n"), task="anomaly").provenance["normal_labels"] == ["fine"]
    assert read(write("a\n1.5\n2.5\n", "good/a.csv"), task="anomaly", window=2).provenance["normal_labels"] == ["good"]
    assert "normal_labels" not in read(write("a,b\n1.5,2\n2.5,4\n"), task="anomaly").provenance
