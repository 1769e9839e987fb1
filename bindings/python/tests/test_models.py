import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import kernlet
import numpy as np
import onnx
import pytest

ROOT = Path(__file__).parents[3]
COUNTS = np.array([[1, 2, -1], [-4, -3, 1]], "i1")


@pytest.fixture
def sums(tmp_path):
    text = """<ir_version: 8, opset_import: ["": 17]>
        sums (float[rows, 3] x, int64[1] axis) => (float[rows] y) { y = ReduceSum<keepdims = 0>(x, axis) }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "sums.onnx")
    return tmp_path / "sums.onnx"


def test_a_stored_program_keeps_its_state(kernlet_device):
    model = kernlet_device.load_model(ROOT / "tests/compatibility/format-1/balance.knp")
    assert [model(COUNTS)[0].tolist(), model(np.asfortranarray(COUNTS))[0].tolist()] == [[21, -34], [-58, 32]]
    model.reset()
    port = model.inputs[0]
    port.tensor.write(port.quantise(port.dequantise(COUNTS)))
    kernlet_device.record(lambda commands: commands.run(model)).replay()
    assert (port.name, model.outputs[0].tensor.numpy().tolist()) == ("counts", [21, -34])
    for words, inputs in [("takes 1 inputs", []), ("shape", [COUNTS.T]), ("uint8", [abs(COUNTS).astype("u1")]), ("int8", [COUNTS / 2])]:
        with pytest.raises(kernlet.Error, match=words):
            model(*inputs)


def test_an_onnx_model_takes_what_it_leaves_open(kernlet_device, sums):
    for chosen in [{"dims": {"rows": 2}}, {"shapes": [(2, 3)]}]:
        (y,) = kernlet_device.load_model(sums, constants={"axis": 1}, **chosen)(np.arange(6.0).reshape(3, 2).T)
        assert (y.dtype, y.tolist()) == (np.float32, [6, 9])
    with pytest.raises(kernlet.Error, match="rows"):
        kernlet_device.load_model(sums, constants={"axis": 1})


def test_an_input_of_any_layout_is_right(sums):
    model = kernlet.open("soft").load_model(sums, constants={"axis": 1}, dims={"rows": 2})
    x = np.arange(6, dtype="f4").reshape(2, 3)
    for same in [x, x.astype(">f4"), x.astype("i4"), x.astype("f8"), x.T.copy().T, x.repeat(2, 1)[:, ::2], x[None], x.tolist()]:
        assert model(same)[0].tolist() == [3, 12]
    with pytest.raises(kernlet.Error, match="masked"):
        model(np.ma.masked_equal(x, 1))


def test_a_port_may_have_no_axes(tmp_path):
    onnx.save(onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 17]> g (int64 x) => (int64 y) { y = Neg(x) }'), tmp_path / "m.onnx")
    (y,) = kernlet.open("soft").load_model(tmp_path / "m.onnx")(3)
    assert (y.shape, y.dtype, y.item()) == ((), np.int64, -3)


def test_threads_share_a_model(sums):
    model = kernlet.open("soft").load_model(sums, constants={"axis": 1}, dims={"rows": 1})
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda n: model([n, n, n])[0].item(), range(2000))) == list(range(0, 6000, 3))


def test_a_public_model_gives_its_bytes():
    if not (folder := os.environ.get("KERNLET_MODELS")):
        pytest.skip("SKIPPED: a .tflite model from Python, since KERNLET_MODELS is not set")
    model = kernlet.open().load_model(f"{folder}/person_detect.tflite")
    for picture, wanted in zip(*(np.load(f"{folder}/person_detect.{side}.npy") for side in ["in", "out"]), strict=True):
        assert model(picture.squeeze())[0].ravel().tolist() == wanted.ravel().tolist()


def test_the_command_is_installed():
    command = Path(sys.executable).with_name("kernlet")
    assert "soft" in subprocess.check_output([command, "devices"], text=True)
    assert subprocess.run([command, "inspect", "absent.onnx"], capture_output=True).returncode == 1


def test_the_guides_snippets_run(pytester, sums):
    snippets = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    sums.rename(pytester.path / "sums.onnx")
    pytester.makepyfile(test_guide="\n".join(snippets))
    assert pytester.runpytest_subprocess().ret == 0
