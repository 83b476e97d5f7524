"""Text as loggers, apps, instruments and serial monitors save it gives the samples of a clean file."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeelm.data import read_blocks, read_series
from edgeelm.errors import EdgeElmError, EdgeElmWarning
from tests.data.support import joined, model_for, names, read, typed_labels

N = 96
X = np.random.default_rng(0).normal(size=(N, 3)).round(3)
START = pd.Timestamp("2025-03-04 23:59:59.7")


def log(form, rate=100, head="", x=X):
    """One line a sample. A form may use the time as t (seconds), ms, ns, at (a date) and day (the time of day)."""

    def line(i, a, b, c):
        at, t = START + pd.Timedelta(seconds=i / rate), i / rate
        times = {"t": t, "ms": round(1000 * t), "ns": at.value, "at": at, "day": f"{at:%H:%M:%S.%f}"[:-3]}
        times |= {"serial": 45_720 + t / 86_400, "milli": at.microsecond // 1000}
        return form.format(i=i, a=f"{a:.3f}", b=f"{b:.3f}", c=f"{c:.3f}", **times) + "\n"

    return head + "".join(line(i, *sample) for i, sample in enumerate(x))


def watched(path, **options):
    return read(path, **{"window": 16, "task": "anomaly", **options})


LVM = "LabVIEW\t\n***End***\t\n\t\nSamples\t96\t96\t96\nDelta_X\t0.01\t0.01\t0.01\n***End***\t\t\t\t\n"
CLOCKED = {  # a line's form, and what stands above the first
    "monitor": ("{day} -> {a},{b},{c}", ""),
    "monitor with a header": ("{day} -> {a}, {b}, {c}", "23:59:59.700 -> Booting\n23:59:59.700 -> ax, ay, az\n"),
    "monitor with tabs": ("{day} -> {a}\t{b}\t{c}", ""),
    "monitor with spaces": ("{day} > {a} {b} {c}", ""),
    "monitor with pairs": ("[{at:%Y-%m-%d} {day}] x={a} y={b} z={c}", ""),
    "monitor with a bare stamp": ("{day} {a},{b},{c}", ""),
    "iso": ("{at:%Y-%m-%dT%H:%M:%S.%f}Z,{a},{b},{c}", "when,x,y,z\n"),
    "day first": ("{at:%d/%m/%Y} {day};{a};{b};{c}", "when;x;y;z\n"),
    "date and time": ("{at:%Y-%m-%d},{day},{a},{b},{c}", "date,time,x,y,z\n"),
    "dots for colons": ("{at:%Y-%m-%dT%H.%M.%S.%f},{a},{b},{c}", "stamp,x,y,z\n"),
    "epoch and elapsed": ("{ns},{t},{a},{b},{c}", "time,seconds_elapsed,z,y,x\n"),
    "clock last": ("{a},{b},{c},{ms}", "x,y,z,tick\n"),
    "no names": ("{ms} {a} {b} {c}", ""),
    "hour and minute": ("9,10,{ms},{a},{b},{c}", ""),
    "json lines": ('{{"millis": {ms}, "x": {a}, "y": {b}, "z": {c}}}', ""),
    "closing separator": ("7,{ns},{a},{b},{c};", ""),
    "labview": ("{t:.6f}\t{a}\t{b}\t{c}", LVM + "X_Value\ta\tb\tc\tComment\n"),
    "scope": ("{i},{a},{b},{c},", "X,CH1,CH2,CH3,Start,Increment,\nSequence,Volt,Volt,Volt,-1e-02,{step},\n"),
    "log prefix": ("I ({ms}) imu: x={a} y={b} z={c}", ""),
    "two lines a sample": ("{day} -> Accel: {a}, {b}\n{day} -> Gyro: {c} rad/s", ""),
    "json with a list": ('{{"t":{t},"acc":[{a},{b},{c}]}}', ""),
    "rounded": ("{t:.1f},{a},{b},{c}", ""),
    "seconds and their parts": ("{at.second},{at.microsecond},{a},{b},{c}", "s,us,x,y,z\n"),
    "minutes and seconds": ("{at:%M:%S.%f},{a},{b},{c}", "time,x,y,z\n"),
    "unit below the name": ("{ms}000,{a},{b},{c}", "Time,A,B,C\n(us),(V),(V),(V)\n"),
    "weekday in brackets": ("[{at:%a %b %d} {day} 2025] {a},{b},{c}", ""),
    "iso in brackets": ("[{at:%Y-%m-%d}T{day}Z] {a},{b},{c}", ""),
    "twelve hours": ("{at:%m/%d/%Y %I:%M:%S.%f %p} -> {a},{b},{c}", ""),
    "seconds in brackets": ("[{t:10.4f}] {a},{b},{c}", ""),
    "ticks and a colon": ("{ms}: {a}, {b}, {c}", "Sensor found\n"),
    "python logging": ("{at:%Y-%m-%d %H:%M:%S},{milli:03} - INFO - {a},{b},{c}", ""),
    "logcat": ("{at:%m}-04 {day}  812  812 D Sensor: {a}, {b}, {c}", ""),
    "coloured": ("\x1b[0;32mI ({ms}) imu: {a}, {b}, {c}\x1b[0m", ""),
    "two separators": ("{day} | {a},{b},{c}", ""),
    "unit on the ticks": ("{ms}000us,{a},{b},{c}", ""),
    "compact date": ("{at:%Y%m%d_%H%M%S.%f},{a},{b},{c}", "stamp,x,y,z\n"),
    "named zone": ("{at:%Y-%m-%d} {day} CET,{a},{b},{c}", "time,x,y,z\n"),
    "western zone": ("{at:%Y-%m-%d} {day} -0500,{a},{b},{c}", "time,x,y,z\n"),
    "spreadsheet days": ("{serial:.11f},{a},{b},{c}", "Date,x,y,z\n"),
    "stated in a remark": ("{a},{b},{c}", "# rig 4, sample rate: {khz} kHz\n"),
    "stated above": ("{a},{b},{c}", "Device,A7\nSampling period (ms),{period}\n\nx,y,z\n"),
}
PLAIN = {
    "plotter": "x:{a} y:{b} z:{c}",
    "pairs with units": "Accel X: {a} m/s^2, Y: {b} m/s^2, Z: {c} m/s^2",
    "tagged": "Accel: {a}, {b}, {c}",
    "a line a value": ">x:{a}\n>y:{b}\n>z:{c}",
    "tuples": "({a}, {b}, {c})",
    "terminal number": "00> {a},{b},{c}",
    "python bytes": "b'{a},{b},{c}\\r\\n'",
    "slashes": "{a}/{b}/{c}",
    "units on the values": "x={a}g y={b}g z={c}g",
    "counted": "{a},{i},{b},{c}",
}


UNITS = {  # of the forms that state none
    **dict.fromkeys(["clock last", "no names", "hour and minute", "log prefix", "ticks and a colon", "coloured"], "ms"),
    **dict.fromkeys(["json with a list", "rounded", "seconds in brackets"], "s"),
    "unit on the ticks": "us",
}


def clocked(form, rate):
    line, head = CLOCKED[form]
    return log(line, rate, head.format(step=1 / rate, khz=rate / 1000, period=1000 / rate))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", CLOCKED)
def test_a_clock_is_no_channel_and_its_rate_is_checked(write, form):
    data = watched(path := write(clocked(form, 100)), time_unit=UNITS.get(form))
    rate = pytest.approx(100, rel=0.02 if form == "rounded" else 0)  # a tenth of a second resolves no more
    assert (data.x.reshape(-1, 3).tolist(), data.inputs.sample_rate) == (X.tolist(), rate)
    assert joined(path, model_for(data))[0].tolist() == data.x.tolist()
    if form != "labview":
        with pytest.raises(EdgeElmError, match=r"sampled at 50(\.\d)? Hz.*trained at 10[01] Hz"):
            joined(write(clocked(form, 50), "slow.csv"), model_for(data))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", PLAIN)
def test_lines_without_a_clock(write, form):
    data = watched(write(log(PLAIN[form])))
    assert (data.x.reshape(-1, 3).tolist(), data.inputs.sample_rate) == (X.tolist(), None)


def test_decimal_commas_in_a_printed_format(write):
    assert watched(write(log("Accel: {a}; {b}; {c}").replace(".", ","))).x.reshape(-1, 3).tolist() == X.tolist()


def test_text_with_numbers_in_it_does_not_cost_a_header_or_a_label(write):
    assert names(watched(write(log("{a},{b},frame {i}", head="x,y,image\n")))) == ["x", "y"]
    path = write(log("{a},{b},frame {i},sit") * 20 + log("{a},{b},frame {i},walk"))
    assert read(path, window=16).labels == ("sit", "walk")


def test_millis_after_weeks_is_not_surely_a_unix_time(write):
    model = model_for(watched(write(log("{ms},{a},{b},{c}", head="t,x,y,z\n"))))
    late = "t,x,y,z\n" + "".join(f"{1_500_000_000 + 10 * i},{a},{b},{c}\n" for i, (a, b, c) in enumerate(X))
    assert joined(write(late), model)[0].reshape(-1, 3).tolist() == X.tolist()


@pytest.mark.parametrize("nul", [b"", b"\0"])
def test_the_noise_of_a_starting_device_is_skipped(write, nul):
    noise = (b"r\x81\x8dl\x9c|\xe0\x8f\x90" + nul) * 10 + b"\n"
    path = write(
        noise + log("{a},{b},{c}", x=X[:48]).encode() + noise[:9] + b"\n" + log("{a},{b},{c}", x=X[48:]).encode()
    )
    with pytest.warns(EdgeElmWarning, match="looks like a remark"):
        assert watched(path).x.reshape(-1, 3).tolist() == X.tolist()


def test_a_row_with_no_time_is_no_sample(write):
    path = write(log("{t},{a},{b},{c}", head="time,x,y,z\n") + "Mean,0.1,0.2,0.3\n")
    assert watched(path, hop=1).x[-1, -3:].tolist() == X[-1].tolist()


@pytest.mark.parametrize(("form", "cause"), [("X{a} Y{b}", '"X0.105" is text'), ("#{a},{b}", "remark")])
def test_lines_that_give_no_number_are_named(write, form, cause):
    with pytest.raises(EdgeElmError, match=cause):
        watched(write(log(form)))


@pytest.mark.parametrize(
    ("start", "form"), [("PuTTY log\n", "{a},{b},{c}"), ("23:59:59.690 -> ", "{day} -> {a},{b},{c}")]
)
def test_a_cut_first_line_below_a_title_or_after_a_stamp(write, start, form):
    assert watched(write(start + "27,0.019,1.077\n" + log(form))).x.reshape(-1, 3).tolist() == X.tolist()


def test_settings_beside_the_first_samples(write):
    lines = log(",,,{t:.4f},{a},").splitlines(keepends=True)
    lines[:3] = [
        f"{fact}{line[1:]}"
        for fact, line in zip(["Length,96", "Sample Interval,1e-2", "Source,CH1"], lines, strict=False)
    ]
    data = watched(write("".join(lines)))
    assert (data.x.ravel().tolist(), data.inputs.sample_rate, data.targets) == (X[:, 0].tolist(), 100, ())


@pytest.mark.parametrize(
    "times",
    [
        np.arange(N) * 10 + np.random.default_rng(0).integers(-3, 4, N),  # jitter
        np.arange(N) // 4 * 40,  # bursts
        (np.arange(N) * 10 + 65_000) % 65_536,  # a 16-bit timer
    ],
)
def test_an_untidy_clock_has_no_pauses(write, times):
    data = watched(write(pd.DataFrame({"time_ms": times, "x": X[:, 0]}).to_csv(index=False)))
    assert (len(data.x), data.inputs.sample_rate) == (6, pytest.approx(100, rel=0.04))


BREAKS = {
    "pause": lambda lines, at: lines[:at] + [f"{60 + i / 100},{i},0.5\n" for i in range(at, N)],
    "blank or skipped line": lambda lines, at: [*lines[:at], "\n", *lines[at:]],
    "missing sample": lambda lines, at: [*lines[:at], f"{at / 100},{at},ovf\n", *lines[at + 1 :]],
    "cut line": lambda lines, at: [*lines[:at], "0.4,1\n", *lines[at + 1 :]],
}


@pytest.mark.filterwarnings("ignore:.*never changed")
@given(st.sampled_from(list(BREAKS)), st.integers(3, N - 3))
def test_no_window_spans_a_break(write, notes, small_blocks, kind, at):
    notes.text = ""
    path = write("time_s,n,x\n" + "".join(BREAKS[kind]([f"{i / 100},{i},0.5\n" for i in range(N)], at)))
    data = read(path, window=8, hop=1, keep=("n",), task="anomaly")
    after = at + (kind in ("missing sample", "cut line"))
    assert data.x[:, 0].tolist() == [*range(at - 7), *range(after, N - 7)]
    assert f"Windows stop at 1 {kind} (first at {path}, row {at + 2})" in notes.text
    begins = np.concatenate([rows.begins for rows in read_blocks(path, model_for(data), targets=False)])
    assert set(data.x[begins, 0]) == {data.x[0, 0]}  # the monitor keeps its evidence over so short a gap


@pytest.mark.parametrize(("first", "last"), [("37,0.998\n", "0.41,0."), ("27,0.019,1.077\n", "0.410,0.123,1.0")])
def test_a_capture_that_starts_and_stops_inside_a_line(write, notes, first, last):
    assert watched(write(first + log("{a},{b},{c}") + last)).x.reshape(-1, 3).tolist() == X.tolist()
    assert "2 cut lines" in notes.text


def test_a_log_with_many_odd_lines_is_refused(write):
    with pytest.raises(EdgeElmError, match="row 4: it has 2 cells"):
        watched(write("1.5,2,3\n2.5,1,4\n0.5,3,1\n1,2\n" * 30))


def test_messages_and_transmission_errors_in_a_recording_are_breaks(write, notes):
    lines = log("{a},{b},{c}").splitlines(keepends=True)
    text = "rst:0x1,boot:0x13\nFound it!\n" + "".join(lines[:48]) + "0.4,0.2-0.3,0.7\n" + "".join(lines[48:])
    assert watched(write(text)).x.reshape(-1, 3).tolist() == X.tolist()
    assert "1 missing sample" in notes.text


def test_a_log_that_runs_backwards_is_refused(write):
    with pytest.raises(EdgeElmError, match="newest sample comes first"):
        watched(write("".join(log("{at},{a},{b},{c}").splitlines(keepends=True)[::-1])))


def test_a_subject_is_no_channel_unless_kept(write, notes):
    frame = pd.DataFrame({"x": X[:, 0], "who": np.repeat([7, 3], N // 2), "gear": np.tile(np.repeat([1, 2], 4), 12)})
    path = write(frame.to_csv(index=False))
    assert names(watched(path, drop=("gear",))) == ["x"]
    assert "use --group who" in notes.text
    assert names(watched(path, keep=("who",))) == ["x", "who", "gear"]


@pytest.mark.filterwarnings("error")
def test_a_sensor_that_is_quiet_at_first_stays_a_channel(write, small_blocks):
    late = np.r_[np.zeros(900), np.arange(100) % 7].astype(int)
    path = write(
        pd.DataFrame({"late": late, "ms": np.arange(1000) * 2, "x": np.sin(np.arange(1000))}).to_csv(index=False)
    )
    assert names(watched(path)) == ["late", "x"]


def test_a_training_file_is_valid_input_whatever_was_dropped(write):
    data = watched(path := write(log("{a},{b},{c}")), drop=("2",))
    assert joined(path, model_for(data))[0].reshape(-1, 2).tolist() == X[:, ::2].tolist()


@pytest.mark.parametrize(("form", "head"), [("{a},{b}", "x,y\nUNIT,UNIT\n"), ("{a} UNIT,{b} UNIT", "x,y\n")])
def test_other_units_are_refused(write, form, head):
    text = log(form, head=head)
    model = model_for(watched(write(text.replace("UNIT", "g"))))
    with pytest.raises(EdgeElmError, match='is in "mg"'):
        joined(write(text.replace("UNIT", "mg")), model)


def test_a_detector_leaves_out_clocks_annotations_and_faulty_rows(write):
    frame = pd.DataFrame(
        {"when": np.arange(N) / 4, "flow": X[:, 0], "valve": 3, "anomaly": np.arange(N) // 80, "change": 0}
    )
    path = write(frame.to_csv(index=False))
    with pytest.warns(match='"valve" never changed'):
        data = read(path, task="anomaly")
    assert (names(data), data.x[:, 0].tolist(), data.clocked) == (["flow", "valve"], X[:80, 0].tolist(), True)
    assert len(watched(path, drop=("valve", "change")).x) == 5


def test_rows_tell_their_file_their_rate_and_where_a_stretch_begins(write):
    times = pd.Timestamp("2025-01-01") + pd.to_timedelta(2 * np.arange(N) + 6000 * (np.arange(N) >= 50), "s")
    files = [write(pd.DataFrame({"date": times, "x": X[:, i]}).to_csv(index=False), f"{i}.csv") for i in (0, 1)]
    data = read(files, task="anomaly")
    assert (data.inputs.rows_per_second, data.files.tolist()) == (0.5, [0] * N + [1] * N)
    begins = np.concatenate([rows.begins for rows in read_blocks(files, model_for(data), targets=False)])
    assert np.flatnonzero(begins).tolist() == [0, 50, N, N + 50]


def test_numbered_values_are_a_table_with_zeros_left_out(write):
    data = read(write("3 1:0.52 3:17.1\n1 2:-4\n3 1:1 2:2 3:3\n1 1:7e-1\n"), task="classify")
    assert (data.x.tolist(), typed_labels(data)) == (
        [[0.52, 0, 17.1], [0, -4, 0], [1, 2, 3], [0.7, 0, 0]],
        list("3131"),
    )
    assert joined(write("1 2:5\n"), model_for(data))[0].tolist() == [[0, 5, 0]]


SERIES = {
    "campbell": (
        '"{at}",{i},{a}',
        '"TOA5","Site","CR1000","1"\n"TIMESTAMP","RECORD","Air"\n"TS","RN","Deg C"\n"","","Avg"\n',
    ),
    "influx": (
        ",0,2025-01-01T00:00:00Z,{at:%Y-%m-%dT%H:%M:%SZ},{a},temp",
        "#group,false,true,false,false,true\n#datatype,long,dateTime,dateTime,double,string\n#default,,,,,\n"
        ",table,_start,_time,_value,_field\n",
    ),
    "home assistant": ("sensor.air,{a},{at:%Y-%m-%dT%H:%M:%S}Z", "entity_id,state,last_changed\n"),
    "time of day": ("{day},{a}", "time,air\n"),
    "any name": ("{ms},{a}", "tick,air\n"),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", SERIES)
def test_series_as_loggers_save_them(write, form):
    line, head = SERIES[form]
    model = model_for(read(path := write(log(line, 1 / 60, head)), lags=4))
    assert read_series(path, model).values.tolist() == X[:, :1].tolist()
    with pytest.raises(EdgeElmError, match="Resample the series"):
        read_series(write(log(line, 1 / 120, head)), model)


def test_a_typo_in_the_first_row_does_not_cost_the_header(write):
    with pytest.raises(EdgeElmError, match='row 2, column "air": "about 3" is not a number'):
        read(write("date,air,damp\n2025-01-01,about 3,4\n" + log("{at},{a},{b}")), lags=4)


def test_an_outage_is_a_gap(write):
    text = log(*SERIES["home assistant"][:1], 1, SERIES["home assistant"][1]).replace(
        f",{X[50, 0]:.3f},", ",unavailable,"
    )
    with pytest.warns(EdgeElmWarning, match="a gap in 1 row"):
        assert read(write(text), lags=4).n_rows == N - 4 - 5


@pytest.mark.parametrize("apart", [False, True])
def test_a_long_table_gives_one_column_a_sensor_and_no_later_value(write, apart):
    head = "entity_id,state,time\n"
    air = "".join(f"air,{x},{10 * i}\n" for i, x in enumerate(X[:, 0]))
    damp = "".join(f"damp,{x},{10 * i + 5}\n" for i, x in enumerate(X[:, 1]))
    files = [write(head + air, "a.csv"), write(head + damp, "b.csv")] if apart else write(head + air + damp)
    data = read(files, lags=1, target=("air",))
    assert (names(data), data.x.tolist()) == (["air", "damp"], np.column_stack([X[1:-1, 0], X[:-2, 1]]).tolist())


def test_sensors_with_several_values_a_row(write):
    data = watched(write(log("{ns},ACC,{a},{b}\n{ns},GYR,{c},{a}", head="time,sensor,x,y\n")))
    assert (names(data), data.x.reshape(-1, 4).tolist()) == (
        ["ACC x", "ACC y", "GYR x", "GYR y"],
        X[:, [0, 1, 2, 0]].tolist(),
    )


def test_a_long_table_as_a_recording(write):
    data = watched(write(log("{t},ax,{a}\n{t},ay,{b}\n{t},az,{c}", head="t_s,what,v\n")))
    assert (names(data), data.x.reshape(-1, 3).tolist(), data.inputs.sample_rate) == (
        ["ax", "ay", "az"],
        X.tolist(),
        100,
    )


def test_a_long_table_with_no_header_or_with_two_columns_of_names(write):
    data = read(write(log("{ns} home/air {a}\n{ns} home/damp {b}", 1)), lags=1)
    assert (names(data), data.x.tolist()) == (["home/damp", "home/air"], X[:-1, [1, 0]].tolist())
    path = write(log("{t},a,air,c1,{a}\n{t},b,air,c1,{b}\n{t},a,damp,c1,{c}", head="t,device,metric,tag,value\n"))
    assert names(watched(path)) == ["a air", "b air", "a damp"]


def test_switches_in_a_long_table_are_left_out(write, notes):
    data = read(write(log("air,{a},{at}\nfan,on,{at}", 1, "entity_id,state,last_changed\n")), lags=1)
    assert (names(data), data.x[:, 0].tolist()) == (["air"], X[:-1, 0].tolist())
    assert 'Left out "fan"' in notes.text


def test_sensors_that_take_turns_under_an_unknown_name_are_refused(write):
    rows = "".join(f"{2 * i},air,{a}\n{2 * i + 1},damp,{50 + b}\n" for i, (a, b, _) in enumerate(X))
    path = write("time,what,v\n" + rows)
    for options in ({"lags": 4}, {"window": 16}):
        with pytest.raises(EdgeElmError, match=r'jump with column "what".*--drop what'):
            read(path, **options)
    assert names(read(path, lags=4, drop=("what",))) == ["v"]


@pytest.mark.filterwarnings("ignore:.*gap")
@pytest.mark.parametrize(
    ("times", "n_windows"),
    [
        ((np.arange(N) * 1000 - 40_000) % 2**32, N - 4),  # millis() wraps round
        (np.arange(N) % 48 * 1000 + np.repeat([503, 711], 48), N - 8),  # the device starts again
        (np.arange(N) % 48 * 1000, N - 8),
    ],
)
def test_a_series_stays_in_order_when_its_clock_starts_again(write, times, n_windows):
    data = read(path := write(pd.DataFrame({"millis": times, "air": X[:, 0]}).to_csv(index=False)), lags=4)
    assert (data.n_rows, read_series(path, model_for(data)).values.tolist()) == (n_windows, X[:, :1].tolist())


@pytest.mark.parametrize("order", [np.r_[48:N, :48], np.r_[:N, :48]])
def test_parts_of_a_series_that_are_swapped_or_repeated_are_still_sorted(write, order):
    path = write(pd.DataFrame({"millis": 1000 * order, "air": X[order, 0]}).to_csv(index=False))
    assert read_series(path, model_for(read(path, lags=4))).values.tolist() == X[:, :1].tolist()


@pytest.mark.parametrize("activity", [["sit", "walk"], [1, 2]])
def test_a_person_is_the_label_only_if_nothing_else_is(write, activity):
    frame = pd.DataFrame(
        {"x": X[:, 0], "doing": np.tile(np.repeat(activity, 24), 2), "user": np.repeat(["a", "b"], 48)}
    )
    assert read(write(frame.to_csv(index=False)), window=16).targets == ("doing",)
    assert read(write(frame[["x", "user"]].to_csv(index=False)), window=16).targets == ("user",)
