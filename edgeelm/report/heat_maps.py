"""The training and validation heat maps of a study, as an image file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from edgeelm.errors import UsageError
from edgeelm.files import PathLike, atomic_writer
from edgeelm.outputs import HEAT_MAP_MARK
from edgeelm.search.grid import MARKS, cell_text, shades

FORMATS = ("png", "svg", "pdf")
DARKEST = 0.9  # of the colour map, whose very end is almost black


def image_format(path: PathLike) -> str:
    if (suffix := Path(path).suffix.lower()[1:]) not in FORMATS:
        raise UsageError(f"{path}: the heat maps are an image. End the name in .png, .svg or .pdf.")
    return suffix


def save_heat_maps(study: Mapping[str, Any], path: PathLike) -> None:
    """Draw the training and validation scores of a study as heat maps.

    Parameters
    ----------
    study : dict
        What `tune` returned.
    path : path
        The image to write. Its ending chooses the format.

    Examples
    --------
    >>> study = tune("pumps.csv", grid=Grid(widths=(8, 16), Cs=(1.0, 10.0), n_seeds=1))
    >>> save_heat_maps(study, "study.svg")
    """
    from matplotlib.figure import Figure
    from matplotlib.patches import Rectangle

    suffix, widths, Cs = image_format(path), study["widths"], study["Cs"]
    figure = Figure(figsize=(max(7, 1.2 + 0.72 * len(Cs)), 2.3 + 0.76 * len(widths)), layout="constrained")
    unit = "accuracy, %" if study["metric"] == "accuracy" else "RMSE, in σ of the target"
    best = Cs.index(study["best"]["C"]), widths.index(study["best"]["n_hidden"])
    for axes, side in zip(figure.subplots(2), ("training", "validation"), strict=True):
        depth = shades(study, side)
        axes.pcolormesh(DARKEST * depth, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=0.5)
        for i, row in enumerate(study[side]):
            for j, score in enumerate(row):
                text = cell_text(study, score) + (MARKS[study["fit"][i][j]] if side == "validation" else "")
                colour = "white" if depth[i, j] > 0.62 else "black"
                axes.text(j + 0.5, i + 0.5, text, ha="center", va="center", fontsize=9, color=colour)
        axes.add_patch(Rectangle(best, 1, 1, fill=False, edgecolor="#e8590c", linewidth=2.5, clip_on=False))
        axes.set_xticks([j + 0.5 for j in range(len(Cs))], [f"{C:g}" for C in Cs])
        axes.set_yticks([i + 0.5 for i in range(len(widths))], map(str, widths))
        axes.set(xlabel="C", ylabel=f"{study['activation']} neurons", ylim=(len(widths), 0), frame_on=False)
        axes.set_title(f"{side.capitalize()} {unit}", loc="left", fontweight="bold")
        axes.tick_params(length=0)
    key = "   ".join(f"{mark} {fit}s" for fit, mark in MARKS.items() if mark)
    figure.supxlabel(f"{key}   framed: the best cell   darker is better", fontsize=9, color="#444")
    with atomic_writer(path) as stream:
        figure.savefig(stream, format=suffix, dpi=130, metadata={"Title": HEAT_MAP_MARK})
