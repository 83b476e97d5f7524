"""How the networks of a classifier or a regressor are fitted to some rows, and scored on the others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from edgeelm.model import Classify, Floats, Head, Ints, Label, Regress
from edgeelm.model.record import RareClass
from edgeelm.model.stages import Warp
from edgeelm.runtime.calibration import fit_temperature, softmax
from edgeelm.scoring.score import Score
from edgeelm.solvers.gram import Gram
from edgeelm.solvers.layer import Network, averaged, layer_on_grid
from edgeelm.solvers.logistic import LOOSE_TOLERANCE, TIGHT_TOLERANCE, logistic_readout, thin_easy_rows
from edgeelm.solvers.refinement import BATCH_ROWS, refine
from edgeelm.solvers.ridge import ridge, rounding_risk
from edgeelm.solvers.selection import candidate_pool, greedy_order
from edgeelm.training.prepare.splits import Split
from edgeelm.training.prepare.survey import bell_warp
from edgeelm.training.select import Candidate, Fitter, Trial, Trials
from edgeelm.training.select.candidate import Hidden

if TYPE_CHECKING:
    from edgeelm.training.tasks.teacher import Teacher

POOL_SIZE = 1000
MAX_POOL_WEIGHTS = 1 << 20
SELECTION_C = 1.0
VALUES_A_ROW = 128  # that the layers which a fitter remembers may hold
START_C = 0.1  # refinement starts from a cautious read-out, whose small weights are easy to move
MAX_REFINE_OPERATIONS = 4e10
MAX_STUDENT_STEPS = 5000
MENDING_ROWS = 16_000  # of a student's rows, on which its read-out is fitted again

ENOUGH_HELD_OUT = 2500  # rows; a large table needs only its first fold
MAX_ANSWERS = 250_000  # held-out rows times outputs, as each trial holds several such arrays
MAX_FIT_ROWS = 20_000
MARGIN_ROWS, MARGIN_DRAWS = 256, 4  # of each fold, and of noise for each: they give a margin to a few percent
MINOR_SHARE = 0.05  # rare classes that weigh less than this cannot sway a search
ENOUGH_OF_A_CLASS = 30  # held-out rows
RARER = 10  # times fewer rows than the commonest class has


@dataclass(eq=False)
class TableFitter(Fitter):
    """The fitter of networks that are random, selected, logistic, refined or taught. Its candidates share work."""

    ranked_by: "TableFitter | None" = None  # the rows that say which features to keep, if not its own

    def __post_init__(self) -> None:
        self.unit_C = 10.0 ** -round(np.log10(self.weight.mean()))  # C means the same at any scale of the weights
        self._hidden: dict[Candidate, Hidden] = {}
        self._pools: dict[Candidate, Hidden] = {}
        self._rankings: dict[bool, Ints] = {}
        self._last_logistic: dict[Candidate, Network] = {}
        self._warps: dict[Candidate, Warp | None] = {}
        self._teachers: dict[Candidate, Teacher] = {}

    def kept(self, candidate: Candidate) -> Ints:
        if candidate.n_kept is None:
            return np.arange(self.views[0].shape[1])
        if self.ranked_by:
            return self.ranked_by.kept(candidate)
        if candidate.compressed not in self._rankings:
            self._rankings[candidate.compressed] = self._rank_features(candidate.compressed)
        return np.sort(self._rankings[candidate.compressed][: candidate.n_kept])

    def features(self, candidate: Candidate, rows_of: Fitter | None = None) -> Floats:
        return self._inputs(candidate, super().features(candidate, rows_of))

    def warp(self, candidate: Candidate) -> Warp | None:
        """Return the warp of the features that the candidate keeps."""
        if not candidate.warped:
            return None
        if candidate.shape not in self._warps:
            self._warps[candidate.shape] = bell_warp(self.features(replace(candidate, warped=False)))
        return self._warps[candidate.shape]

    def teacher(self, candidate: Candidate) -> "Teacher":
        """Return the teacher of these rows alone, with the candidate as its network. Its trees see every feature."""
        from edgeelm.training.tasks.teacher import Teacher

        if candidate not in self._teachers:
            network = self.network(candidate)

            def answers(view: Floats) -> Floats:
                outputs = network(self._inputs(candidate, view))
                return softmax(outputs) if self.classifies else outputs

            self._teachers[candidate] = Teacher(self, self.views[candidate.compressed], answers)
        return self._teachers[candidate]

    def hidden(self, candidate: Candidate) -> Hidden:
        key = _layer_key(candidate)
        if (hidden := self._hidden.get(key)) is None or hidden.layer.width < candidate.width:
            if len(self._hidden) > 4 or self._is_bulky(self._hidden):
                del self._hidden[next(iter(self._hidden))]
            self._hidden[key] = hidden = self._select(candidate) if candidate.selected else super().hidden(candidate)
        if hidden.layer.width == candidate.width:
            return hidden
        first = np.arange(candidate.width)
        return Hidden(hidden.layer.take(first), hidden.gram.take(first))

    def network(self, candidate: Candidate, thoroughly: bool = False) -> Network:
        if candidate.members > 1:
            return self._averaged(candidate, thoroughly)
        if candidate.decay is not None:
            return self._refined(candidate, candidate.decay, thoroughly)
        return self._logistic(candidate, thoroughly) if candidate.logistic else super().network(candidate)

    def _is_bulky(self, remembered: dict[Candidate, Hidden]) -> bool:
        """Return whether the remembered layers take too much memory.

        With few rows for their size, layers are quick to make again, and there are many folds to hold them.
        """
        sizes = (layer.weights.size + gram.upper[layer.width :].size for layer, gram in remembered.values())
        return sum(sizes) > VALUES_A_ROW * max(len(self.y), 2000)

    def _inputs(self, candidate: Candidate, view: Floats) -> Floats:
        kept = view if candidate.n_kept is None else view[:, self.kept(candidate)]
        return warp.apply(kept) if (warp := self.warp(candidate)) else kept

    def _averaged(self, candidate: Candidate, thoroughly: bool) -> Network:
        seeds = [self.seed, *np.random.SeedSequence([self.seed, 10]).generate_state(candidate.members - 1).tolist()]
        networks = []
        for seed, neurons in zip(seeds, np.array_split(np.arange(candidate.width), candidate.members), strict=True):
            member = replace(candidate, width=len(neurons), members=1)
            networks.append(replace(self, seed=seed, ranked_by=self).network(member, thoroughly))
        return averaged(networks)

    def _logistic(self, candidate: Candidate, thoroughly: bool) -> Network:
        layer, gram = self.hidden(candidate)
        h = layer(self.features(candidate))
        beta, intercept = ridge(gram.centred(), self.unit_C)
        rows, inflation = thin_easy_rows(h @ beta + intercept - self.y, np.random.default_rng([self.seed, 5]))
        last = self._last_logistic.get(_layer_key(candidate))
        start = (last.beta, last.intercept) if last and last.layer.width <= layer.width else None
        dataset = h[rows], self.y[rows], self.weight[rows] * inflation
        iterations, tolerance = (75, TIGHT_TOLERANCE) if thoroughly else (40, LOOSE_TOLERANCE)
        solved = logistic_readout(*dataset, candidate.C, start, iterations=iterations, tolerance=tolerance)
        network = Network(layer, *solved)
        self._last_logistic[_layer_key(candidate)] = network
        return network

    def _select(self, candidate: Candidate) -> Hidden:
        key, features = _layer_key(candidate), self.features(candidate)
        if key not in self._pools or self._pools[key].layer.width < candidate.width:
            rng = np.random.default_rng([self.seed, 1])
            size = max(2 * candidate.width, min(POOL_SIZE, 4 * len(features), MAX_POOL_WEIGHTS // features.shape[1]))
            pool = candidate_pool(features, self.y, self.weight, size, candidate.activations, rng)
            self._pools = {key: Hidden(pool, Gram.of(pool, features, self.y, self.weight, roughly=True))}
        offered = self._pools.pop(key) if self._is_bulky(self._pools) else self._pools[key]
        layer = offered.layer.take(greedy_order(offered.gram.centred(), SELECTION_C * self.unit_C, candidate.width))
        return Hidden(layer, Gram.of(layer, features, self.y, self.weight))

    def _refined(self, candidate: Candidate, decay: float, thoroughly: bool) -> Network:
        features, y, weight = self.features(candidate), self.y, self.weight
        start = self.network(replace(candidate, decay=None, teacher=None, C=START_C * self.unit_C))
        affordable = MAX_REFINE_OPERATIONS / (6 * BATCH_ROWS * (start.layer.weights.size + start.beta.size))
        steps = int(min(np.clip(0.6 * len(y), min(3000, 5 * len(y)), 10_000), max(affordable, 300)))
        if candidate.teacher:
            steps = int(min(5 * len(y), MAX_STUDENT_STEPS, max(affordable, 300)))
            features, y, weight = self.teacher(candidate.teacher).labelled_rows(features, self.kept(candidate))
        moved = refine(
            start,
            features,
            y,
            weight,
            logistic=candidate.logistic,
            decay=decay,
            jitter=candidate.jitter,
            steps=steps * (3 if thoroughly else 1),
            rng=np.random.default_rng([self.seed, 2]),
            closely=bool(candidate.teacher) or not self.classifies,
            batch_rows=BATCH_ROWS * (3 if thoroughly and candidate.teacher else 1),
        )
        layer = layer_on_grid(moved.layer.weights, moved.layer.bias, moved.layer.activations)
        if not candidate.logistic:
            return Network(layer, *ridge(Gram.of(layer, features, y, weight).centred(), candidate.C))
        # Held near the refined β, so that it mends the rounding of W without undoing what the jitter taught.
        rows = slice(None, None, len(y) // MENDING_ROWS + 1 if candidate.teacher else 1)
        dataset, anchor = (layer(features[rows]), y[rows], weight[rows]), (moved.beta, moved.intercept)
        return Network(layer, *logistic_readout(*dataset, candidate.C, anchor, moved.beta, 20))

    def _rank_features(self, compressed: bool) -> Ints:
        """Return the features by how much a small network's error grows when each is held at its mean, most first."""
        candidate = Candidate(("relu",), 48, 0.01 * self.unit_C, compressed=compressed, selected=True)
        network = self.network(candidate)
        features, y, weight = self.views[compressed][:4000], self.y[:4000], self.weight[:4000]
        z = features @ network.layer.weights + network.layer.bias
        errors = []
        for values, row in zip((features - features.mean(axis=0)).T, network.layer.weights, strict=True):
            outputs = network.layer.activate(z - np.outer(values, row)) @ network.beta + network.intercept
            errors.append(weight @ ((outputs - y) ** 2).sum(axis=1))
        return np.argsort(-np.array(errors), kind="stable")


