"""`Stream`, and the ONNX file as its model."""

import base64
import json
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st

import edgeelm
from edgeelm import EdgeElmError, Stream
from edgeelm.export import to_onnx
from tests.export.models import recursive, with_text_and_gaps
from tests.live.support import HOP, WINDOW, assert_same, bare, in_service, predicted, shaking, trained
from tests.service import fitted, readings

pytestmark = pytest.mark.filterwarnings("ignore::edgeelm.EdgeElmWarning")  # the machine leaves its usual range


def pushed(stream, samples, sizes=(10**6,)):
    cuts = np.cumsum(np.resize(sizes, len(samples)))
    return [each for chunk in np.split(samples, cuts[cuts < len(samples)]) for each in stream.push(chunk)]


def rounded(decisions):
    return [{k: pytest.approx(v, rel=1e-9) if isinstance(v, float) else v for k, v in d.items()} for d in decisions]


@pytest.mark.parametrize("task", ["classifier", "detector"])
@pytest.mark.parametrize("precision", ["float32", "int"])
def test_it_answers_in_the_arithmetic_of_predict(task, precision):
    case = trained(task)
    budget = {"board": "cortex-m0", "precision": precision, "compiled": False, "monitor_fits": True}
    budget |= dict.fromkeys(["flash_bytes", "flash_limit", "ram_bytes", "ram_limit"], 1)
    model = replace(case.model, training={**case.model.training, "budget": budget})
    rows = [{k: v for k, v in row.items() if k not in ("file", "time")} for row in predicted(model, case.later)]
    assert_same(pushed(Stream(model), in_service(), [1, 50, 7]), rows)
    assert rows[-1]["status"] == "sensor fault"


@given(st.sampled_from(["classifier", "detector"]), st.integers(0, 900), st.sampled_from([5, HOP, 50]))
def test_a_restored_stream_goes_on_exactly(tmp_path, task, split, hop):
    model, samples = trained(task).model, in_service()
    first = Stream(model, hop=hop)
    decisions = first.push(samples[:split])
    first.save(tmp_path / "state")
    decisions += Stream(model, hop=hop).restore(tmp_path / "state").push(samples[split:])
    assert decisions == rounded(Stream(model, hop=hop).push(samples))


def test_a_stuck_column_is_still_known_after_a_restore(tmp_path):
    model, rows = fitted(readings(400, 0)), readings(60, 1)
    rows[10:, 3] = -3
    whole, first = Stream(model).push(rows), Stream(model)
    first.push(rows[:20])
    first.save(tmp_path / "state")
    assert Stream(model).restore(tmp_path / "state").push(rows[20:]) == rounded(whole[20:])
    assert whole[-1]["status"] == "sensor fault"


def test_no_window_spans_a_gap_or_a_missing_sample():
    stream, samples = Stream(trained("detector").model), shaking(100)
    samples[40, 1] = np.nan
    assert [each["start"] for each in stream.push(samples)] == [0, 41, 41 + HOP]
    assert stream.gap() == [] and stream.push([]) == [] and stream.push(samples[0]) == []
    assert [each["start"] for each in stream.push(samples[:WINDOW])] == [100]
    with pytest.raises(EdgeElmError, match="2 values each"):
        stream.push(np.zeros((5, 3)))


@pytest.mark.parametrize("precision", ["float32", "int"])
def test_a_blank_detector_learns_as_update_does_and_then_watches(tmp_path, precision):
    blank, healthy = edgeelm.blank(2, window=WINDOW, sample_rate=200, precision=precision), shaking(250 * WINDOW)
    with pytest.raises(EdgeElmError, match="--learn"):
        Stream(blank).push(healthy)
    stream = Stream(blank, learn=True)
    learning = [each for each in pushed(stream, healthy, [100, 3]) if each["status"] == "learning"]
    assert learning[0]["needs"] > learning[-1]["needs"] == 0
    np.savetxt(tmp_path / "healthy.csv", healthy[: len(learning) * WINDOW], "%d", ",")
    assert stream.model.head.threshold == pytest.approx(edgeelm.update(blank, tmp_path / "healthy.csv").head.threshold)
    stream.save(tmp_path / "state", samples=False)
    restored = Stream(blank).restore(tmp_path / "state")
    assert not restored.model.examples.is_real.any()
    (tmp_path / "later.csv").write_text(bare(shaking(20 * WINDOW, seed=3)))
    rows = predicted(restored.model, tmp_path / "later.csv")
    assert_same([each | {"file": ""} for each in restored.push(shaking(20 * WINDOW, seed=3))], rows)
    assert {row["level"] for row in rows} == {"normal"}
    assert restored.push(shaking(3 * WINDOW, size=2000))[-1]["level"] == "alarm"


