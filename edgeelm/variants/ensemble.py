"""One candidate built with many seeds: their average, which is one wider network, or the best of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from edgeelm.dataset import Dataset
from edgeelm.errors import UsageError
from edgeelm.model import Model
from edgeelm.solvers.layer import Network, averaged
from edgeelm.training.options import MAX_HIDDEN, require_count, require_one_of
from edgeelm.training.plan import Plan
from edgeelm.training.select import Candidate, Trial, leader
from edgeelm.training.tasks.other_readouts import VariantTask
from edgeelm.training.tasks.supervised_trials import TableFitter, TableTrials

COMBINATIONS = ("average", "best")
MAX_MEMBERS = 1000


@dataclass(frozen=True)
class Ensemble:
    """Training with many seeds. `EnsembleELMClassifier` explains the fields.

    The user's seed only draws the members. If it also chose the settings that they share, luck would be back.
    """

    n_members: int = 10
    combine: str = "average"

    def __post_init__(self) -> None:
        require_count("The number of members", self.n_members, MAX_MEMBERS)
        require_one_of("combine", self.combine, COMBINATIONS)

    @property
    def names(self) -> tuple[str, str]:
        return "ensemble", "--ensemble"

    def task(self, dataset: Dataset, plan: Plan) -> VariantTask:
        if self.combine == "best":
            # Only a random layer is the same on a fold as on every row, so only its seed can be told to be good.
            return _Members(dataset, replace(plan, effort="fast"), self)
        room = MAX_HIDDEN // self.n_members
        if plan.width and plan.width > room:
            raise UsageError(
                f"{self.n_members} members of {plan.width:,} neurons pass the limit of {MAX_HIDDEN:,} in all. "
                "Use fewer of either."
            )
        return _Members(dataset, replace(plan, max_width=min(plan.max_width, room)), self)


class _Members(VariantTask):
    def __init__(self, dataset: Dataset, plan: Plan, options: Ensemble) -> None:
        super().__init__(dataset, replace(plan, seed=0, least_squares=plan.names_solver))
        self.options, self.seed, self.averages = options, plan.seed, options.combine == "average"
        # Hashed, so that the ensembles of seeds 0 and 1 share no member.
        self.seeds = np.random.SeedSequence([plan.seed, 7]).generate_state(options.n_members).tolist()
        self._tried: dict[Candidate, list[Trial]] = {}

    def shaped(self, candidate: Candidate) -> Model:
        count = len(self.seeds) if self.averages else 1
        return super().shaped(replace(candidate, width=count * candidate.width, links=count * candidate.links))

    def tried(self, candidate: Candidate) -> Trial:
        trials = self.trials
        assert trials
        trials.begin("Training the members", len(self.seeds))
        members = self._tried[candidate] = [
            trials.judged(candidate, trials.networks(candidate, partial(self._member, candidate, seed)))
            for seed in self.seeds
        ]
        means = [averaged(networks) for networks in zip(*(member.networks for member in members), strict=True)]
        trials.seen[candidate] = trials.judged(candidate, means) if self.averages else leader(members)
        return trials.seen[candidate]

    def built(self, candidate: Candidate, rows: TableFitter) -> Network:
        ranks = [member.rank for member in self._tried.get(candidate, [])]
        seeds = self.seeds if self.averages else [self.seeds[ranks.index(min(ranks)) if ranks else 0]]
        return averaged([self._member(candidate, seed, rows) for seed in seeds])

    def notes(self, candidate: Candidate) -> dict[str, Any]:
        count, combine = len(self.seeds), self.options.combine
        spread = _spread(self._tried[candidate], self.trials) if self.trials else {"scores": []}
        steps = [*candidate.steps, f"{combine} of {count} seeds"]
        return {"seed": self.seed, "steps": steps, "ensemble": {"members": count, "combine": combine, **spread}}

    def _member(self, candidate: Candidate, seed: int, rows: TableFitter) -> Network:
        reseeded = replace(rows, seed=seed, ranked_by=rows)
        if not (candidate.selected or candidate.logistic or candidate.decay is not None):
            return self.solved(candidate, reseeded.layer(candidate), rows)
        network = reseeded.network(candidate, thoroughly=rows is self.whole)
        return network if candidate.logistic else self.solved(candidate, network.layer, rows)


def _spread(tried: Sequence[Trial], trials: TableTrials) -> dict[str, Any]:
    """Return the members' scores, and how far a member's outputs lie from their mean on held-out rows."""
    features = trials.held_features(tried[0].candidate)
    total, squares = np.zeros((2, *trials.y.shape))
    for trial in tried:
        outputs = np.vstack([net(z) for net, z in zip(trial.networks, features, strict=True)])
        total += outputs
        squares += outputs**2
    variance = (squares - total**2 / len(tried)).mean(axis=1) / max(1, len(tried) - 1)
    return {
        "scores": [trial.score.value for trial in tried],
        "output_deviation": float(np.sqrt(max(trials.weight @ variance, 0.0))),
    }
