"""What each member of the ELM family buys.

    python benchmarks/family.py [growth] [hinge] [ensemble] [chaos] [graph] [convolution]

Exits with 1 unless CI-ELM and EI-ELM end below I-ELM on sinc, ten seeds halve the deviation between seeds, the graph
ELM reaches 81% on Cora, and convolution features lead a plain ELM by 3 points on Fashion-MNIST.
"""

import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from public_data import TABLES, fashion_mnist, table_head, table_row

import edgeelm
from edgeelm.data import DataOptions, read_training
from edgeelm.jobs.train import for_training
from edgeelm.training.fit import fit_model
from edgeelm.training.options import Settings
from edgeelm.training.tasks.forecast import regression_dataset
from edgeelm.variants.chaos import Chaos
from edgeelm.variants.growth import RULES
from edgeelm.variants.hinge import pairwise_margins

REGRESSIONS = ("abalone", "airfoil")


def table(name: str) -> list:
    """Training inputs and targets, then test inputs and targets."""
    frames = [pd.read_csv(TABLES / f"{name}.{part}.csv") for part in ("train", "test")]
    return [piece for frame in frames for piece in (frame.iloc[:, :-1], frame.iloc[:, -1])]


def estimator(family: str, name: str, *args, **kwargs):
    return getattr(edgeelm, f"{family}ELM{'Regressor' if name in REGRESSIONS else 'Classifier'}")(*args, **kwargs)


def test_figure(fit, data: list) -> float:
    """Accuracy in %, or RMSE in deviations of the training targets."""
    _, y, x_test, y_test = data
    if hasattr(fit, "classes_"):
        return 100 * fit.score(x_test, y_test)
    return float(np.sqrt(np.mean((fit.predict(x_test) - y_test) ** 2)) / y.std(ddof=0))


def mean_and_error(values: list[float]) -> str:
    digits = 1 if np.mean(values) > 10 else 3
    return f"{np.mean(values):.{digits}f} ± {np.std(values, ddof=1) / np.sqrt(len(values)):.{digits}f}"


def growth() -> bool:
    x, x_test = np.random.default_rng(0).uniform(-10, 10, (2, 1000, 1))
    data = [x, np.sinc(x[:, 0] / np.pi), x_test, np.sinc(x_test[:, 0] / np.pi)]
    table_head("sinc: test RMSE in σ, 20 seeds", *(rule.upper() for rule in RULES))
    ordered = True
    for activation, scale, width in [("sigmoid", 8, 50), ("sigmoid", 8, 200), ("relu", 1, 200), ("sin", 4, 200)]:
        grown = partial(edgeelm.IncrementalELMRegressor, width, activation, weight_scale=scale)
        errors = [
            [test_figure(grown(rule=rule, random_state=seed).fit(*data[:2]), data) for seed in range(20)]
            for rule in RULES
        ]
        plain, *others = np.mean(errors, axis=1)
        ordered &= activation != "sigmoid" or max(others) < plain
        table_row(f"{width} {activation}, scale {scale}", *map(mean_and_error, errors))
    return ordered


def hinge() -> None:
    table_head("Accuracy, 128 ReLU", "Least squares", "Hinge, against all", "Hinge, pairs", "The same pairs, voting")
    for name in ("diabetes", "segment", "satimage", "letter"):
        x, y, x_test, y_test = data = table(name)
        fits = [edgeelm.ELMClassifier(128, "relu", effort="fast").fit(x, y)]
        fits += [edgeelm.HingeELMClassifier(128, "relu", multi_class=scheme).fit(x, y) for scheme in ("ovr", "ovo")]
        model, classes = fits[-1].to_model(), fits[-1].classes_
        h, h_test = (model.neurons(model.features(model.checked_rows(rows))) for rows in (x, x_test))
        pairs = pairwise_margins(h, 1.0 * (y.to_numpy()[:, None] == classes), np.ones(len(h)), fits[-1].C_)
        winners = np.where(h_test @ pairs > 0, *np.triu_indices(len(classes), 1))
        voted = classes[[np.bincount(row).argmax() for row in winners]]
        table_row(name, *(f"{test_figure(fit, data):.1f}" for fit in fits), f"{100 * np.mean(voted == y_test):.1f}")


