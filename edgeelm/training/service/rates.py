"""A detector's promise: a share of healthy rows, or so many alarms in a time."""

from edgeelm.errors import UsageError, warn
from edgeelm.ir import Inputs
from edgeelm.training.plan import Plan
from edgeelm.wording import duration, how_often, percent

TO_SHOW_A_RATE = 3  # times the wait for one alarm: none in that long bounds the rate with 95% confidence


def alarm_share(plan: Plan, inputs: Inputs) -> float:
    """The share of healthy steps at which the monitor may be raised. Each alarm lasts a step or more."""
    if plan.alarms_per_hour is None:
        return plan.false_alarm_rate
    if not inputs.rows_per_hour:
        raise UsageError(
            "A false-alarm rate in time needs to know how often the rows come, and the data has no clock or sample "
            "rate. State it with --sample-rate HZ, or give a share of rows, such as 0.01."
        )
    return min(plan.alarms_per_hour / inputs.rows_per_hour, plan.false_alarm_rate)


def warn_if_too_little(plan: Plan, inputs: Inputs, n_rows: int, n_independent: float) -> None:
    speed, unit = (inputs.rows_per_hour or 0) / 3600, f"{inputs.noun}s"
    if plan.alarms_per_hour and speed and n_rows / speed < (needed := TO_SHOW_A_RATE * 3600 / plan.alarms_per_hour):
        warn(
            f"Showing that false alarms come at most {how_often(plan.alarms_per_hour)} takes {duration(needed)} of "
            f"healthy data, and there are {duration(n_rows / speed)}. So the monitor's levels are extrapolated, "
            "on the safe side, and it will miss slight faults that more data or a higher rate would let it catch."
        )
    elif n_independent * plan.false_alarm_rate < 1:
        needed = TO_SHOW_A_RATE / plan.false_alarm_rate * n_rows / n_independent
        time = f" ({duration(needed / speed)})" if speed else ""
        warn(
            f"{percent(plan.false_alarm_rate)} false alarms is fewer than one in the {n_independent:,.0f} independent "
            f"{unit} that were held out, so the threshold is extrapolated. To show that rate takes about "
            f"{needed:,.0f} healthy {unit}{time}, and there are {n_rows:,}."
        )