def test_clips_end_at_a_gap_or_start_at_a_trigger():
    model = trained("classifier").model
    model = replace(model, inputs=replace(model.inputs, clips=True))
    stream = Stream(model)
    assert stream.push(shaking(20)) == [] and len(stream.gap()) == 1
    assert [each["start"] for each in pushed(stream, shaking(200), [7])] == [20]
    samples = np.tile([0.0, 512], (400, 1))
    samples[100:120], samples[300:320] = shaking(21)[1:], shaking(21)[1:]
    samples[[100, 300], 0] = 300
    for sizes in ([1], [33], [400]):
        assert [each["start"] for each in pushed(Stream(model, trigger=150), samples, sizes)] == [100, 300]


@pytest.mark.parametrize("make", [recursive, with_text_and_gaps, lambda: with_text_and_gaps("anomaly")])
def test_other_kinds_of_graph_answer_as_their_models(tmp_path, make):
    model = make()
    to_onnx(model, path=tmp_path / "model.onnx")
    samples = model.examples.x.reshape(-1, len(model.inputs.columns))[:40]
    rows = [{k: "" if v is None else str(v) for k, v in each.items()} for each in Stream(model).push(samples)]
    assert_same(Stream(tmp_path / "model.onnx").push(samples), rows, is_onnx=True)


def test_a_wild_sample_raises_the_alarm_in_both_forms():
    case, samples = trained("detector"), shaking(WINDOW)
    samples[5, 0] = 3e38
    for model in (case.model, case.onnx):
        assert Stream(model).push(samples)[0]["decision"] == 1


def test_the_graph_keeps_its_outputs_and_a_plain_one_stays_plain(tmp_path):
    case = trained("classifier")
    session = onnxruntime.InferenceSession(case.onnx)
    assert [output.name for output in session.get_outputs()] == ["label", "probabilities"]
    assert json.loads(session.get_modelmeta().custom_metadata_map["hop"]) == HOP
    to_onnx(case.model, path=tmp_path / "plain.onnx", plain=True)
    with pytest.raises(EdgeElmError, match="--plain"):
        Stream(tmp_path / "plain.onnx")


def with_manifest(path, text, output):
    proto = onnx.load(path)
    next(entry for entry in proto.metadata_props if entry.key == "manifest").value = text
    onnx.save(proto, output)
    return output


def manifest_of(path):
    return next(entry.value for entry in onnx.load(path).metadata_props if entry.key == "manifest")


@given(st.data())
def test_damaged_metadata_and_states_are_refused_or_harmless(tmp_path, data):
    def damaged(content):
        at = data.draw(st.integers(0, len(content) - 1))
        return content[:at] + data.draw(st.binary(max_size=3)) + content[at + data.draw(st.sampled_from([1, 10**6])) :]

    case, samples = trained("detector"), shaking(WINDOW)
    expected = Stream(case.onnx).push(samples)
    text = json.dumps(base64.b64encode(damaged(base64.b64decode(json.loads(manifest_of(case.onnx))))).decode())
    Stream(case.model).save(tmp_path / "state")
    (tmp_path / "state").write_bytes(damaged((tmp_path / "state").read_bytes()))
    for opened in (
        lambda: Stream(with_manifest(case.onnx, text, tmp_path / "damaged.onnx")),
        lambda: Stream(case.onnx).restore(tmp_path / "state"),
    ):
        try:
            assert opened().push(samples) == expected
        except EdgeElmError as error:
            assert str(tmp_path) in str(error)


def test_metadata_and_states_of_another_model_are_refused(tmp_path):
    detector, classifier = trained("detector"), trained("classifier")
    for text in ("5", "[]", "{", '"not base64"', manifest_of(classifier.onnx), manifest_of(trained("regressor").onnx)):
        with pytest.raises(EdgeElmError, match="Export it again"):
            stream = Stream(with_manifest(detector.onnx, text, tmp_path / "other.onnx"))
            stream.push(np.ones((WINDOW, len(stream.model.inputs.columns))))
    Stream(classifier.model).save(tmp_path / "state")
    with pytest.raises(EdgeElmError, match="another model"):
        Stream(detector.model).restore(tmp_path / "state")
