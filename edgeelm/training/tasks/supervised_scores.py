"""The folds and losses of classifiers and regressors, and the recall of their rare classes."""

from collections.abc import Sequence

import numpy as np

from edgeelm.model import Classify, Floats, Head, Ints, Label, Regress
from edgeelm.model.record import RareClass
from edgeelm.runtime.calibration import fit_temperature, softmax
from edgeelm.scoring.score import Score
from edgeelm.solvers.layer import Network
from edgeelm.solvers.ridge import rounding_risk
from edgeelm.training.prepare.splits import Split
from edgeelm.training.select import Candidate, Trial, Trials
from edgeelm.training.tasks.supervised_networks import TableFitter

# ---- Classes with so few rows that accuracy does not show whether they are found.


ENOUGH_OF_A_CLASS = 30  # held-out rows
RARER = 10  # times fewer rows than the commonest class has


def lacking_share(held_y: Floats, every_y: Floats, weight: Floats) -> float:
    """Return the weight of the rare classes that the held-out one-hot rows show too little of.

    It is a share of the weight outside the heaviest class, which is what a model has to find.
    """
    held, totals, weights = held_y.sum(axis=0), every_y.sum(axis=0), weight @ every_y
    lacking = (held < ENOUGH_OF_A_CLASS) & (held < totals) & (RARER * totals <= totals.max())
    return float(weights[lacking].sum() / max(weights.sum() - weights.max(), 1e-300))


def rare_classes(labels: Sequence[Label], held_y: Floats, trial: Trial) -> list[RareClass]:
    # A row's loss is half a mistake plus half its Brier score, which is below 1 for a right answer.
    rows, found = held_y.sum(axis=0), held_y[trial.losses < 0.5].sum(axis=0)
    return [
        {"label": str(labels[i]), "found": int(found[i]), "rows": int(rows[i])}
        for i in rows.argsort(kind="stable")
        if RARER * rows[i] <= rows.max()
    ]


# ---- The folds and losses of classifiers and regressors.


ENOUGH_HELD_OUT = 2500  # rows; a large table needs only its first fold
MAX_ANSWERS = 250_000  # held-out rows times outputs, as each trial holds several such arrays
MAX_FIT_ROWS = 20_000
MARGIN_ROWS, MARGIN_DRAWS = 256, 4  # of each fold, and of noise for each: they give a margin to a few percent
MINOR_SHARE = 0.05  # rare classes that weigh less than this cannot sway a search


