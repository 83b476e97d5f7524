"""Learnable models of every kind, and their C header compiled into a library that a test can drive."""

import ctypes
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from edgeelm.dataset import Block
from edgeelm.export import to_c_header
from edgeelm.export.state import n_targets, saved_bytes, state_layout
from edgeelm.model import Dense, Examples
from edgeelm.training.learnable import Learnable
from tests.export.c.compiled import STRICT
from tests.support import float32, need, random_model

LIBRARY = """
#include "m.h"
#ifdef FROM_COUNTS
#define SAMPLE int16_t
#define OF_X(name) name##_i16
#else
#define SAMPLE float
#define OF_X(name) name
#endif
void init(m_state *s) { m_init(s); }
int save(const m_state *s, void *buffer, long size) { return m_save(s, buffer, (size_t)size); }
int restore(m_state *s, const void *buffer, long size) { return m_restore(s, buffer, (size_t)size); }
void learn(m_state *s, const SAMPLE *x, const float *y, long n, int *results)
{
    for (long i = 0; i < n; i++, x += M_N_INPUTS)
#ifdef M_N_SLOTS
        results[i] = OF_X(m_learn_class)(s, x, (int)y[i]);
#else
        results[i] = OF_X(m_learn)(s, x, y + i * M_N_TARGETS);
#endif
}
#ifdef M_N_SLOTS
#define WIDTH M_N_SLOTS
void predict_proba(const m_state *s, const SAMPLE *x, float *y, long n, int *results)
{
    for (long i = 0; i < n; i++) results[i] = OF_X(m_predict_proba_with)(s, x + i * M_N_INPUTS, y + i * WIDTH);
}
#else
#define WIDTH M_N_OUTPUTS
#endif
#ifdef M_THRESHOLD
int ready(const m_state *s) { return m_ready(s); }
void start_afresh(m_state *s) { m_start_afresh(s); }
#endif
void predict(const m_state *s, const SAMPLE *x, float *y, long n, int *results)
{
    for (long i = 0; i < n; i++) results[i] = OF_X(m_predict_with)(s, x + i * M_N_INPUTS, y + i * WIDTH);
}
#ifdef M_SENSOR_FAULT
void monitor(const m_state *s, const SAMPLE *x, float *y, long n, int *results)
{
    m_monitor m;
    m_why why;
    m_monitor_init(&m);
    for (long i = 0; i < n; i++) {
        results[i] = OF_X(m_monitor_step_with)(&m, s, x + i * M_N_INPUTS);
        m_monitor_why(&m, &why);
        y[i * WIDTH] = (float)why.severity / 256.0f;
    }
}
#endif
"""


class Device:
    def __init__(self, model, flags=("-O2",), precision="float32", from_counts=False):
        need("gcc")
        self.sample = np.int16 if from_counts else np.float32
        flags = [*flags, "-DFROM_COUNTS"] if from_counts else flags
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "m.h").write_text(to_c_header(model, "m", precision), encoding="utf-8")
            Path(folder, "m.c").write_text(LIBRARY)
            # Linking with -Ofast would make this whole process flush denormals.
            for arguments in (["-std=c99", *STRICT, *flags, "-fPIC", "-c", "m.c"], ["-shared", "m.o", "-o", "m.so"]):
                done = subprocess.run(["gcc", *arguments], cwd=folder, capture_output=True, text=True)
                assert done.returncode == 0, done.stderr
            self.library = ctypes.CDLL(f"{folder}/m.so")
        self.model, self.state = model, np.zeros(1, state_layout(model))
        self.init()

    def init(self):
        self._call("init")
        return self

    def start_afresh(self):
        self._call("start_afresh")
        return self

    @property
    def ready(self):
        return bool(self._call("ready"))

    def learn(self, x, y=None):
        results = np.zeros(len(x), np.int32)
        self._call("learn", self._samples(x), _floats(np.zeros(1) if y is None else y), len(x), results)
        return results

    def predict(self, x, function="predict"):
        width = n_targets(self.model) if self.model.task == "classify" else self.model.n_outputs
        y, results = np.zeros((len(x), width), np.float32), np.zeros(len(x), np.int32)
        self._call(function, self._samples(x), y, len(x), results)
        return results, y

    def outputs(self, x):
        return self.predict(x)[1]

    def save(self):
        buffer = np.zeros(saved_bytes(self.model), np.uint8)
        assert self._call("save", buffer, len(buffer) - 1) == -2 and not buffer.any()
        assert self._call("save", buffer, len(buffer)) == 0
        return buffer.tobytes()

    def restore(self, data):
        return self._call("restore", np.frombuffer(data, np.uint8), len(data))

    def _samples(self, x):
        return np.ascontiguousarray(x, dtype=self.sample)

    def _call(self, name, *arguments):
        passed = [ctypes.c_long(a) if isinstance(a, int) else a.ctypes for a in (self.state, *arguments)]
        return getattr(self.library, name)(*passed)


