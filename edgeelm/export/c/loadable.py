"""One header as firmware that takes its weights at run time, and the layout of the file that holds them.

The block of parameters becomes a structure, whose members the same macros read. Every function that reaches one of
those macros then takes the structure as its first argument. The structure's layout follows from the shape alone.
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeelm.export.c.constants import Bounds, Macro, Parameter, brackets, flash_read
from edgeelm.export.c.source import Edit, Source

WORD = 4  # bytes; every member starts on a multiple of this, as the kernels' loads need
LOADED = "elm_loaded"  # the parameter through which all code reads the weights
MODEL = "const elm_model *model"
INNER = "_loaded"  # ends the name of the function that does a public one's work
PROTOTYPES = "ELM_PROTOTYPES\n"  # the line of the template for the inner functions that are called before they stand
WITHOUT_WEIGHTS = {"int": "ELM_NO_WEIGHTS", "float": "0.0f"}  # what a function returns, by its type; any other gets 0


class Member(NamedTuple):
    """One number or array of a weights file. `reader` is the C that defines the macros which read it."""

    name: str
    c_type: str
    values: NDArray[Any]
    bounds: Bounds | None
    meaning: str
    reader: str
    is_public: bool = False

    @classmethod
    def of_parameter(cls, parameter: Parameter) -> "Member":
        name, c_type, values = parameter.name.removeprefix("elm_"), parameter.loaded_type, parameter.values
        spare_rows = max(parameter.most_rows - len(values), 0)
        indices = ("i", "j")[: values.ndim]
        element = flash_read(c_type, parameter.name + brackets(f"({index})" for index in indices))
        reader = f"#define {parameter.name} ({LOADED}->{name})\n#define {parameter.read(*indices)} {element}"
        padded = np.pad(values, [(0, spare_rows)] + [(0, 0)] * (values.ndim - 1))
        return cls(name, c_type, padded, parameter.bounds, parameter.meaning, reader)

    @classmethod
    def of_macro(cls, macro: Macro) -> "Member":
        name, values = macro.name.lower(), np.asarray(macro.value)
        c_type = "int32_t" if macro.c_type == "int" else macro.c_type
        if values.ndim:
            text = "{" + ", ".join(flash_read(c_type, f"{LOADED}->{name}[{i}]") for i in range(len(values))) + "}"
        else:
            text = flash_read(c_type, f"{LOADED}->{name}")
        if macro.c_type == "int" and macro.bounds and macro.bounds[1] < 2**15:  # which is all that AVR's int holds
            text = f"((int){text})"
        is_public = macro.public and not macro.is_setting
        return cls(name, c_type, values, macro.bounds, macro.meaning, macro.defined_as(text), is_public)

    @property
    def declarator(self) -> str:
        return self.name + brackets(self.values.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype("float32" if self.c_type == "float" else self.c_type.removesuffix("_t")).newbyteorder("<")

    @property
    def padding(self) -> int:
        """The bytes from its end to the next member."""
        return -self.values.size * self.dtype.itemsize % WORD

    @property
    def needs_check(self) -> bool:
        """Whether its type can hold a value that the code must not meet."""
        return self.bounds is not None and self.bounds != (np.iinfo(self.dtype).min, np.iinfo(self.dtype).max)

    def read(self, *indices: str) -> str:
        """Return the C with which `elm_open` reads an element."""
        return flash_read(self.c_type, f"file->{self.name}{brackets(indices)}")

    def to_bytes(self) -> bytes:
        return self.values.astype(self.dtype).tobytes() + bytes(self.padding)


def members_of(parameters: Sequence[Parameter], macros: Sequence[Macro]) -> list[Member]:
    """Return the members of the weights file, in order.

    The small ones come first, where the short offsets of Thumb instructions reach them. Ties go by name, so that the
    order of the templates is no part of the format.
    """
    members = [*map(Member.of_parameter, parameters), *(Member.of_macro(each) for each in macros if not each.in_shape)]
    return sorted(members, key=lambda member: (len(member.to_bytes()), member.name))


def with_model_first(text: str) -> str:
    """Return a header whose public functions take the model first, and hand its weights on to all that read them.

    A public function that reads weights becomes two: the outer one checks that the model has any, and the inner one,
    which is the one that other functions call, does the work.
    """
    source = Source(text)
    public = source.public - {"elm_open"}
    reading = source.reaching([LOADED]) & {found["name"] for found in source.functions}
    edits = []
    for found in source.functions:
        is_inner = found["name"] in reading and not found[0].startswith("static inline")
        if is_inner or found["name"] in public:
            edits.append(_taking_first(found, "ELM_WEIGHTS" if is_inner else "ELM_MODEL" if found["body"] else MODEL))
        if is_inner and found["name"] in public:
            edits += [Edit(found.end("name"), found.end("name"), INNER), Edit(found.end(), found.end(), _outer(found))]

    definitions = {found["name"]: found for found in source.functions if found["body"]}
    called_early = {}
    for call in source.calls():
        name, comma = call[1], "" if call[2] else ", "
        if name not in public | reading:
            continue
        if source.code[call.start()] == " ":  # an example in a comment
            start = f"(&model{comma}" if name in public else "("
        elif name in reading:
            start = f"{INNER * (name in public)}({LOADED}{comma}"
            if name in public and call.start() < definitions[name].start():
                called_early[name] = f"ELM_FUNCTION {_signature(definitions[name], INNER, 'ELM_WEIGHTS')};\n"
        else:
            start = f"(NULL{comma}"
        edits.append(Edit(call.end(1), call.end(1) + 1, start))
    return source.edited(edits).replace(PROTOTYPES, "".join(called_early.values()))


def _taking_first(function: re.Match[str], parameter: str) -> Edit:
    start, end = function.span("parameters")
    return Edit(start, end, parameter) if function["parameters"] == "void" else Edit(start, start, f"{parameter}, ")


def _parameters(function: re.Match[str]) -> list[str]:
    """Return a function's parameters, of which one may be a pointer to a function that has several."""
    return [] if function["parameters"] == "void" else re.split(r",\s*(?![^(]*\))", function["parameters"])


def _signature(function: re.Match[str], suffix: str, first: str) -> str:
    return f"{function['type']}{function['name']}{suffix}({', '.join([first, *_parameters(function)])})"


def _outer(function: re.Match[str]) -> str:
    """Return the public function that calls this inner one."""
    names = [re.findall(r"(\w+)(?:$|[\[)])", parameter)[0] for parameter in _parameters(function)]
    call, c_type = f"{function['name']}{INNER}({', '.join(['model->weights', *names])})", function["type"].strip()
    if c_type == "void":
        body = f"if (model->weights != NULL) {{\n        {call};\n    }}"
    else:
        body = f"return (model->weights != NULL) ? {call} : {WITHOUT_WEIGHTS.get(c_type, '0')};"
    return f"\n\nELM_FUNCTION {_signature(function, '', MODEL)}\n{{\n    {body}\n}}"