def ensemble() -> bool:
    table_head("64 tanh, 8 seeds", "Deviation, one", "Deviation, ten", "Ratio", "Score, one", "Average", "Best of ten")
    ratios = []
    for name in ("segment", "satimage", "abalone", "airfoil"):
        data, deviations, scores = table(name), [], []
        for family, options in [("", {}), ("Ensemble", {}), ("Ensemble", {"combine": "best"})]:
            make = partial(estimator, family, name, 64, "tanh", 10.0, effort="fast", **options)
            fits = [make(random_state=seed).fit(*data[:2]) for seed in range(8)]
            outputs = np.array([fit.to_model().outputs(data[2]) for fit in fits])
            unit = data[1].std(ddof=0) if name in REGRESSIONS else 1
            deviations.append(np.sqrt(outputs.var(axis=0, ddof=1).mean()) / unit)
            scores.append(mean_and_error([test_figure(fit, data) for fit in fits]))
        ratios.append(deviations[1] / deviations[0])
        table_row(name, f"{deviations[0]:.4f}", f"{deviations[1]:.4f}", f"{ratios[-1]:.2f}", *scores)
    return max(ratios) <= 0.5


SEARCHES = {
    "No search": {"n_trials": 1},
    "Random search": {"sequence": "uniform", "exploration": 1.0},
    "Shrinking, uniform draws": {"sequence": "uniform"},
    "Shrinking, chaos": {},
}


def chaos() -> None:
    """16 tanh neurons, 200 trials each, 10 seeds. A series keeps its last fifth for the test."""
    table_head("Test score", *SEARCHES)
    for name in ("diabetes", "segment", "abalone", "airfoil"):
        data = table(name)
        make = partial(estimator, "Chaos", name, 16, "tanh", 100.0)
        scores = (
            [test_figure(make(**options, random_state=seed).fit(*data[:2]), data) for seed in range(10)]
            for options in SEARCHES.values()
        )
        table_row(name, *map(mean_and_error, scores))
    for horizon in (1, 12):
        options = DataOptions(task="forecast", lags=36, horizon=horizon)
        windows = regression_dataset(for_training(read_training([TABLES.parent / "series" / "sunspots.csv"], options)))
        scores = (
            [forecast_error(windows, Chaos(**search), seed) for seed in range(10)] for search in SEARCHES.values()
        )
        table_row(f"sunspots, 36 lags, {horizon} ahead", *map(mean_and_error, scores))


def forecast_error(windows, search: Chaos, seed: int) -> float:
    cut = len(windows.x) * 4 // 5
    past = slice(cut - windows.look_ahead)
    problem = replace(windows.span(past), starts=windows.starts[past])
    model = fit_model(problem, Settings(16, "tanh", 100.0, 0.5, seed=seed, variant=search), "forecast")
    return float(np.sqrt(np.mean((model.outputs(windows.x[cut:]) - windows.y[cut:]) ** 2)) / model.head.sigma)


def graph() -> bool:
    cora = dict(np.load(TABLES.parent / "cora.npz"))
    known = np.full(len(cora["labels"]), -1)
    known[cora["train"]] = cora["labels"][cora["train"]]
    table_head("Cora, 140 labels, 5 seeds", "Mean accuracy", "Worst", "Hops")
    for hops in (0, 2, "auto"):
        fits = [
            edgeelm.GraphELMClassifier(hops=hops, random_state=seed).fit(cora["features"], known, cora["edges"])
            for seed in range(5)
        ]
        scores = [np.mean((fit.transduction_ == cora["labels"])[cora["test"]]) for fit in fits]
        used = ", ".join(map(str, sorted({fit.hops_ for fit in fits})))
        table_row(f"hops={hops}", f"{np.mean(scores):.1%}", f"{min(scores):.1%}", used)
    return np.mean(scores) >= 0.81


def convolution() -> bool:
    (x, y), test = fashion_mnist("train"), fashion_mnist("test")
    x = x.astype(np.float32)
    table_head("Fashion-MNIST, 60,000 images", "Width", "Accuracy")
    scores = []
    for name, model in {
        "Plain ELM; activation, scale and C chosen": edgeelm.ELMClassifier(1024, effort="fast"),
        "Convolution features; C chosen": edgeelm.ConvELMClassifier(),
    }.items():
        scores.append(model.fit(x, y).score(*test))
        table_row(name, model.n_hidden_, f"{scores[-1]:.2%}")
    return scores[1] - scores[0] >= 0.03


if __name__ == "__main__":
    parts = {part.__name__: part for part in (growth, hinge, ensemble, chaos, graph, convolution)}
    if set(sys.argv[1:]) - parts.keys():
        sys.exit(__doc__)
    passed = True
    for name in sys.argv[1:] or parts:
        met = parts[name]()
        print(f"Target: {'none' if met is None else 'met' if met else 'MISSED'}\n")
        passed &= met is None or met
    sys.exit(not passed)
