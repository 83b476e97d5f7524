"""The header's section that turns consecutive answers into steady decisions."""

from dataclasses import replace

import numpy as np

from edgeelm.export.c.code import Code, Constant
from edgeelm.export.c.header import AVR_ARRAY_BYTES, Build, section
from edgeelm.model import Detect, sensors
from edgeelm.model.monitor import (
    ALARM,
    FAR,
    MANY_ROWS,
    ONE,
    SETTLING_ROWS,
    UNIT_LENGTH,
    Monitor,
    in_whole_units,
    settings_of,
)
from edgeelm.model.sensors import RowSensors, WindowSensors
from edgeelm.runtime import alarm, monitor_learning, steady
from edgeelm.runtime.integer import IntegerModel


@section
def monitor_code(build: Build) -> Code | None:
    model, integer = build.model, build.integer
    if not steady.has_monitor(model):
        return None
    monitor, gain = steady.monitor_of(model), steady.output_gain(model, integer)
    learns = bool(model.learning) and isinstance(model.head, Detect)
    has_windows = isinstance(monitor.working, WindowSensors)
    if not learns:
        monitor = _as_it_applies(monitor)
    constants = [*_sensor_constants(monitor), *_count_constants(monitor, integer)]
    if isinstance(model.head, Detect):
        constants += _alarm_constants(monitor, learns)
    else:
        constants += _familiar_constants(monitor)
    settings = settings_of(model.task)
    text = build.render(
        "monitor.j2",
        monitor=monitor,
        integer=integer,
        settings=settings,
        ranges={
            name: (in_whole_units(name, each.low), in_whole_units(name, each.high)) for name, each in settings.items()
        },
        constants=constants,
        read={constant.name.removeprefix("elm_"): constant.read for constant in constants},
        channels=len(model.inputs.columns),
        watched=np.count_nonzero(monitor.working.stuck) if isinstance(monitor.working, RowSensors) else 0,
        gain=min(gain, 1e38),
        learns=learns,
        has_windows=has_windows,
        has_loudness=isinstance(monitor.working, WindowSensors) and monitor.working.loudest.size > 0,
        sensors=sensors,
        learning=monitor_learning,
        settling_rows=SETTLING_ROWS,
        many_rows=MANY_ROWS,
        output_factor=steady.Factor.near(gain),
        feature_factor=steady.Factor.near(ONE / integer.input_scale) if integer else None,
        most=alarm.MOST_SCORE if isinstance(model.head, Detect) else steady.MOST_GAP,
        alarm=alarm,
        at_alarm=ALARM,
        far=FAR,
        trusted=steady.TRUSTED * monitor.familiar.usual if monitor.familiar else 0,
        least_nearness=steady.LEAST_NEARNESS,
        ln_2=steady.LN_2,
        unit_length=UNIT_LENGTH,
        at_once=steady.STRANGE_AT_ONCE,
    )
    if integer and integer.front:
        text += "\n\n" + build.render("i16/monitor.j2", watches=has_windows)
    if any(constant.n_bytes > AVR_ARRAY_BYTES for constant in constants):
        text = f"#if !defined(__AVR__) /* where no array is as large as the monitor's */\n{text}\n#endif"
    n_bytes = sum(constant.n_bytes for constant in constants)
    note = f"To act on readings over time, call elm_monitor_step instead. It adds {n_bytes:,} bytes of constants."
    return Code(text, constants, notes=[note])


def _as_it_applies(monitor: Monitor) -> Monitor:
    """Return a monitor that will learn no more, without the limits that rest on too few healthy rows to be used."""
    working = monitor.working
    if isinstance(working, RowSensors):
        working = RowSensors(working.stuck * (2 * working.stuck <= monitor.rows))
    elif working and not (monitor.is_settled and working.loudest.any()):
        working = replace(working, loudest=np.zeros(0))
    level_gain, gross_gain = monitor.gains()
    return replace(monitor, working=working, level_gain=level_gain, gross_gain=gross_gain)


def _sensor_constants(monitor: Monitor) -> list[Constant]:
    working = monitor.working
    if isinstance(working, WindowSensors):
        return [
            Constant("elm_quiet", working.quiet, "A channel whose range in a window is less is quiet."),
            Constant("elm_loud", working.loud, "One whose range is more is clipped, if at one end of that range ..."),
            Constant("elm_pile", working.pile, "... it has more samples than this.", "int32_t"),
            *([Constant("elm_loudest", working.loudest, "The largest healthy RMS.")] if working.loudest.size else []),
        ]
    if isinstance(working, RowSensors) and len(watched := np.flatnonzero(working.stuck)):
        return [
            Constant.indices("elm_watched", watched, "The inputs that never stood still for long in training."),
            Constant("elm_stuck", working.stuck[watched], "After this many equal values, each is stuck.", "int16_t"),
        ]
    return []


def _count_constants(monitor: Monitor, integer: IntegerModel | None) -> list[Constant]:
    if not (integer and integer.front and isinstance(monitor.working, WindowSensors)):
        return []
    limits = monitor.working.in_counts(integer.front.scale.per_unit, integer.model.inputs.window)
    constants = [
        Constant("elm_quiet_counts", limits.quiet, "The same two ranges in counts.", "int32_t"),
        Constant("elm_loud_counts", limits.loud, "", "int32_t"),
    ]
    if limits.loudest.size:
        meaning = "The root of a window's summed squares, in counts, at which it is a gross fault."
        constants.append(Constant("elm_loudest_counts", limits.loudest, meaning, "int32_t"))
    return constants


def _familiar_constants(monitor: Monitor) -> list[Constant]:
    if not (familiar := monitor.familiar):
        return []
    directions = "Directions in which a class is wide. What lies along them counts for less."
    chosen = "The features that tell whether x is unknown."
    return [
        *([Constant.indices("elm_class_feature", familiar.chosen, chosen)] if len(familiar.chosen) else []),
        Constant("elm_class_mean", familiar.means, "Each class's features, in 256ths of a deviation.", "int16_t"),
        Constant("elm_class_gain", familiar.gain, "Evens out their spread within a class.", "int16_t"),
        Constant("elm_class_direction", familiar.directions, directions, "int16_t"),
        Constant("elm_class_limit", familiar.limits, "Each class's farthest squared distance / 256.", "int32_t"),
    ]


def _alarm_constants(monitor: Monitor, learns: bool) -> list[Constant]:
    lasting = "What a lasting shift of each feature counts for: little, if it wandered in training."
    gross = "What it counts for in a single step, whether it wandered or not."
    constants = [
        Constant("elm_level_gain", monitor.level_gain, lasting, "int16_t", foldable=True),
        Constant("elm_gross_gain", monitor.gross_gain, gross, "int16_t", foldable=True),
    ]
    meaning = "The range of each averaged feature in the healthy rows that were learned since training."
    if learns:
        healthy = monitor.known_range
        constants += [
            Constant("elm_low", healthy.low, meaning, foldable=True),
            Constant("elm_high", healthy.high, "", foldable=True),
            Constant("elm_recent", healthy.recent, "", foldable=True),
        ]
    elif monitor.healthy:
        low, high = monitor.healthy_range()
        constants += [Constant("elm_low", low, meaning, "int16_t"), Constant("elm_high", high, "", "int16_t")]
    return constants
