"""What main.c does."""

import numpy as np

import tgjit

session = tgjit.Session("model.onnx")
x = np.array([[1, 2], [3, -4], [5, 6]], np.float32)
for batch in (1, 3):
    (y,) = session.run(None, {"x": x[:batch]})
    print(*(f"{value:g}" for value in y.flat), sep="\n")