def _layer_key(candidate: Candidate) -> Candidate:
    """Return what the unrefined layer depends on, apart from its width."""
    scale = 1.0 if candidate.selected else candidate.scale
    return replace(candidate, width=0, C=1.0, scale=scale, logistic=False, decay=None, jitter=0.0, teacher=None)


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
        wanted = min(ENOUGH_HELD_OUT, MAX_ANSWERS // whole.y.shape[1])
        for fold in range(split.n_folds):
            so_far = [row for _, held in self.sides for row in held]
            lacking = _lacking_share(whole.y[so_far], whole.y, whole.weight) if whole.classifies else 0.0
            # Large groups differ more than rows do, so every one of a few folds has a say.
            if len(so_far) >= wanted and lacking <= overlooked and split.n_folds >= 4:
                break
            fitted, held = split.sides(fold)
            if len(held):
                self.sides.append((fitted[:max_fit_rows], held[:max_fit_rows]))
        super().__init__(whole, [(whole.part(fitted), whole.part(held)) for fitted, held in self.sides], split.method)
        n_before_last = sum(len(held) for _, held in self.sides[: split.n_folds - 1])
        self.ample = n_before_last >= ENOUGH_HELD_OUT and split.n_folds >= 4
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


def _lacking_share(held_y: Floats, every_y: Floats, weight: Floats) -> float:
    """Return the weight of the rare classes that the held-out one-hot rows show too little of.

    It is a share of the weight outside the heaviest class, which is what a model has to find.
    """
    held, totals, weights = held_y.sum(axis=0), every_y.sum(axis=0), weight @ every_y
    lacking = (held < ENOUGH_OF_A_CLASS) & (held < totals) & (RARER * totals <= totals.max())
    return float(weights[lacking].sum() / max(weights.sum() - weights.max(), 1e-300))


def rare_classes(labels: Sequence[Label], held_y: Floats, trial: Trial) -> list[RareClass]:
    """Return how often each class was found that has too few rows for the accuracy to show that."""
    # A row's loss is half a mistake plus half its Brier score, which is below 1 for a right answer.
    rows, found = held_y.sum(axis=0), held_y[trial.losses < 0.5].sum(axis=0)
    return [
        {"label": str(labels[i]), "found": int(found[i]), "rows": int(rows[i])}
        for i in rows.argsort(kind="stable")
        if RARER * rows[i] <= rows.max()
    ]
