"""A model as one self-contained C header. `header.py` lists its pieces and puts them together.

The C itself is in the top-level folder `export`: plain files in `kernels`, and Jinja2 templates in `templates`. All of
it is written with the prefixes `elm_` and `ELM_`, which become the user's. Users' text goes through the filters
`comment` and `string_literal`. `ELM_PUBLIC` in place of `ELM_FUNCTION` puts a prototype at the top of the header.

A template never writes a number that training set. It reads a `Parameter` or a `Macro`, as `constants.py` explains.

`library.py` and `loadable.py` rewrite the finished text, so a template need not know of them. It must only keep to the
plain C that `source.py` reads, take no function's address, and use no `Macro` in an `#if`.

**A front stage** registers with `front.stage_code`, as the stages there show. Its template sees `stage` and
`function`, and defines `void <function>(const float in[], float out[])`. Its input is finite, and its scratch memory is
local arrays.

**A section** at the end of the header is a function from a `Build` to a `Code`, which `Header.ending` lists. It may
raise EdgeElmError to refuse a precision. In a float header it can use:

    int  elm_features(const float x[], float f[ELM_N_FEATURES])           0 or ELM_BAD_INPUT
    void elm_hidden(const float f[], float h[ELM_PADDED(ELM_N_HIDDEN)])   all hidden activations
    elm_beta_at(neuron, k), elm_intercept_at(k)                           for k < ELM_N_READOUT
    int  elm_decide(const float y[])                                      what elm_predict returns for y
    float elm_score(const float f[], float rebuilt[])                     a detector's score
    int  elm_all_finite(const float values[], int count)

For a whole predict function, for any head, around another read-out, a template writes
`{% import "templates/heads.j2" as heads with context %}` and `{{ heads.predict_body("my_network(s, f, OUT)") }}`.
"""

from edgeelm.export.c.header import avr_obstacle, constant_bytes, shape_id, to_c_header, to_c_library, to_weights
from edgeelm.export.c.text import c_prefix

__all__ = ["avr_obstacle", "c_prefix", "constant_bytes", "shape_id", "to_c_header", "to_c_library", "to_weights"]
