"""The C examples of the documentation compile, run, and leave no poisoned tensor."""

import os
import re
import subprocess
from pathlib import Path

import onnx
import onnx.parser
import pytest

ROOT = Path(__file__).parents[2]
EXAMPLES = {
    f"{page.name}-{number}": code
    for page in sorted(ROOT.glob("docs/*.md"))
    for number, code in enumerate(re.findall(r"^```c\n(.*?)^```$", page.read_text(), re.M | re.S), 1)
}
MODEL = '<ir_version: 8, opset_import: ["" : 17]> g (float[n] x) => (float[n] y) { y = Relu(x) }'
# An example without a main function runs in here, and may use these names.
FRAME = """
#include <stdio.h>
#include <tgjit/tgjit.h>
static int report(const tg_error *error) { return fputs(error->message, stderr), 1; }
int main(void) {
  tg_error error;
  tg_context *context = tg_context_new(NULL);
  tg_tensor *x = tg_input(context, "x", TG_F32, "batch, 4"), *scores = tg_randn(context, "2, 10");
  tg_tensor *image = tg_randn(context, "1, 3, 8, 8"), *filters = tg_randn(context, "4, 3, 3, 3");
  tg_tensor *bias = tg_randn(context, "4"), *y = tg_relu(x), *live[1000];
  { EXAMPLE }
  for (int i = 0; i < tg_context_tensors(context, live, 1000) && i < 1000; i++)
    if (tg_tensor_status(live[i], &error)) return report(&error);
}
"""


@pytest.mark.parametrize("name", EXAMPLES)
def test_example_runs(root, build, tmp_path, name):
    code = EXAMPLES[name]
    (tmp_path / "example.c").write_text(
        code if "int main(" in code else FRAME.replace("EXAMPLE", f"\n{code}")
    )
    onnx.save(onnx.parser.parse_model(MODEL), tmp_path / "model.onnx")
    flags = ["-Wall", "-Wno-unused", "-Werror", f"-I{root}/include", f"-L{build}", "-ltgjit", "-lm"]
    environment = {**os.environ, "LD_LIBRARY_PATH": str(build)}
    for command in (["cc", "example.c", "-o", "example", *flags], ["./example"]):
        done = subprocess.run(command, cwd=tmp_path, env=environment, text=True, capture_output=True)
        assert done.returncode == 0, done.stdout + done.stderr
