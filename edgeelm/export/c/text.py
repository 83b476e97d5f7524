"""Names, numbers and users' text as C source."""

import re
import unicodedata
from typing import Any

import numpy as np

from edgeelm.progress import note

LINE_WIDTH = 120
KEEP = "\0"  # breaks up `elm_` in users' text, so that `with_prefix` leaves it alone


def c_prefix(text: str) -> str:
    """Return a C identifier close to `text`: `2nd pump-v1` gives `model_2nd_pump_v1`."""
    letters = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    words = re.findall("[A-Za-z0-9]+", letters)
    return "_".join(words if words and words[0][0].isalpha() else ["model", *words])


def noted_prefix(name: str) -> str:
    """Return `c_prefix(name)`, and tell the user if it is not the name itself."""
    if (prefix := c_prefix(name)) != name:
        note(f'In C, "{name}" becomes {prefix}, as in {prefix}_predict. Choose another with --name.')
    return prefix


def with_prefix(source: str, prefix: str) -> str:
    renamed = re.sub(r"\b(elm|ELM)_", lambda match: f"{prefix if match[1] == 'elm' else prefix.upper()}_", source)
    return renamed.replace(KEEP, "")


def comment(text: object) -> str:
    """Return text that cannot end a comment, open one, form a trigraph or hide anything from a reader."""
    visible = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))
    return _kept(re.sub(r"\*(?=/)|/(?=\*)|\?(?=\?)|\\$", r"\g<0> ", visible))


def string_literal(text: str) -> str:
    """Return the UTF-8 bytes of `text`, whatever character set the compiler assumes."""

    def escaped(byte: int) -> str:
        if chr(byte) in '"\\?':
            return f"\\{chr(byte)}"
        return chr(byte) if 32 <= byte < 127 else f"\\{byte:03o}"

    return _kept('"' + "".join(map(escaped, text.encode(errors="replace"))) + '"')


def float_literal(value: Any) -> str:
    """Return the shortest text that reads back as the same float32."""
    return f"{np.float32(value)!s}f"


def unless_avr(code: str, reason: str) -> str:
    """Return this C in a branch that AVR leaves out."""
    return f"#if !defined(__AVR__) /* {reason} */\n{code}\n#endif"


def _kept(text: str) -> str:
    return re.sub("(elm|ELM)_", rf"\1{KEEP}_", text)
