"""How Python talks to a test program that holds a header, on this machine or on a board.

Python gives it the header and `elm.h`, which hides the model's prefix. The program prints its answers as
lines of `key hex`, through `board_report`.
"""

import re
from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from edgeelm.errors import EdgeElmError
from edgeelm.harness.parity import Answers
from edgeelm.harness.reference import Reference

# What a test program defines for a library, which asks for it if CFLAGS holds -DNAME_LENT_SCRATCH.
LENDING = """#include "elm.h"
elm_scratch *elm_lend_scratch(void) { static elm_scratch scratch; return &scratch; }
"""
OPENING = """static inline const elm_model *opened_weights(void)
{
    static const union { uint8_t bytes[ELM_MACRO(WEIGHTS_BYTES)]; uint32_t aligned; } file = {BYTES_OF_THE_FILE};
    static elm_model model;
    if (model.weights == NULL) (void)elm_open(&model, file.bytes, sizeof file.bytes);
    return &model;
}
"""


class HeaderText:
    """A generated header, with what its text says about it.

    That of a library is run with the C `code` behind it, and a loadable one with some `weights`. Any other text
    raises ValueError.
    """

    code: str | None = None
    weights: bytes | None = None

    def __init__(self, text: str) -> None:
        macro = re.search(r"^#define +(\w+)_N_INPUTS\b", text, re.MULTILINE)
        function = macro and re.search(rf"\b({macro[1]})_predict *\(const (float|\1_model)", text, re.IGNORECASE)
        if not (macro and function):
            raise ValueError("it defines no NAME_N_INPUTS and NAME_predict")
        self.text, self.prefix, self.macro_prefix = text, function[1], macro[1]
        self.n_context = int(self.macro("N_CONTEXT") or 0)
        self.is_integer = self.macro("N_INT_OUTPUTS") is not None
        # Whether its features are integer and its network is not, so that `predict_i16` writes floats.
        self.learns_from_counts = self.offers("learn_i16")

    def macro(self, name: str) -> str | None:
        found = re.search(rf'^#define +{self.macro_prefix}_{name} +"?(\w+)', self.text, re.MULTILINE)
        return found[1] if found else None

    def offers(self, function: str) -> bool:
        return re.search(rf"^[A-Za-z_][\w *]*\b{self.prefix}_{function} *\(", self.text, re.MULTILINE) is not None

    def files(self) -> dict[str, str]:
        """Return the header, in a folder where its name can clash with nothing, and `elm.h`."""
        binding = (
            "/* Lets the test program use the model without knowing its name. */\n"
            f'#pragma once\n#include "model/{self.prefix}.h"\n'
            f"#define ELM(name) {self.prefix}_##name\n"
            f"#define ELM_MACRO(name) {self.macro_prefix}_##name\n"
            f"#define ELM_IS_CLASSIFIER {int(self.offers('predict_proba'))}\n"
            f"#define ELM_IS_INTEGER {int(self.is_integer)}\n"
            f"#define ELM_TAKES_COUNTS {int(self.offers('predict_i16'))}\n"
            f"#define ELM_IS_REDUCED {self.macro('REDUCES') or 0}\n"
            "/* A row of the test data is x and then its context. ELM_ROW gives the arguments that it makes. */\n"
            f"#define ELM_ROW_VALUES (ELM_MACRO(N_INPUTS) + {self.n_context})\n"
            f"#define ELM_ROW(row) (row){', (row) + ELM_MACRO(N_INPUTS)' * bool(self.n_context)}\n"
        )
        files = {f"model/{self.prefix}.h": self.text, "elm.h": binding + self._opening_weights()}
        if self.code is not None:
            files[f"model/{self.prefix}.c"] = self.code
            files["model/lending.c"] = LENDING.replace("elm", self.prefix)
        return files

    def _opening_weights(self) -> str:
        """Return the C with which a test program calls a loadable header just as it does a fixed one."""
        if self.weights is None:
            return ""
        lines = [OPENING.replace("elm", self.prefix).replace("BYTES_OF_THE_FILE", c_bytes(self.weights))]
        takers = rf"^[a-z].*\b({self.prefix}_\w+)\(const {self.prefix}_model \*model(,?)"
        for name, takes_more in re.findall(takers, self.text, re.MULTILINE):
            given = "..." if takes_more else ""
            lines.append(f"#define {name}({given}) {name}(opened_weights(){given and ', __VA_ARGS__'})\n")
        return "".join(lines)


def c_bytes(content: bytes) -> str:
    """Return the C initialiser of an array of these bytes."""
    return "{" + ",".join(map(str, content)) + "}"


class Reports:
    """What a program printed with `board_report`. Other lines are ignored. Every board is little-endian."""

    def __init__(self, output: str) -> None:
        self.output = output
        self._lines: dict[str, list[bytes]] = defaultdict(list)
        for key, digits in re.findall(r"^(\S+) ([0-9a-f]*)\r?$", output, re.MULTILINE):
            if len(digits) % 2 == 0:
                self._lines[key].append(bytes.fromhex(digits))

    def __contains__(self, key: str) -> bool:
        return key in self._lines

    def lines(self, key: str) -> list[bytes]:
        return self._lines.get(key, [])

    def array(self, key: str, dtype: DTypeLike) -> NDArray[Any]:
        """Return what the program reported under `key`, as [times reported, values in a report]."""
        if key not in self:
            raise EdgeElmError(f'The test program did not report "{key}". It ended with: {self.output[-200:]!r}')
        return np.stack([np.frombuffer(line, dtype) for line in self._lines[key]])


def read_answers(reports: Reports, reference: Reference, learns_from_counts: bool = False) -> Answers:
    def rows(key: str, dtype: DTypeLike, like: NDArray[Any] | None) -> Any:
        if key not in reports:
            return None
        array = reports.array(key, dtype)
        if like is None or array.shape != like.shape:
            raise EdgeElmError(f'The header\'s "{key}" has shape {array.shape}, unlike the reference. Export it again.')
        return array

    takes_floats = "decision" in reports or "i16_answers" not in reports
    refuses_bad_row = None  # counts are never bad
    if "bad_row" in reports or not learns_from_counts:
        refuses_bad_row = takes_floats and bool(reports.array("bad_row", np.int32)[0, 0] < 0)
    return Answers(
        decisions=reports.array("decision", np.int32)[:, 0] if takes_floats else None,
        refuses_bad_row=refuses_bad_row,
        outputs=rows("y", np.float32, reference.outputs),
        probabilities=rows("p", np.float32, reference.outputs),
        labels=[line.decode(errors="replace") for line in reports.lines("label")] or None,
        passes_selftest=not any(map(any, reports.lines("failed_example"))),
        q=rows("q", np.int16, reference.q),
        int_y=rows("int_y", np.int32, reference.int_y),
        i16_answers=rows("i16_answers", np.int32, reference.i16_answers),
        learns_from_counts=learns_from_counts,
    )