class TableTrials(Trials[TableFitter]):
    """The scores of classifiers or regressors.

    A row's loss is its squared error, or the mean of a mistake and the Brier score.

    Accuracy alone moves in steps too coarse to choose by. Folds are added until the rare classes that they lack weigh
    no more than `overlooked`.
    """

    def __init__(
        self, whole: TableFitter, split: Split, max_fit_rows: int = MAX_FIT_ROWS, overlooked: float = 0.0
    ) -> None:
        self.split, self.overlooked = split, overlooked
        self._margins: dict[Candidate, float] = {}
        self.sides: list[tuple[Ints, Ints]] = []
        for fold in range(split.n_folds):
            # Large groups differ more than rows do, so every one of a few folds has a say.
            so_far = [row for _, held in self.sides for row in held]
            lacking = lacking_share(whole.y[so_far], whole.y, whole.weight) if whole.classifies else 0.0
            if (
                len(so_far) < min(ENOUGH_HELD_OUT, MAX_ANSWERS // whole.y.shape[1])
                or lacking > overlooked
                or split.n_folds < 4
            ):
                fitted, held = split.sides(fold)
                self.sides += [(fitted[:max_fit_rows], held[:max_fit_rows])] if len(held) else []
        super().__init__(whole, [(whole.part(fitted), whole.part(held)) for fitted, held in self.sides], split.method)
        self.ample = (
            sum(len(held) for _, held in self.sides[: split.n_folds - 1]) >= ENOUGH_HELD_OUT and split.n_folds > 3
        )
        self.loss_weight, self.least = self.weight, 1e-4 if whole.classifies else 1e-5

    def for_search(self) -> "TableTrials":
        """Return these trials, without the folds that only serve to count the finds of minor classes."""
        fewer = TableTrials(self.whole, self.split, overlooked=MINOR_SHARE) if self.ample else self
        if len(fewer.folds) == len(self.folds):
            return self
        fewer.folds = self.folds[: len(fewer.folds)]  # so that their work is shared
        return fewer

    def assess(self, candidate: Candidate, networks: list[Network], answers: Floats, exportable: bool) -> Trial:
        temperature = 1.0
        if self.whole.classifies:
            answers = np.asfortranarray(answers)
            temperature = fit_temperature(answers, self.y, self.weight)
            wrong = answers.argmax(axis=1) != self.y.argmax(axis=1)
            losses = (wrong + ((softmax(answers / temperature) - self.y) ** 2).sum(axis=1)) / 2
            score = Score("accuracy", float(np.average(~wrong, weights=self.weight)))
        else:
            losses = ((answers - self.y) ** 2).mean(axis=1)
            score = Score("rmse_sigma", float(np.sqrt(self.weight @ losses)))
        return Trial(candidate, networks, losses, float(self.weight @ losses), score, exportable, temperature)

    def margin(self, trial: Trial) -> float:
        """Return how far the features of a held-out row can drift before another class wins, in their deviations.

        It is the true class's mean lead over the next, divided by how much that lead moves when every feature is given
        noise of one deviation. Unlike accuracy, it still tells classifiers apart when all of them are right.
        """
        if trial.candidate in self._margins:
            return self._margins[trial.candidate]
        rng, leads, moves = np.random.default_rng(0), [], []
        for (fitted, held), network in zip(self.folds, self.networks_of(trial), strict=True):
            some = held.part(slice(MARGIN_ROWS))
            features = fitted.features(trial.candidate, some)
            rows, truth = np.arange(len(some.y)), some.y.argmax(axis=1)
            outputs, deviation = network(features), features.std(axis=0)
            rival = np.where(some.y > 0, -np.inf, outputs).argmax(axis=1)
            lead = outputs[rows, truth] - outputs[rows, rival]
            leads.append(lead)
            for _ in range(MARGIN_DRAWS):
                shaken = network(features + deviation * rng.standard_normal(features.shape, np.float32))
                moves.append(shaken[rows, truth] - shaken[rows, rival] - lead)
        margin = float(np.concatenate(leads).mean() / max(np.concatenate(moves).std(), 1e-30))
        self._margins[trial.candidate] = margin
        return margin

    def of_teacher(self, candidate: Candidate) -> Trial:
        """Return how the teacher that holds this network does. It is no model, so it is not among the trials seen."""
        answers = []
        for fitted, held in self.folds:
            answers.append(fitted.teacher(candidate)(held.views[candidate.compressed]))
            self._tick()
        given = np.vstack(answers)
        return self.assess(candidate, [], np.log(given + 1e-4) if self.whole.classifies else given, True)

    def head(self, networks: list[Network]) -> Head:
        names = tuple(map(str, range(self.y.shape[1])))
        return Classify(names, 1.0, "class") if self.whole.classifies else Regress(names, np.ones(len(names)))

    def quick_loss(self, answers: Floats) -> float:
        """Return a quick loss. For classes it is a smoothed count of mistakes, which needs no calibration."""
        if not self.whole.classifies:
            return super().quick_loss(answers)
        truth = np.arange(len(answers)), self.y.argmax(axis=1)
        rivals = answers.copy(order="F")
        rivals[truth] = -np.inf
        lead = answers[truth] - rivals.max(axis=1)
        return float(self.weight @ (1 - np.tanh(lead / (0.2 * (self.weight @ np.abs(lead)) + 1e-12))))

    def risk(self, network: Network, h: Floats, answers: Floats) -> float:
        return export_risk(network, h, self.whole.classifies)

    def baseline(self, answers: Floats | None = None) -> float:
        """Return the score of these answers, or else of always the commonest class or the mean."""
        if answers is None:
            answers = np.tile(np.average(self.whole.y, axis=0, weights=self.whole.weight), (len(self.y), 1))
        return self.assess(Candidate((), 0), [], answers, True).score.value


def export_risk(network: Network, h: Floats, classifies: bool) -> float:
    sigma = max(0.5, float((h @ network.beta + network.intercept).std())) if classifies else 1.0
    return rounding_risk(h, network.beta, network.intercept, sigma)
