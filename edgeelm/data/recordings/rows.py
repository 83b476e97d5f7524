"""Windows of recordings for a trained model."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from edgeelm.data.dataset import Rows
from edgeelm.data.encoding import labels_of
from edgeelm.data.matching import target_names
from edgeelm.data.names import Paths, match
from edgeelm.data.recordings.channels import Outline, differ
from edgeelm.data.recordings.cutter import Cutter, report_short
from edgeelm.data.recordings.files import open_recording, recording_files
from edgeelm.data.recordings.levels import LevelWatch
from edgeelm.data.roles import CLASS_NAME
from edgeelm.data.sources import Meter
from edgeelm.errors import EdgeElmError
from edgeelm.ir import Model


def recording_rows(paths: Paths, model: Model, targets: bool, hop: int) -> Iterator[Rows]:
    folders = recording_files(paths, labelled=targets and model.task != "anomaly")
    labels = labels_of(model)
    cutter = Cutter(model.inputs, hop, labels, needs_target=targets and model.task != "anomaly")
    meter, short, watch = Meter(list(folders)), [], LevelWatch(model)
    for file, folder in folders.items():
        table = open_recording(file)
        outline = Outline.of(table)
        if differ(outline.sample_rate, model.inputs.sample_rate):
            raise EdgeElmError(
                f"{file}: it was sampled at {outline.sample_rate:g} Hz, but the model was trained at "
                f"{model.inputs.sample_rate:g} Hz. Resample it."
            )
        column = _trained_label_column(outline, model)
        channels = outline.without([] if column is None else [outline.names[column]]).channels(
            [each.name for each in model.inputs.columns]
        )
        short.append(file)
        for x, extra, _, starts in cutter.windows(table, channels, folder if column is None else column, meter.show):
            watch.look(outline, x)
            short = [each for each in short if each != file]
            y = extra[:, :1] if targets and not np.isnan(extra[:, 0]).any() else None
            where: dict[str, Any] = {"file": [str(file)] * len(x), "start": starts}
            yield Rows(np.array(x), y, labels.names if labels and targets else getattr(model.head, "labels", ()), where)
        meter.show(file, 1)
    report_short(short, len(folders), model.inputs.window)


def _trained_label_column(outline: Outline, model: Model) -> int | None:
    if len(outline.names) <= len(model.inputs.columns):
        return None
    named = [position for position in match(target_names(model), outline.names) if position is not None]
    likely = [i for i, name in enumerate(outline.names) if i not in outline.signals and CLASS_NAME.fullmatch(name)]
    return next(iter(named + likely[-1:]), None)
