"""`train --like` and `--fits`. Options are recorded as they were typed, so a new one needs no work here."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgeelm.cli.options import PATH, InSections
from edgeelm.errors import EdgeElmError, UsageError
from edgeelm.wording import quoted

if TYPE_CHECKING:
    from edgeelm.model import Model

# These leave the model's answers as they are.
UNRECORDED = ("like", "fits", "output", "test", "as_json", "force", "scheduler", "keep_examples", "help")
# With --fits, the old model itself stands for these.
OF_THE_SHAPE = (
    *("--hidden", "--activation", "--features", "--counts-per-unit", "--recursive"),
    *("--flash", "--ram", "--instructions", "--board", "--precision"),
    *("--learnable", "--forgetting", "--spare-classes"),
    *("--method", "--ensemble", "--combine", "--target-error", "--solver"),
)
OPTIONS, EARLIER = "edgeelm.options", "edgeelm.earlier"

like_option = click.option(
    "--like",
    type=PATH,
    metavar="MODEL",
    help="Repeat the options that MODEL was trained with, on its data or on DATA. Options given here replace its own.",
)
fits_option = click.option(
    "--fits",
    type=PATH,
    metavar="MODEL",
    help="As --like, and keep MODEL's features and shape, so that its --loadable firmware opens the new weights.",
)


class Repeatable(InSections):
    """A command that adds the options of the model named by --like or --fits to the command line, and notes all that
    shape the new model.
    """

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        flags = {
            param.name: max(param.opts, key=len)
            for param in self.params
            if isinstance(param, click.Option) and param.name not in UNRECORDED
        }
        typed, _, given = self.make_parser(ctx).parse_args(list(args))
        options = {flags[param.name]: _texts(typed[param.name or ""]) for param in given if param.name in flags}
        fits = isinstance(typed.get("fits"), str)
        if fits and isinstance(typed.get("like"), str):
            raise UsageError("--fits repeats the old model's options too. Leave out --like.")
        if isinstance(like := typed.get("fits" if fits else "like"), str):
            from edgeelm.runtime.loading import load

            ctx.meta[EARLIER] = earlier = load(like)
            needs_none = fits and "options" not in earlier.training
            recorded = {} if needs_none else _recorded_options(earlier, like, set(flags.values()))
            recorded = _without_overruled(recorded, options, earlier.training.get("columns", []))
            kept = {flag: texts for flag, texts in recorded.items() if flag not in options}
            kept = {flag: texts for flag, texts in kept.items() if not (fits and flag in OF_THE_SHAPE)}
            _refuse_board_folder(kept.get("--board", []), like)
            args = [*(f"{flag}={text}" for flag, texts in kept.items() for text in texts), *args]
            args, options = [*(flag for flag, texts in kept.items() if not texts), *args], recorded | options
        ctx.meta[OPTIONS] = options
        return super().parse_args(ctx, args)


def data_to_read(data: tuple[Path, ...], like: Path | None) -> tuple[Path, ...]:
    from edgeelm.jobs.origin import recorded_paths

    if not (data or like):
        raise click.UsageError("Missing argument 'DATA...'.")
    return tuple(recorded_paths(earlier_model(), like)) if like and not data else data


def earlier_model() -> "Model":
    return click.get_current_context().meta[EARLIER]


def with_options(model: "Model") -> "Model":
    from edgeelm.jobs.origin import portable

    def without_place(text: str) -> str:
        path = Path(text)
        is_place = path.is_absolute() and path.name and os.path.isdir(path)  # noqa: PTH112
        return f"./{portable([path])[0]}" if is_place else text  # a bare name could be that of a shipped board

    options = {
        flag: list(map(without_place, texts)) for flag, texts in click.get_current_context().meta[OPTIONS].items()
    }
    return replace(model, training={**model.training, "options": options})


def _texts(typed: Any) -> list[str]:
    """Return the values that were typed for an option: none for a flag, and several if it was repeated."""
    return typed if isinstance(typed, list) else [typed] if isinstance(typed, str) else []


def _recorded_options(model: "Model", name: str, known: set[str]) -> dict[str, list[str]]:
    if "options" not in model.training:
        raise EdgeElmError(
            f"{name} records no options: it was made in Python, by another command or by an earlier edgeelm. "
            "Train it once with the options spelled out; edgeelm info shows what it was given."
        )
    if unknown := [flag for flag in model.training["options"] if flag not in known]:
        raise EdgeElmError(
            f"{name} was trained with {quoted(unknown[0])}, which this edgeelm cannot repeat. Upgrade it."
        )
    return dict(model.training["options"])


def _without_overruled(
    recorded: dict[str, list[str]], typed: dict[str, list[str]], columns: list[str]
) -> dict[str, list[str]]:
    """Return the recorded options, less those that the typed ones contradict.

    Those are a --drop of a column that is now kept, a --keep of a dropped one, and the other way to give the speed.
    """
    from edgeelm.data.names import loose

    def column(text: str) -> str:
        is_position = text not in columns and text.isdecimal() and 1 <= int(text) <= len(columns)
        return loose(columns[int(text) - 1] if is_position else text)

    speed_flags = {"--rpm", "--rpm-from"}
    remaining = {
        flag: texts for flag, texts in recorded.items() if not (flag in speed_flags and speed_flags & set(typed))
    }
    for flag, opposite in (("--drop", "--keep"), ("--keep", "--drop")):
        overruled = set(map(column, typed.get(opposite, [])))
        remaining[flag] = [text for text in recorded.get(flag, []) if column(text) not in overruled]
        if not remaining[flag]:
            del remaining[flag]
    return remaining


def _refuse_board_folder(recorded: list[str], name: str) -> None:
    """Refuse to repeat a board that was given as a folder.

    A model keeps no absolute path, and must not choose a folder whose commands would be run.
    """
    from edgeelm.export.board_file import board_names

    for board in recorded:
        if board not in board_names():
            raise UsageError(
                f"{name} was trained for the board folder {quoted(board)}, which --like does not look for. "
                "Pass --board again, with its path."
            )
