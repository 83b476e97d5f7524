"""Model -> ONNX. `chain.py` wires a model together from its stages, and `document.py` makes a file of it."""