def _floats(values):
    return np.ascontiguousarray(values, dtype=np.float32)


def targets_of(model, x, y):
    if model.task == "classify":
        return (y.reshape(-1, 1) == np.arange(max(model.n_outputs, int(y.max()) + 1))).astype(float)
    return model.features(x) if model.task == "anomaly" else y.reshape(len(x), -1)


def batch_readout(model, x, y, C=None):
    """scikit-learn's ridge on the model's own hidden layer."""
    from sklearn.linear_model import Ridge

    targets = targets_of(model, x, y)
    ridge = Ridge(1 / (C or model.training["C"])).fit(model.neurons(model.features(x)), targets)
    return Dense(ridge.coef_.reshape(targets.shape[1], -1).T, np.ravel(ridge.intercept_))


def batch_outputs(model, x, y, test):
    return batch_readout(model, x, y).apply(model.neurons(model.features(test)))


def made_learnable(model, x, y, C=10.0, **options):
    """Any model, with its read-out fitted to these rows."""
    model = replace(model, stages=(*model.stages[:-1], batch_readout(model, x, y, C)), training={"C": C})
    if model.examples.y.shape[1] == y.shape[1]:
        model = replace(model, examples=Examples(x[:200], y[:200]))
    return Learnable(**options).applied_to(model, [Block(x, y, None)])


class World:
    """Simulated rows for a `random_model` of some task, with answers that it can learn only roughly."""

    def __init__(self, task, n_inputs=6, runs=(("relu", 10), ("tanh", 6)), n_outputs=3, seed=0):
        self.task, self.rng = task, np.random.default_rng(seed)
        self.shape = random_model(n_inputs, runs, n_outputs, task, seed)
        self.teacher = self.rng.normal(size=(n_inputs, n_outputs)) / np.sqrt(n_inputs)
        self.mixing = self.rng.normal(size=(2, n_inputs)) / np.sqrt(2)

    def rows(self, count, shift=0.0):
        scaling = self.shape.stages[0]
        z = self.rng.normal(size=(count, scaling.n_in))
        if self.task == "anomaly":
            z = z[:, :2] @ self.mixing + 0.3 * self.rng.normal(size=z.shape)
        z += shift
        y = np.sin(z @ self.teacher) + 0.1 * self.rng.normal(size=(count, self.teacher.shape[1]))
        y = {"classify": y.argmax(axis=1)[:, None], "anomaly": y[:, :0]}.get(self.task, y)
        return float32(scaling.mean + z / scaling.scale), float32(y)

    def model(self, count=300, **options):
        self.x, self.y = self.rows(count)
        model = made_learnable(self.shape, self.x, self.y, **options)
        if self.task == "anomaly":
            threshold = float(np.quantile(model.outputs(self.rows(2000)[0]), 0.99))
            model = replace(model, head=replace(model.head, threshold=threshold))
        return model
