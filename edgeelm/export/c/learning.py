"""The header's section that goes on learning on the device."""

import numpy as np

from edgeelm.errors import EdgeElmError
from edgeelm.export import state
from edgeelm.export.c.code import Build, Code, Define
from edgeelm.export.c.constants import AVR_ARRAY_BYTES, BYTES, Constant, Macro, Parameter
from edgeelm.model import Classify, Detect, Forecast, Model
from edgeelm.model import learning as rules
from edgeelm.model.model import learning_of
from edgeelm.runtime.learning_start import (
    NOT_READY,
    balance_of,
    empty_site,
    gate_of,
    require_ready,
    scores_needed_on_site,
)

UPDATE_FRAME_BYTES = 160  # saved registers and loop counters


def learning_code(build: Build) -> Code | None:
    """Return the state, and the functions that learn, predict with it and save it, if the model learns."""
    model, learning = build.model, build.model.learning
    if learning is None:
        require_ready(model)
        return None
    if build.integer:
        raise EdgeElmError(
            "This model learns on the device, and an update is too small for integer weights to hold. Only the "
            "features of windows could be integer, and it has none that can. Use --precision float32, or add --frozen "
            "(model.frozen() in Python) to leave learning out."
        )
    memory = f"remembers about {1 / (1 - learning.forgetting):,.0f} rows" if learning.forgets else "forgets nothing"
    notes = [
        f"It can go on learning, in a state of {state.state_bytes(model):,} bytes that the caller owns, and {memory}.",
    ]
    if not learning.ready:
        suffix = "_i16" if build.counts else ""
        notes += [
            f"It starts blank: after elm_init, call elm_learn_normal{suffix} on the healthy machine until elm_ready,",
            f"and judge with elm_monitor_step_with{suffix}. The functions that take no state return ELM_NOT_READY.",
        ]
    values: dict[str, object] = {
        "learning": learning,
        "rules": rules,
        "gate": gate_of(model),
        "balance": balance_of(model),
        "too_large_for_avr": state.saved_bytes(model) > AVR_ARRAY_BYTES,
        "words_by_version": [state.state_bytes(model, version + 1) // state.WORD for version in range(state.VERSION)],
        "whole_words": state.whole_words(model)[1:],
        "fingerprint_rows": state.FINGERPRINT_ROWS,
        "monitor_members": state.monitor_members(model),
    }
    kernels = ["difference.h", "multiply_add.h", "checksum.h"]
    if isinstance(model.head, Detect):
        values.update(scores=_first_scores(model), site=empty_site(model), site_scores=scores_needed_on_site(model))
        kernels.append("inverse_root.h")
    return Code("learning.j2", _constants(model), values, kernels, notes, _defines(model), _macros(model))


def _first_scores(model: Model) -> rules.ScoreHistogram:
    """Return the histogram of scores that a detector's state starts with."""
    learning = learning_of(model)
    assert isinstance(model.head, Detect)
    if learning.scores and not learning.ready:
        return learning.scores
    return rules.ScoreHistogram.empty(model.head, learning.forgetting)


def _macros(model: Model) -> list[Macro]:
    """Return the single numbers of learning that training set."""
    learning, gate, head = learning_of(model), gate_of(model), model.head
    saved = state.HEAD.pack(state.MAGIC, state.VERSION, state.saved_bytes(model), state.state_id(model))
    meaning = '"ELMS", the version, ELM_SAVED_BYTES, and two words that name the model'
    macros = [
        Macro("SAVED_HEAD", np.frombuffer(saved, "<u4"), meaning, "uint32_t"),
        Macro("PER_FEATURE_LIMIT", 1 / gate.feature_limit, "1 / the deviations within which a feature is ordinary"),
        Macro("FIRST_SLACK", learning.slack, "where the state's slack starts"),
        Macro("FIRST_REACH", gate.reach, "where its reach starts"),
    ]
    if learning.forgets:
        tolerated = learning.tolerated(isinstance(head, Classify))
        macros += [
            Macro("NOISE", learning.noise, "the usual squared error in training"),
            Macro("TOLERATED", tolerated, "the squared error that an idle machine may keep"),
        ]
    if isinstance(head, Detect):
        pull, rows = (learning.penalty * model.n_hidden) ** 0.5, empty_site(model).needed
        macros += [
            Macro("FIRST_TURN", learning.turn, "the neuron that is penalised first", "uint32_t"),
            Macro("PULL", pull, "the square root of the penalty on beta for ELM_N_HIDDEN rows"),
            Macro("FRESH_D", 1 / (rows * learning.penalty), "each neuron's D when it starts afresh"),
            Macro("LOWEST_BITS", _first_scores(model).lowest_bits, "of the least score that is counted", "uint32_t"),
        ]
    return macros


def learning_bytes(model: Model) -> tuple[int, int]:
    """Return what learning adds: bytes of constants, and at most this much RAM for the state and an update's stack."""
    arrays = 2 * (model.n_hidden + 1) + 3 * state.n_targets(model)
    ram = state.state_bytes(model) + BYTES["float"] * arrays + UPDATE_FRAME_BYTES
    return sum(constant.n_bytes for constant in _constants(model)), ram


def _constants(model: Model) -> list[Constant]:
    learning, gate = learning_of(model), gate_of(model)
    constants: list[Constant] = []
    if learning.ready:
        u, d = learning.factors()
        constants += [
            Parameter("elm_trained_d", d, "D after training."),
            Parameter("elm_trained_u", state.packed(u), "U after training: above the diagonal, column by column."),
        ]
    if not isinstance(model.head, Classify):
        constants.append(Parameter("elm_per_unit", 1 / learning.unit, "1 / each target's deviation.", folds=True))
    if learning.forgets:
        constants.append(Parameter("elm_ceiling", 1 / learning.floor, "Forgetting raises D only this far."))
    if gate.middle.size:
        constants += [
            Parameter("elm_middle", gate.middle, "Each target's median in training.", folds=True),
            Parameter("elm_per_limit", 1 / gate.target_limit, "1 / how far from that it is ordinary.", folds=True),
        ]
    if gate.watched.size:
        meaning = "The features, and after them the targets, that hardly ever repeated a value in training."
        constants.append(Constant.whole("elm_varying", gate.watched, meaning))
    if balance := balance_of(model):
        slots = balance.placed(np.arange(model.n_outputs), state.n_targets(model))
        constants += [
            Parameter("elm_first_share", slots.shares, "Each class's part of the memory, at first and at most."),
            Parameter("elm_most_share", slots.most),
            Parameter("elm_first_misses", slots.misses, "Each class's rate of misses, at first and as tolerated."),
            Parameter("elm_tolerable_misses", slots.tolerable),
        ]
    if isinstance(model.head, Detect):
        meaning = "On site, no feature's deviation is taken as less."
        constants.append(Parameter("elm_least_deviation", empty_site(model).least, meaning, folds=True))
    return constants


def _defines(model: Model) -> list[Define]:
    head = model.head
    is_recursive = isinstance(head, Forecast) and head.recursive
    target = "a target is the next sample of every column" if is_recursive else "the length of a target"
    defines: list[Define] = [
        ("N_TARGETS", state.n_targets(model), target),
        ("STATE_BYTES", state.state_bytes(model), "sizeof(elm_state)"),
        ("SAVED_BYTES", state.saved_bytes(model), "what elm_save writes"),
        ("BLANK", int(not learning_of(model).ready), "1 if it knows nothing until it has learned on site"),
    ]
    if isinstance(head, Detect):
        defines.append(("NOT_READY", f"({NOT_READY})", "returned in place of a verdict until it has learned enough"))
    if isinstance(head, Classify):
        defines.insert(0, ("N_SLOTS", "ELM_N_TARGETS", "the classes and then the spare slots"))
    return defines
