"""Model -> ONNX. `chain.py` wires a model together from the `emitters`; `document.py` makes a file of it."""
