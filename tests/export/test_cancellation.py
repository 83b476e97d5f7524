import warnings

import numpy as np
import pytest
import skl2onnx

from edgeelm import ELMRegressor
from edgeelm.errors import EdgeElmError, EdgeElmWarning
from edgeelm.export import to_c_header, to_onnx

X = np.random.default_rng(0).uniform(-1, 1, (400, 1))
Y = np.sinc(4 * X[:, 0]) + np.random.default_rng(1).normal(0, 0.1, 400)
EXPORTS = {
    "onnx": to_onnx,
    "c": to_c_header,
    "skl2onnx": lambda estimator: skl2onnx.to_onnx(estimator, X[:1].astype(np.float32)),
}


def fitted(C):
    with warnings.catch_warnings(action="ignore"):
        return ELMRegressor(n_hidden=40, activation="sigmoid", C=C, effort="fast", random_state=0).fit(X, Y)


@pytest.mark.parametrize("export", EXPORTS)
def test_the_pseudo_inverse_is_refused_and_a_regularised_model_is_not(export):
    with pytest.raises(EdgeElmError, match=r"float32 cannot carry this model.*finite C"):
        EXPORTS[export](fitted(np.inf))
    with warnings.catch_warnings(action="error", category=EdgeElmWarning):
        EXPORTS[export](fitted(10.0))


@pytest.mark.parametrize("export", [to_onnx, to_c_header])
def test_a_refused_model_is_written_only_by_force(export, tmp_path):
    model, path = fitted(np.inf), tmp_path / "exported"
    with pytest.raises(EdgeElmError, match="force=True"):
        export(model, path=path)
    assert not path.exists()
    with pytest.warns(EdgeElmWarning, match="float32 cannot carry"):
        export(model, path=path, force=True)
    assert path.exists()


def test_the_command_warns_and_then_refuses_the_mismatch(cli):
    fitted(np.inf).to_model().save("model.elm")
    said = cli("export", "--onnx", status=1).stderr
    assert "Warning: float32 cannot carry" in said and "Nothing was written" in said
