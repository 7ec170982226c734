from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from both_paths import each_path as each_path
from test_spherical import ENDS, STEPS

import voxray as vr
from voxray import _core

SOURCE = """
typedef float3 vec;

float3 offset(float3 s)
{
    return s.z * (float3)(sin(s.y) * cos(s.x), sin(s.y) * sin(s.x), cos(s.y));
}

__kernel void move(__global float3 *positions, __global const float3 *steps)
{
    positions[get_global_id(0)] += offset(steps[get_global_id(0)]);
}

__kernel void move_vec(__global vec *positions, __global const vec *steps)
{
    positions[get_global_id(0)] += offset(steps[get_global_id(0)]);
}

__kernel void add(__global const float *x, __global float *y, float a)
{
    y[get_global_id(0)] += a * x[get_global_id(0)];
}

__kernel void swap(__global float *const x, volatile __global float *restrict y)
{
    const float kept = x[get_global_id(0)];
    x[get_global_id(0)] = y[get_global_id(0)];
    y[get_global_id(0)] = kept;
}

__kernel void values(__global long *out, char c, unsigned int u, ulong big, int3 v, float16 m,
                     __constant short *table)
{
    out[0] = c, out[1] = u, out[2] = big >> 8, out[3] = v.z, out[4] = m.s1, out[5] = table[1];
}

__kernel void wide(__global float16 *matrices, __global float2 *z)
{
    matrices[get_global_id(0)] += matrices[get_global_id(0)].s1;
    z[get_global_id(0)].y *= -1;
}

__kernel void device(__global float4 *rows, __read_only image2d_t picture) {}
"""


@pytest.fixture(scope="module")
def program():
    return vr.Program(SOURCE)


def floats(count):
    return np.arange(count, dtype=np.float32)


@pytest.mark.parametrize("name", ["move", "move_vec"])
def test_float3_rows_are_not_shifted(each_path, program, name):
    positions, steps = np.zeros((3, 3), np.float32), np.float32(STEPS)
    program[name](positions, steps)
    np.testing.assert_allclose(positions, ENDS, atol=1e-5)
    padded = vr.pack3(0 * positions)
    program[name](padded, STEPS)
    np.testing.assert_array_equal(vr.unpack3(padded), positions)


def test_values_take_the_declared_type(program):
    out = np.zeros(6, np.int64)
    program.values(
        out, -3, np.int64(2**32 - 1), 2**64 - 1, (1, 2, 3), np.arange(16).reshape(4, 4).T, [5, -6], size=1
    )
    assert out.tolist() == [-3, 2**32 - 1, 2**56 - 1, 3, 4, -6]


@pytest.mark.parametrize("skew", [0, 1, 4, 8])
def test_wide_vectors_at_any_alignment(program, skew):
    matrices, z = floats(40 + skew)[skew : 32 + skew].reshape(2, 4, 4), np.complex64([1 + 2j, 3 - 4j])
    expected = matrices + matrices[:, :1, 1:2]
    program.wide(matrices, z)
    np.testing.assert_array_equal(matrices, expected)
    assert z.tolist() == [1 - 2j, 3 + 4j]


def test_overlapping_arrays(each_path, program):
    x = floats(1000)
    program.add(x, x, 2)
    np.testing.assert_array_equal(x, 3 * floats(1000))
    x = floats(1000)
    program.add(x[:-4], x[4:], 1)
    np.testing.assert_array_equal(x[4:], 2 * floats(996) + 4)
    pairs = floats(1000).reshape(-1, 2)
    program.swap(pairs[:, 0], pairs[:, 1])
    np.testing.assert_array_equal(pairs, floats(1000).reshape(-1, 2)[:, ::-1])
    with pytest.raises(ValueError, match="'x' and 'y' of swap are both written, and overlap"):
        program.swap(x[1:], x[:-1])


def test_buffers_stay_on_the_device(each_path, program):
    start = np.zeros((3, 3), np.float32)
    positions, steps = vr.Buffer(start), vr.Buffer(STEPS, "float3")
    start += 9
    assert positions.ctype is None and not np.asarray(positions).any()
    for _ in range(3):
        program.move(positions, steps)
    program.move_vec(positions, steps)
    np.testing.assert_allclose(positions, 4 * np.array(ENDS), atol=4e-5)
    positions.update(start)
    assert positions.ctype == "float3" and (np.asarray(positions) == 9).all()
    with pytest.raises(
        TypeError, match="parameter 'x' of add must be laid out as float, got a Buffer of float3"
    ):
        program.add(positions, floats(9), 1)


def test_a_repeated_launch_checks_its_arguments_too():
    source = """
        __kernel void k(__global long *out, int i, uint u, ulong big, float f)
        {
            *out = i + (long)u + big + (long)f;
        }
    """
    kernel, out = vr.Program(source).k, vr.Buffer([0], "long")
    kernel(out, 0, 0, 0, 0)
    kernel(out, np.int8(-5), 2**32 - 1, 2**40, np.float32(3), size=(1,), local_size=1)
    assert np.asarray(out)[0] == 2**40 + 2**32 - 3
    for values in [
        (2**31, 0, 0, 0),
        (0, -1, 0, 0),
        (0, 0, -1, 0),
        (0, 0, 0, 1e39),
        (0.5, 0, 0, 0),
        (0, 0, 0, 10**400),
    ]:
        with pytest.raises((TypeError, ValueError), match="parameter"):
            kernel(out, *values)
    for options in [{"size": -1}, {"size": True}, {"size": ()}, {"local_size": 0}, {"local_size": (1, 1)}]:
        with pytest.raises((TypeError, ValueError), match="size must"):
            kernel(out, 0, 0, 0, 0, **options)


