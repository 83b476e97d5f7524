"""A file as people save it gives the same numbers as a clean one, or a message that names the cause."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeelm.errors import EdgeElmError, EdgeElmWarning
from tests.data.support import names, read, typed_labels
from tests.support import shared_data

X = [[-1.5, 1200.25], [2.25, 1300.5], [0.125, 980.0], [-4.0, 1500.75], [5.5, 2100.5], [6.75, 1100.25]]
LABELS = ["ok", "inner race", "ok", "ok", "inner race", "ok"]
HEADER = "temp,speed,fault\n"
BODY = "".join(f"{a},{b},{label}\n" for (a, b), label in zip(X, LABELS, strict=True))
CLEAN = HEADER + BODY
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "byte-order mark": "\ufeff" + CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace("inner race", '"inner race"').replace(",", "   "),
    "spaces and decimal commas": GERMAN.replace("inner race", '"inner race"').replace(";", " "),
    "padded": CLEAN.replace(",", " , "),
    "quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "decimal commas": GERMAN,
    "quoted decimal commas": re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "thousands commas": re.sub(r"(\d)(\d{3}\.\d+)", r'"\1,\2"', CLEAN),
    "thousands points": re.sub(r"(\d)(\d{3},)", r"\1.\2", GERMAN),
    "thousands spaces": re.sub(r"(\d)(\d{3},)", "\\1\u00a0\\2", GERMAN),
    "typographic minus": CLEAN.replace("-", "−"),
    "trailing minus": re.sub(r"-([\d.]+)", r"\1-", CLEAN),
    "units": re.sub(r"(?m)^(-?[\d.]+),", r"\1 °C,", CLEAN),
    "title": "Pump test, hall 2\n\n" + CLEAN,
    "padded title": "Pump test,,\n,,\n" + CLEAN,
    "separator line": "sep=;\n" + GERMAN,
    "row of units": HEADER + "°C,1/min,\n" + BODY,
    "group names": "Oil,Motor,Result\n" + CLEAN,
    "row of dashes": HEADER + "-,-,\n" + BODY,
    "numpy header": "# " + CLEAN,
    "comments": "# rig 4\n" + CLEAN.replace("\n5.5", "\n# restart\n5.5"),
    "empty rows": CLEAN.replace("\n5.5", "\n\n,,\n  \n5.5") + ",,\n\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "repeated header": CLEAN.replace("\n5.5", f"\n{HEADER}5.5"),
    "padding": CLEAN + "\0\0\x1a",
}


def assert_clean(data):
    assert data.x.tolist() == X
    assert typed_labels(data) == LABELS


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", SAVED)
def test_saved_forms_read_alike(write, form):
    data = read(write(SAVED[form]))
    assert_clean(data)
    assert (names(data), data.targets) == (["temp", "speed"], ("fault",))


def test_first_row_is_data_when_there_is_no_header(write):
    assert_clean(read(write(BODY)))


def test_a_header_of_numbers_is_not_data(write):
    rows = np.random.default_rng(0).normal(size=(20, 3))
    assert read(write(pd.DataFrame(rows).to_csv(index=False))).x.tolist() == rows[:, :2].tolist()


@pytest.mark.parametrize("footer", ["Total,9.125,8182.25\n", "Exported by the logger\n"])
def test_footers_are_skipped_aloud(write, footer):
    with pytest.warns(EdgeElmWarning, match="row 8: skipped"):
        assert_clean(read(write(CLEAN + footer)))


@pytest.mark.parametrize(
    ("encoding", "name", "label"),
    [
        *[(each, "温度", "外圈故障") for each in ("utf-8", "utf-8-sig", "utf-16", "utf-32", "gbk")],
        ("utf-8", "temp", "Loë Ségî-Laçsânü"),
        ("utf-8", "m/s²", "износ"),
        ("gbk", "temp", "正常"),
        ("gbk", "振动", "内圈"),
        ("gbk", "温度(℃)", "inner race"),
        ("cp1252", "Temperatur °C", "Außenring"),
        ("cp1252", "température", "défaut"),
        ("cp1252", "Größe", "Käfig"),
        ("cp1252", "temp (°C)", "inner race"),
        ("cp1252", "gap µm", "inner race"),
    ],
)
@pytest.mark.parametrize("repeats", [1, 300])
def test_encodings(write, encoding, name, label, repeats):
    data = read(write((HEADER + BODY * repeats).replace("temp", name).replace("inner race", label), encoding=encoding))
    assert (names(data)[0], set(data.labels)) == (name, {label, "ok"})


@given(st.lists(st.floats(-1e38, 1e38), min_size=3, max_size=30), st.sampled_from([",.", ";,", "\t.", " ."]))
def test_floats_are_rounded_correctly(tmp_path, values, dialect):
    separator, mark = dialect
    text = "a b\n" + "".join(f"{value:.17e} {value!r}\n" for value in values)
    (tmp_path / "a.csv").write_text(text.replace(".", mark).replace(" ", separator))
    with warnings.catch_warnings(action="ignore"):
        data = read(tmp_path / "a.csv", task="regress")
    assert data.x[:, 0].tolist() == data.y[:, 0].tolist() == values


def test_utf_16_without_its_mark_needs_the_flag(write):
    path = write(CLEAN, encoding="utf-16-le")
    with pytest.raises(EdgeElmError, match="--encoding"):
        read(path)
    assert_clean(read(path, encoding="utf-16-le"))


def test_windows_1252_that_ranks_as_latin_1_keeps_its_letters(write):
    rows = "".join(f"{a:.3f},{b:.2f},a\n" for a, b in np.random.default_rng(1).random((200, 2)))
    assert names(read(write("t,Škoda,y\n" + rows, encoding="cp1252"), task="anomaly")) == ["t", "Škoda"]


def test_a_typographic_minus_does_not_change_the_encoding(write):
    x = np.random.default_rng(1).normal(size=(64, 2)).round(2)
    text = "temp,speed,fault\n" + "".join(f"{a},{b},ok\n" for a, b in x).replace("-", "−")
    assert read(write(text), task="anomaly").x.tolist() == x.tolist()


@pytest.mark.parametrize(("decimal", "values"), [(",", [1.234, 2.5]), (".", [1234, 2500])])
def test_ambiguous_numbers_need_their_decimal_mark(write, decimal, values):
    path = write("a\tb\n1,234\tx\n2,500\ty\n")
    with pytest.raises(EdgeElmError, match=r'"1,234" could be read two ways.*--decimal'):
        read(path)
    assert read(path, decimal=decimal).x.ravel().tolist() == values


def test_workbook_with_a_cover_sheet_and_a_title(tmp_path, notes):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"About": ["rig 4"]}).to_excel(book, sheet_name="cover", index=False, header=False)
        pd.DataFrame(X, columns=["temp", "speed"]).assign(fault=LABELS).to_excel(
            book, sheet_name="log", index=False, startrow=3, startcol=1
        )
        book.sheets["log"]["B1"] = "Pump test"
    assert_clean(read(tmp_path / "a.xlsx"))
    assert 'sheet "log"' in notes.text


def test_parquet_with_an_index_and_categories(tmp_path):
    frame = pd.DataFrame(X, columns=["temp", "speed"], index=[9, 3, 4, 1, 0, 7]).assign(fault=pd.Categorical(LABELS))
    frame.to_parquet(tmp_path / "a.parquet")
    assert_clean(read(tmp_path / "a.parquet"))


def test_npz(tmp_path):
    np.savez(tmp_path / "a.npz", X=X, y=LABELS)
    assert_clean(read(tmp_path / "a.npz"))
    np.savez(tmp_path / "b.npz", X=X, Y=np.square(X))
    assert read(tmp_path / "b.npz").y.tolist() == np.square(X).tolist()


def test_pickles_are_refused(tmp_path):
    np.savez(tmp_path / "a.npz", X=X, y=np.array(LABELS, dtype=object))
    with pytest.raises(EdgeElmError, match="pickled"):
        read(tmp_path / "a.npz")


def test_several_files_with_columns_in_any_order(write, tmp_path):
    write(HEADER + "".join(BODY.splitlines(True)[:3]), "log2.csv")
    write("FAULT;speed;temp\nok;1500,75;-4\ninner race;2100,5;5,5\nok;1100,25;6,75\n", "log10.csv")
    assert_clean(read(tmp_path / "log*.csv"))
    assert_clean(read(tmp_path))
    with pytest.raises(EdgeElmError, match=r'odd.csv: its columns differ .* "rpm", "speed"'):
        read([tmp_path / "log2.csv", write(CLEAN.replace("speed", "rpm"), "odd.csv")])


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "a.csv", "no rows"),
        (HEADER, "a.csv", "no rows"),
        (CLEAN + "1.5,22", "a.csv", "row 8: it has 2 cells, but the table has 3"),
        (CLEAN.replace("2.25,", "2,25,"), "a.csv", "row 3: it has 4 cells"),
        (CLEAN.replace("980.0,ok", '980.0,"ok'), "a.csv", "row 4: a quote is not closed"),
        (CLEAN.replace("980.0", "n/a?"), "a.csv", r'row 4, column "speed": "n/a\?" is not a number.*--drop speed'),
        (CLEAN.replace("1200.25", "oops"), "a.csv", 'row 2, column "speed": "oops" is not a number'),
        (BODY.replace("1200.25", "12OO"), "a.csv", 'row 1, column "x2": "12OO" is not a number'),
        (CLEAN.replace("980.0", "inf"), "a.csv", 'row 4, column "speed": "inf" is infinite'),
        (CLEAN.replace("980.0", "9 mV").replace("2100.5", "2 V"), "a.csv", '"2 V" is not a number'),
        (bytes(range(256)) + bytes(99), "a.csv", "not text"),
        *[(b"PK\x03\x04 cut short", f"a.{suffix}", "damaged") for suffix in ("xlsx", "npz", "parquet")],
    ],
)
def test_bad_files_name_the_place(write, content, name, message):
    with pytest.raises(EdgeElmError, match=f"{name}.*{message}"):
        read(write(content, name))


@settings(max_examples=150)
@given(
    st.lists(st.tuples(st.integers(0, 150), st.integers(0, 40), st.text(',;"\n\t #-.0e%é\0', max_size=5)), max_size=5),
    st.sampled_from([{}, {"task": "anomaly"}, {"window": 2}, {"task": "forecast"}]),
)
def test_damaged_text_gives_data_or_a_message(tmp_path, edits, options):
    text = CLEAN
    for start, length, insert in edits:
        text = text[:start] + insert + text[start + length :]
    (tmp_path / "a.csv").write_text(text, encoding="utf-8")
    try:
        with warnings.catch_warnings(action="ignore"):
            data = read(tmp_path / "a.csv", **options)
    except EdgeElmError as error:
        assert "a.csv" in str(error) and "it is damaged" not in str(error)
    else:
        assert data.x.shape == (len(data.y), data.inputs.size) and np.isfinite(data.y).all()


@pytest.mark.filterwarnings("ignore:.*copies the target")
@pytest.mark.parametrize(
    ("name", "how"),
    [
        ("airfoil.dat", {"sep": "\t", "header": None}),
        ("daily_demand.csv", {"sep": ";"}),
        ("synchronous_machine.csv", {"sep": ";", "decimal": ","}),
        ("winequality-white.csv", {"sep": ";"}),
        ("Maternal Health Risk.csv", {}),
    ],
)
def test_public_files_as_their_authors_saved_them(name, how):
    path = shared_data(f"as_saved/{name}")
    expected = pd.read_csv(path, **how).iloc[:, :-1]
    every_input = tuple(str(i + 1) for i in range(expected.shape[1]))
    np.testing.assert_allclose(read(path, keep=every_input).x, expected, rtol=1e-15)
