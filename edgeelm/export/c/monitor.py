"""The header's section that turns consecutive answers into steady decisions."""

from dataclasses import replace

import numpy as np

from edgeelm.export.c.code import Build, Code
from edgeelm.export.c.constants import Constant, Macro, Parameter, fits_avr
from edgeelm.model import Detect, sensors
from edgeelm.model import monitor as rules
from edgeelm.model.monitor import ALARM, FAR, ONE, Monitor
from edgeelm.model.sensors import RowSensors, WindowSensors
from edgeelm.runtime import alarm, monitor_learning, steady
from edgeelm.runtime.integer import IntegerModel


def monitor_code(build: Build) -> Code | None:
    """Return `elm_monitor_step` and what goes with it, for a classifier or a detector."""
    model, integer = build.model, build.integer
    if not steady.has_monitor(model):
        return None
    monitor = steady.monitor_of(model)
    learns = bool(model.learning) and isinstance(model.head, Detect)
    has_windows = isinstance(monitor.working, WindowSensors)
    if not learns:
        monitor = _as_it_applies(monitor)
    if build.counts and not has_windows:
        monitor = replace(monitor, working=None)  # as counts are rounded, they do not show whether a value is stuck
    constants = _sensor_constants(monitor, integer)
    if isinstance(model.head, Detect):
        constants += _alarm_constants(monitor, learns)
    else:
        constants += _familiar_constants(monitor, model.hidden.n_in)
    values = {
        "monitor": monitor,
        "channels": len(model.inputs.columns),
        "watched": np.count_nonzero(monitor.working.stuck) if isinstance(monitor.working, RowSensors) else 0,
        "learns": learns,
        "has_windows": has_windows,
        "has_loudness": isinstance(monitor.working, WindowSensors) and monitor.working.loudest.size > 0,
        "most": alarm.MOST_SCORE if isinstance(model.head, Detect) else steady.MOST_GAP,
    }
    n_bytes = sum(constant.n_bytes for constant in constants)
    # A blank detector has nothing to judge by but its state, so the step that takes none would never raise an alarm.
    step = "elm_monitor_step_with" if learns and model.learning and not model.learning.ready else "elm_monitor_step"
    note = f"To act on readings over time, call {step} instead. It adds {n_bytes:,} bytes of constants."
    too_large = "" if fits_avr(constants) else "where no array is as large as the monitor's"
    macros = _macros(build, monitor, learns)
    code = Code("monitor.j2", constants, values, notes=[note], macros=macros, not_on_avr=too_large)
    return code.given(rules=rules, sensors=sensors, alarm=alarm, steady=steady, learning=monitor_learning)


def _macros(build: Build, monitor: Monitor, learns: bool) -> list[Macro]:
    """Return the single numbers of the monitor that training set."""
    gain = steady.output_gain(build.model, build.integer)
    macros = [_setting(monitor, name, setting) for name, setting in rules.settings_of(build.model.task).items()]
    if build.integer:
        for name, factor in [("OUTPUT", gain), ("FEATURE", ONE / build.integer.input_scale)]:
            times, shift = steady.Factor.near(factor)
            macros += [
                Macro(f"{name}_TIMES", times, f"the monitor sees each {name.lower()} times this ...", "uint32_t"),
                Macro(f"{name}_SHIFT", shift, "... shifted down by this", "uint32_t", bounds=(0, 63)),
            ]
    else:
        macros.append(Macro("OUTPUT_GAIN", min(gain, 1e38), "the monitor sees each output times this"))
    if monitor.familiar:
        trusted = steady.TRUSTED * monitor.familiar.usual
        meaning = "the distance from a class beyond which a row counts less"
        macros.append(Macro("TRUSTED", trusted, meaning, "int32_t", bounds=(steady.TRUSTED, steady.TRUSTED * ONE)))
    if isinstance(build.model.head, Detect):
        meaning = "of averaged evidence, while the machine is no louder than when healthy"
        macros.append(Macro("MOST_DISCOUNT", alarm.most_discount(monitor), meaning, "int32_t"))
    if learns:
        macros += [
            Macro("TRAINED_ROWS", monitor.rows, "the healthy rows that the monitor's limits rest on", "int32_t"),
            Macro("SCORE_GAIN", ALARM / monitor.score_level, "the evidence of a score at the threshold"),
        ]
    return macros


