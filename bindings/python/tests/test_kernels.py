import gc
import itertools
import threading
import time

import kernlet
import numpy as np
import pytest

DOUBLE = """
@group(0) @binding(0) var<storage, read_write> x: array<f32>;
@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&x) { x[id.x] *= 2; }
}"""
BLOCKS = """
struct Shift { count: u32, by: vec3f, turn: mat2x2f }
override sign: f32 = 1;
@group(0) @binding(0) var<storage, read_write> y: array<f32>;
@group(0) @binding(1) var<uniform> shift: Shift;
var<immediate> gain: f32;
@compute @workgroup_size(1) fn main() {
    y[0] = f32(shift.count);
    y[1] = shift.by.z * gain * sign;
    y[2] = shift.turn[1][0];
}"""
SHIFT = {"count": 7, "by": [0, 0, 1.5], "turn": np.array([[1, 2], [3, 4]])}


def test_a_kernel_runs(kernlet_device):
    x = kernlet_device.tensor_from(np.arange(4, dtype="f4"))
    kernlet_device.run(kernlet_device.compile(DOUBLE), x, cover=4)
    assert x.numpy().tolist() == [0, 2, 4, 6]


def test_parameters_are_laid_out_as_wgsl_has_them(kernlet_device):
    y = kernlet_device.tensor(3)
    kernlet_device.run(kernlet_device.compile(BLOCKS, overrides={"sign": -1}), y, 2, shift=SHIFT, groups=1)
    assert y.numpy().tolist() == [7, -3, 3]


def test_a_bundle_keeps_what_it_uses(kernlet_device):
    x, double = kernlet_device.tensor_from([1, 2], "f4"), kernlet_device.compile(DOUBLE)
    bundle = kernlet_device.record(lambda commands, x=x, double=double: [commands.run(double, x, cover=2) for _ in range(2)])
    last = x[-1:]
    del x, double
    assert last.numpy() == [2]
    bundle.replay()
    bundle.replay()
    assert np.asarray(last) == [32]


def test_a_texture_is_sampled(kernlet_device):
    halve = kernlet_device.compile("""
        @group(0) @binding(0) var large: texture_2d<f32>;
        @group(0) @binding(1) var how: sampler;
        @group(0) @binding(2) var small: texture_storage_2d<r8unorm, write>;
        @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) {
            textureStore(small, id.xy, textureSampleLevel(large, how, (vec2f(id.xy) + 0.5) / vec2(2, 1), 0));
        }""")
    large = kernlet_device.tensor_from([[0, 40, 200, 200], [80, 120, 100, 100]], "u1").reshape(2, 4, 1)
    small = kernlet_device.tensor((1, 2, 1), "u1")
    kernlet_device.run(halve, large.texture("r8unorm"), kernlet.Sampler(), small.texture("r8unorm"), cover=(2, 1))
    assert small.numpy().ravel().tolist() == [60, 150]


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", ">f4", "i1", "u1", ">i2", "u4", "i8", "u8"])
def test_every_layout_keeps_its_numbers(dtype):
    device, whole = kernlet.open("soft"), np.arange(24).astype(dtype).reshape(2, 3, 4)
    unaligned = np.frombuffer(b"-" + whole.tobytes(), dtype, offset=1)
    repeated = np.broadcast_to(whole[0, 0], (5, 4))
    for array in [whole, whole.T, whole[::-1, :, ::2], np.asfortranarray(whole), unaligned, repeated, whole[1, 2, 3], whole[:0]]:
        back = device.tensor_from(array).numpy()
        assert (back.shape, back.dtype.name, back.tolist()) == (array.shape, array.dtype.name, array.tolist())


def test_mistakes_are_named():
    device = kernlet.open("soft", pool=4096)
    x, double, blocks = device.tensor(4), device.compile(DOUBLE), device.compile(BLOCKS)
    for words, mistake in [
        ("cuda", lambda: kernlet.open("cuda")),
        ("microbit", lambda: kernlet.open(board="pi")),
        ("kernel.wgsl:1", lambda: device.compile("fn (")),
        ("8192", lambda: device.tensor(2048)),
        ("complex", lambda: device.tensor_from([1j])),
        ("masked", lambda: device.tensor_from(np.ma.array([1, 2], mask=[0, 1]))),
        ("cannot be 300", lambda: device.tensor_from([1, 300], "u1")),
        ("cannot be -1", lambda: device.tensor_from([-1], "u8")),
        ("cannot be 1e\\+99", lambda: device.tensor_from([1e99], "f4")),
        ("must hold int32", lambda: device.tensor_from([0.5], "i4")),
        ("from 0 up", lambda: device.tensor(-1)),
        ("the shape", lambda: x.write(np.zeros((2, 2)))),
        ("no step", lambda: x[::2]),
        ("`cover`", lambda: device.run(double, x)),
        ("takes 1 arguments", lambda: device.run(double, x, x, cover=1)),
        ("no binding `z`", lambda: device.run(double, z=x, cover=1)),
        ("takes a tensor", lambda: device.run(double, np.zeros(4), cover=1)),
        ("f64", lambda: device.run(double, device.tensor(4, "f8"), cover=1)),
        ("another device", lambda: kernlet.open("soft").run(double, x, cover=1)),
        ("keys", lambda: device.run(blocks, x, {"count": 1}, 2, groups=1)),
        ("shift.count", lambda: device.run(blocks, x, SHIFT | {"count": -1}, 2, groups=1)),
        ("no texture format", lambda: device.run(double, x.texture("rgb"), cover=1)),
        ("check=True", device.report),
    ]:
        with pytest.raises(kernlet.Error, match=words):
            mistake()


def test_a_boards_limits_hold():
    device = kernlet.open(backend="fixed", board="microbit")
    assert (device.backend, device.pool) == ("fixed", 8192)


def test_objects_free_themselves_in_any_order():
    for order in itertools.permutations(range(4)):
        device = kernlet.open("soft", pool=4096, threads=1)
        x, double = device.tensor(256), device.compile(DOUBLE)
        objects = [device, x, double, device.record(lambda commands, x=x, double=double: commands.run(double, x, cover=4))]
        objects[3].replay()
        witness = device if order[0] % 2 else None
        del device, x, double
        for n in order:
            objects[n] = None
        gc.collect(0)
        if witness:
            witness.finish()
            assert witness.pool_used == 0


def test_other_threads_run_while_a_call_waits():
    device = kernlet.open("soft", threads=1, pool=1 << 20)
    slow = device.compile("""
        @group(0) @binding(0) var<storage, read_write> x: u32;
        @compute @workgroup_size(1) fn main() { for (var n = 0; n < 20000000; n++) { x = x * 3 + 1; } }""")
    x, ticks = device.tensor(1, "u4"), 0
    device.run(slow, x, groups=1)
    waiter = threading.Thread(target=x.numpy)
    waiter.start()
    while waiter.is_alive():
        ticks += 1
        time.sleep(0.001)
    assert ticks > 3


RACY = """
def test_racy(kernlet_device):
    source = "@group(0) @binding(0) var<storage, read_write> total: u32; @compute @workgroup_size(4) fn f() { total += 1; }"
    kernlet_device.run(kernlet_device.compile(source), kernlet_device.tensor(1, "u4"), groups=1)
"""


def test_the_fixture_fails_a_race(pytester):
    pytester.makepyfile(RACY)
    result = pytester.runpytest_subprocess("-k", "soft or checker")
    result.assert_outcomes(passed=2, errors=1)
    result.stdout.fnmatch_lines(["*race*total*"])
