"""A model at work on samples as they come. All of it runs with NumPy, pyserial and onnxruntime alone.

`sources` gives bytes, `samples` turns them into samples, and `stream` turns those into decisions. `service` joins the
three, and tells of whatever goes wrong between them.
"""