def test_threads_share_a_kernel(program):
    def total(factor):
        x, y = vr.Buffer(floats(1000)), vr.Buffer(0 * floats(1000))
        for _ in range(300):
            program.add(x, y, factor)
        return np.asarray(y)[1]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(total, range(8))) == [300 * factor for factor in range(8)]


def test_launches_leave_no_memory_behind(each_path, program, device):
    in_use = _core.device_memory(device._index)[0]
    program.add(vr.Buffer(floats(1000)), floats(2000)[::2], 1)
    with pytest.raises(ValueError, match="local_size"):
        program.add(floats(10), floats(10), 1, local_size=10**6)
    assert _core.device_memory(device._index)[0] <= in_use


ROWS, FLAT = np.zeros((4, 3), np.float32), np.zeros(4, np.float32)
VALUES = np.zeros(6, np.int64), 0, 0, 0, (1, 2, 3), np.eye(4), [1, 2]


def values_with(position, value):
    return "values", (*VALUES[:position], value, *VALUES[position + 1 :])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (
            ("move", (ROWS, ROWS.astype(float))),
            TypeError,
            "'steps' of move must be an array of float32.*float64",
        ),
        (
            ("move_vec", (ROWS.ravel(), ROWS)),
            ValueError,
            r"'positions' of move_vec must have shape \(\.\.\., 3\)",
        ),
        (("move", (ROWS,)), TypeError, "takes 2 arguments, got 1; missing: 'steps'"),
        (("move", (ROWS, ROWS, 1)), TypeError, "takes 2 arguments, got 3"),
        (
            ("move", (np.broadcast_to(ROWS, (4, 3)), ROWS)),
            ValueError,
            "'positions' of move is not const.*read-only",
        ),
        (("move", (ROWS.tolist(), ROWS)), TypeError, "'positions' of move is not const"),
        (("move", (ROWS, None)), TypeError, "'steps' of move must be an array"),
        (("move", (ROWS, ROWS[:2].copy())), ValueError, "size must be given.*'steps' holds 2 elements"),
        (("add", (FLAT, FLAT, FLAT)), ValueError, "'a' of add must be one number"),
        (("add", (FLAT, FLAT, 1e39)), ValueError, "'a' of add must be within the range of float32"),
        (("add", (FLAT, FLAT, "1")), TypeError, "'a' of add must hold real numbers"),
        (("device", (ROWS, FLAT)), ValueError, r"'rows' of device must have shape \(\.\.\., 4\)"),
        (("device", (FLAT, FLAT)), TypeError, "'picture' of device.*image2d_t"),
        (values_with(1, 128), ValueError, "'c' of values must be within the range"),
        (values_with(2, -1), ValueError, "'u' of values must be within the range"),
        (values_with(2, 1.5), TypeError, "'u' of values must hold integers"),
        (values_with(3, 2**64), ValueError, "'big' of values must be within the range"),
        (values_with(4, (1, 2)), ValueError, "'v' of values must have 3 numbers"),
        (values_with(6, [0.5]), TypeError, "'table' of values must hold integers"),
    ],
)
def test_mismatches_name_the_parameter(program, call, error, message):
    with pytest.raises(error, match=message):
        program[call[0]](*call[1])


def test_a_program_describes_itself(program, device):
    assert program.log == "" and program.device is device and "device" in program.kernel_names
    assert "__global const float3* steps" in repr(program.move)
    assert 1 <= program.add.preferred_multiple <= program.add.resident_work_items
    with pytest.raises(AttributeError, match=r"no kernel 'mvoe'.*move"):
        program.mvoe()


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_build_error_shows_the_users_line(newline):
    lines = [
        "\ufeff// caf\xe9",
        "__kernel void k(__global int *a)",
        "{",
        "    a[0] = 1",
        "    a[1] = 2;",
        "}",
    ]
    with pytest.raises(vr.BuildError) as caught:
        vr.Program(newline.join(lines))
    assert "source:4:13" in caught.value.log and "    a[0] = 1\n" in caught.value.log
    assert caught.value.log in str(caught.value) and "get_global" not in caught.value.log


def test_warnings_and_options(device):
    source = "\n#warning mind the gap\n__kernel void k(__global int *a) { a[get_global_id(0)] = VALUE; }"
    program, out = vr.Program(source, options=["-D", "VALUE=7"]), np.zeros(1, np.int32)
    program.k(out)
    assert out[0] == 7
    if "NVIDIA" not in device.platform:  # Its driver reports no warnings about the source.
        assert "source:2:" in program.log and "mind the gap" in program.log
    with pytest.raises(vr.BuildError):
        vr.Program(source, options="-no-such-option")
