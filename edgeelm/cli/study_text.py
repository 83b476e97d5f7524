"""The text that `tune` prints."""

from collections.abc import Mapping
from typing import Any

import click

from edgeelm.cli.terminal import aligned, labelled
from edgeelm.report.evaluation_text import BASELINES
from edgeelm.scoring.score import Score
from edgeelm.search.grid import cell_text, region_in_words, shades
from edgeelm.wording import counted

Study = Mapping[str, Any]

BLUES = (231, 195, 153, 117, 75, 33, 26, 19)  # of the 256 terminal colours, from white down
LETTERS = {"underfit": "u", "overfit": "o", "good": " "}


def study_lines(study: Study) -> list[str]:
    """Return the lines that show a study.

    Colours are dropped when the output is not a terminal, so letters carry the same news.
    """
    return [
        *_heat_map(study, "training"),
        "",
        *_heat_map(study, "validation"),
        "* best   u underfits   o overfits   unmarked: as good as the best, within the noise of the folds",
        "",
        *_findings(study),
        *_comparison(study),
        "",
        f"To train the best cell (it will report {_score(study, study['command_validation']['score'])} "
        f"for this one seed, on {study['command_validation']['rows']:,} held-out rows):",
        f"  {study['command']}",
    ]


def _score(study: Study, value: float) -> Score:
    return Score(study["metric"], value)


def _heat_map(study: Study, side: str) -> list[str]:
    unit = "accuracy, %" if study["metric"] == "accuracy" else "RMSE, in σ of the target"
    texts = [[cell_text(study, score) for score in row] for row in study[side]]
    headings = [f"{C:g}" for C in study["Cs"]]
    room = max(len(text) for row in [headings, *texts] for text in row)
    lines = [
        f"{side.capitalize()} {'class-balanced ' * study['weighted']}{unit}",
        "neurons \\ C" + "".join(f" {heading:>{room}} " for heading in headings).rstrip(),
    ]
    for width, row, fits, depths in zip(study["widths"], texts, study["fit"], shades(study, side), strict=True):
        cells = []
        for C, text, fit, depth in zip(study["Cs"], row, fits, depths, strict=True):
            is_best = (width, C) == (study["best"]["n_hidden"], study["best"]["C"])
            mark = "*" if is_best else LETTERS[fit] if side == "validation" else " "
            blue, ink = BLUES[round(depth * (len(BLUES) - 1))], 231 if depth > 0.65 else 16
            cells.append(click.style(f" {text:>{room}}{mark}", fg=ink, bg=blue, bold=is_best))
        lines.append(f"{width:>10} " + "".join(cells))
    return lines


def _findings(study: Study) -> list[str]:
    def cell(key: str) -> str:
        found = study[key]
        scores = f"{_score(study, found['validation'])}, against {_score(study, found['training']).figure} in training"
        return f"{found['n_hidden']} neurons at C = {found['C']:g}: {scores}."

    best, n_seeds = study["best"], len(study["seeds"])
    lowest, highest = (_score(study, end(best["validation_by_seed"])).figure for end in (min, max))
    under, over = region_in_words(study, "underfit"), region_in_words(study, "overfit")
    smaller = study["narrowest_good"]["n_hidden"] < best["n_hidden"]
    method = f"{study['folds']} folds of {study['rows']:,} rows, split by {study['method']}"
    return labelled(
        [
            ("Best", cell("best") + f" Its seeds range from {lowest} to {highest}." * (n_seeds > 1)),
            ("As good", cell("narrowest_good") * smaller),
            ("Baseline", f"{_score(study, study['baseline'])}, {BASELINES[study['task']]}."),
            ("Underfits", f"Behind on the training rows too: {under}." if under else "Nowhere in this grid."),
            ("Overfits", f"Learns the training rows, not the rule: {over}." if over else "Nowhere in this grid."),
            ("Next", _beyond(study)),
            ("Method", f"{method}; {study['activation']}; the mean of {counted(n_seeds, 'seed')}."),
        ]
    )


def _beyond(study: Study) -> str:
    """Return advice on a larger grid, if the score is still rising at the edge of this one."""
    fit, widths, Cs = study["fit"], study["widths"], study["Cs"]
    good_Cs = [C for C, *kinds in zip(Cs, *fit, strict=True) if "good" in kinds]
    ways = []
    if study["narrowest_good"]["n_hidden"] == widths[-1]:
        ways.append(f"more neurons, as in --hidden {widths[-1]},{2 * widths[-1]}")
    if len(Cs) > 1 and good_Cs == Cs[-1:]:
        ways.append(f"a higher C, as in --C {Cs[-1]:g},{10 * Cs[-1]:g}")
    if len(Cs) > 1 and good_Cs == Cs[:1]:
        ways.append(f"a lower C, as in --C {Cs[0] / 10:g},{Cs[0]:g}")
    return f"The best cell is at the edge of the grid. Try {', and '.join(ways)}." if ways else ""


def _comparison(study: Study) -> list[str]:
    if "comparison" not in study:
        return []
    elm, width = study["comparison"][0], study["best"]["n_hidden"]
    rows = [
        [
            found["model"] + f", {width} neurons" * (found["model"] in ("ELM", "back-propagation")),
            *(_score(study, found[side]).figure for side in ("training", "validation")),
            f"{found['seconds']:.3g} s",
            f"{found['seconds'] / elm['seconds']:,.{0 if found['seconds'] > 10 * elm['seconds'] else 1}f}×",
        ]
        for found in study["comparison"]
    ]
    return [
        "",
        *aligned([["Compared", "training", "validation", "one fit", "against ELM"], *rows]),
        f"All share {elm['folds']} folds; a rival's fit is on {study['comparison'][1]['rows']:,} rows. "
        "The ELM is tuned, and the rivals have scikit-learn's defaults.",
        *["The forecaster's time includes its own backtests."] * (study["task"] == "forecast"),
    ]
