"""A model as one self-contained C header. The C itself is in the top-level folder `export`: plain files in
`kernels`, Jinja2 templates in `templates`. All of it is written with the prefixes `elm_` and `ELM_`, which become
the user's. Users' text goes through the filters `comment` and `string_literal`.

`ELM_PUBLIC` in place of `ELM_FUNCTION` puts a prototype at the top of the header: see `interface`.

Every module of this package is imported here, so a new module extends the header without being listed anywhere.

**A front stage** registers with `front.stage_code` and returns a `Code` whose text defines
`void <function>(const float in[], float out[])`. It is float under every precision, and its input is finite.

    @stage_code.register
    def _(stage: Bands, site: Site) -> Code:
        taper = Constant(site.symbol("taper"), stage.taper, "A Hann window.")
        return site.code("bands.j2", stage, [taper], kernels=("fft.h",), scratch_bytes=4096, notes=("...",))

The template sees `stage`, `function`, `constants` (write `{{ constants | declare }}`), `read` (`read.taper("i")` is
the C that reads an element, on AVR too) and any `values`. Scratch memory is local arrays. `Code.public` is placed
after `elm_predict`, so it may call it.

**A section** at the end of the header is a function `(Build) -> Code | None` decorated with `header.section`. It
may raise EdgeElmError to refuse a precision. In a float header it can use:

    int  elm_features(const float x[], float f[ELM_N_FEATURES])           0 or ELM_BAD_INPUT
    void elm_hidden(const float f[], float h[ELM_PADDED(ELM_N_HIDDEN)])   all hidden activations
    ELM_FLOAT(elm_beta[neuron][k]), ELM_FLOAT(elm_intercept[k])           for k < ELM_N_READOUT
    int  elm_decide(const float y[])                                      what elm_predict returns for y
    float elm_score(const float f[], float rebuilt[])                     a detector's score
    int  elm_all_finite(const float values[], int count)

For a whole predict function, for any head, around another read-out, a template rendered by `build.render` writes
`{% import "templates/heads.j2" as heads with context %}` and `{{ heads.predict_body("my_network(s, f, OUT)") }}`.
"""

import pkgutil
from importlib import import_module

from edgeelm.export.c.code import c_prefix
from edgeelm.export.c.header import avr_obstacle, constant_bytes, to_c_header

__all__ = ["avr_obstacle", "c_prefix", "constant_bytes", "to_c_header"]

for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