def _setting(monitor: Monitor, name: str, setting: rules.Setting) -> Macro:
    """Return a setting's macro. The memory divides every feature, which only a constant does fast without a divider."""
    bounds = rules.in_whole_units(name, setting.low), rules.in_whole_units(name, setting.high)
    meaning = setting.meaning if name in rules.WHOLE_SETTINGS else f"in 256ths: {setting.meaning}"
    macro = Macro(f"MONITOR_{name.upper()}", monitor.whole(name), meaning, "int", public=True, is_setting=True)
    return replace(macro, bounds=bounds, in_shape=name == "memory")


def _as_it_applies(monitor: Monitor) -> Monitor:
    """Return a monitor that will learn no more, without the limits that rest on too few healthy rows to be used."""
    working = monitor.working
    if isinstance(working, RowSensors):
        working = RowSensors(working.stuck * (2 * working.stuck <= monitor.rows))
    elif working and not (monitor.is_settled and working.loudest.any()):
        working = replace(working, loudest=np.zeros(0))
    level_gain, gross_gain = monitor.gains()
    return replace(monitor, working=working, level_gain=level_gain, gross_gain=gross_gain)


def _sensor_constants(monitor: Monitor, integer: IntegerModel | None) -> list[Constant]:
    working = monitor.working
    if isinstance(working, WindowSensors):
        c_type, loudest = "float", "The largest healthy RMS."
        if integer and integer.front:
            working = working.in_counts(integer.front.scale.per_unit, integer.model.inputs.window)
            c_type, loudest = "int32_t", "The root of a window's summed squares at which it is a gross fault."
        rests = np.isin(np.arange(len(working)), working.rests)
        constants: list[Constant] = [
            Parameter("elm_quiet", working.quiet, "A channel whose range in a window is less is quiet.", c_type),
            Parameter("elm_loud", working.loud, "One whose range is more is clipped, if at one end of it ...", c_type),
            Parameter("elm_pile", working.pile, "... it has more samples than this.", "int32_t"),
            Parameter("elm_rests", rests, "1 for a channel that stands still in every stop.", "uint8_t", folds=True),
        ]
        if working.loudest.size:
            constants.append(Parameter("elm_loudest", working.loudest, loudest, c_type))
        return constants
    if isinstance(working, RowSensors) and len(watched := np.flatnonzero(working.stuck)):
        return [
            Constant.whole("elm_watched", watched, "The inputs that never stood still for long in training."),
            Parameter("elm_stuck", working.stuck[watched], "After this many equal values, each is stuck.", "int16_t"),
        ]
    return []


def _familiar_constants(monitor: Monitor, n_features: int) -> list[Constant]:
    if not (familiar := monitor.familiar):
        return []
    directions = "Directions in which a class is wide. What lies along them counts for less."
    farthest = "Each class's farthest squared distance / 256."
    constants: list[Constant] = [
        Parameter("elm_class_mean", familiar.means, "Each class's features, in 256ths of a deviation.", "int16_t"),
        Parameter("elm_class_gain", familiar.gain, "Evens out their spread within a class.", "int16_t"),
        Parameter("elm_class_direction", familiar.directions, directions, "int16_t"),
        Parameter("elm_class_limit", familiar.limits, farthest, "int32_t", bounds=(0, FAR // ONE)),
    ]
    if len(familiar.chosen):
        meaning = "The features that tell whether x is unknown."
        constants.insert(0, Parameter.whole("elm_class_feature", familiar.chosen, meaning, bounds=(0, n_features - 1)))
    return constants


def _alarm_constants(monitor: Monitor, learns: bool) -> list[Constant]:
    lasting = "What a lasting shift of each feature counts for: little, if it wandered in training."
    gross = "What it counts for in a single step, whether it wandered or not."
    constants: list[Constant] = [
        Parameter("elm_level_gain", monitor.level_gain, lasting, "int16_t", folds=True),
        Parameter("elm_gross_gain", monitor.gross_gain, gross, "int16_t", folds=True),
    ]
    meaning = "The range of each averaged feature in the healthy rows that were learned since training."
    if learns:
        healthy = monitor.known_range
        constants += [
            Parameter("elm_low", healthy.low, meaning, folds=True),
            Parameter("elm_high", healthy.high, folds=True),
            Parameter("elm_recent", healthy.recent, folds=True),
        ]
    elif monitor.healthy:
        low, high = monitor.healthy_range()
        constants += [Parameter("elm_low", low, meaning, "int16_t"), Parameter("elm_high", high, "", "int16_t")]
    return constants
