import numpy as np
import pytest
from both_paths import each_path as each_path
from hypothesis import given, settings
from hypothesis import strategies as st

import voxray as vr
from voxray import _core
from voxray._program._types import SCALARS, VECTORS

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)


@st.composite
def arrays(draw, dtype, last=()):
    """Distinct values in any byte order, axis order, step and alignment."""
    shape = (*draw(st.lists(st.integers(0, 7), max_size=3)), *last)
    steps = [draw(st.sampled_from([1, 1, 2, -1, -3])) for _ in shape]
    order = draw(st.permutations(range(len(shape))))
    stored = [shape[axis] * abs(steps[axis]) for axis in order]
    dtype, count, skew = (
        dtype.newbyteorder(draw(st.sampled_from("<>"))),
        int(np.prod(stored)),
        draw(st.integers(0, 1)),
    )
    block = np.zeros(count * dtype.itemsize + 1, np.uint8)[skew:][: count * dtype.itemsize].view(dtype)
    block[:] = np.arange(count) % 113 + 1
    return block.reshape(stored).transpose(np.argsort(order))[
        (*(slice(None, None, step) for step in steps), ...)
    ]


@seeded
@given(st.sampled_from(list(SCALARS.values())).flatmap(lambda dtype: arrays(dtype, (3,))))
def test_pack3_pads_and_unpack3_undoes_it(rows):
    packed = vr.pack3(rows)
    assert packed.dtype == rows.dtype.newbyteorder("=") and packed.flags.c_contiguous
    np.testing.assert_array_equal(packed, np.concatenate([rows, 0 * rows[..., :1]], -1))
    np.testing.assert_array_equal(vr.unpack3(packed), rows)


@seeded
@given(st.sampled_from(list(VECTORS.values())), st.data())
def test_a_buffer_returns_what_it_was_given(vector, data):
    values = data.draw(arrays(vector.scalar, (vector.width,) if vector.width > 1 else ()))
    returned = np.asarray(vr.Buffer(values, vector.name))
    assert returned.shape == values.shape and returned.dtype == vector.scalar
    np.testing.assert_array_equal(returned, values)


NAMES = [name for name in SCALARS if name not in ("half", "double")]


@pytest.fixture(scope="module")
def rotate():
    parameters = ", ".join(f"__global {name}3 *{name}s" for name in NAMES)
    lines = "".join(f"if (which == {i}) {name}s[i] = {name}s[i].yzx;" for i, name in enumerate(NAMES))
    source = f"__kernel void rotate3({parameters}, int which) {{ size_t i = get_global_id(0); {lines} }}"
    return vr.Program(source).rotate3


@seeded
@given(st.integers(0, len(NAMES) - 1), st.data())
def test_kernels_see_and_write_3_vectors_of_any_array(rotate, which, data):
    rows = data.draw(arrays(SCALARS[NAMES[which]], (3,)))
    expected, others = rows[..., [1, 2, 0]], int(np.sum(rows.base != 0))
    arguments = [rows if i == which else np.zeros((0, 3), SCALARS[name]) for i, name in enumerate(NAMES)]
    rotate(*arguments, which, size=rows.size // 3, local_size=16)
    np.testing.assert_array_equal(rows, expected)
    assert np.sum(rows.base != 0) == others


def test_large_arrays_are_packed_on_several_threads(each_path):
    rows = np.arange(3 * 700_001, dtype=">f4").reshape(3, -1).T
    np.testing.assert_array_equal(vr.Buffer(rows, "float3"), rows)


def test_struct_dtype_follows_opencl():
    inner = vr.struct_dtype([("flag", "uchar"), ("colour", "uchar3")])
    dtype = vr.struct_dtype(
        [
            ("id", np.int16),
            ("position", "float3"),
            ("mass", "float"),
            ("tags", inner, 2),
            ("path", "float3[2]"),
        ]
    )
    assert [dtype.fields[name][1] for name in dtype.names] == [0, 16, 32, 36, 64]
    assert (inner.itemsize, dtype.itemsize) == (8, 96)
    assert (dtype["position"].shape, dtype["tags"].shape, dtype["path"].shape) == ((3,), (2,), (2, 4))


def test_random_structs_have_the_compilers_layout():
    rng = np.random.default_rng(0)
    kinds = [name for name in VECTORS if not name.startswith(("half", "double"))]
    dtypes, declarations, expressions, expected = {}, [], [], []
    for number in range(40):
        fields = [
            (
                f"f{i}",
                rng.choice(list(dtypes) if dtypes and rng.random() < 0.2 else kinds),
                rng.integers(1, 4, rng.choice(3, p=[0.7, 0.2, 0.1])).tolist(),
            )
            for i in range(rng.integers(1, 5))
        ]
        name = f"S{number}"
        dtype = dtypes[name] = vr.struct_dtype(
            [(field, dtypes.get(kind, kind), shape) for field, kind, shape in fields]
        )
        members = "".join(
            f"{kind} {field}{''.join(f'[{n}]' for n in shape)};" for field, kind, shape in fields
        )
        declarations.append(f"typedef struct {{ {members} }} {name};")
        expressions += [f"sizeof({name})", *(f"__builtin_offsetof({name}, {field})" for field in dtype.names)]
        expected += [dtype.itemsize, *(dtype.fields[field][1] for field in dtype.names)]
    body = "".join(f"out[{i}] = {expression};" for i, expression in enumerate(expressions))
    out = np.zeros(len(expected), np.int64)
    vr.Program("\n".join(declarations) + f"__kernel void layout(__global long *out) {{ {body} }}").layout(
        out, size=1
    )
    assert out.tolist() == expected


@pytest.mark.parametrize(
    ("action", "error", "message"),
    [
        (lambda: vr.pack3(np.zeros((3, 4))), ValueError, r"array must have shape \(\.\.\., 3\)"),
        (lambda: vr.unpack3(np.zeros((4, 3))), ValueError, r"array must have shape \(\.\.\., 4\)"),
        (lambda: vr.struct_dtype([("a", "float5")]), ValueError, "field 'a' must have an OpenCL type"),
        (lambda: vr.struct_dtype([("a", "int", 0)]), ValueError, "length of field 'a'"),
        (lambda: vr.struct_dtype([("a", np.dtype([("b", "f4")]))]), TypeError, "field 'a' must be a list"),
        (lambda: vr.struct_dtype([]), ValueError, "at least one field"),
        (lambda: vr.Buffer(np.zeros(3), "vec3"), ValueError, "ctype must be an OpenCL type"),
        (lambda: vr.Buffer(np.zeros((2, 3)), "float3"), TypeError, "float32 for float3, got float64"),
        (lambda: vr.Buffer(np.array(["a"])), TypeError, "array must hold integers, floats or structs"),
    ],
)
def test_bad_arguments_are_named(action, error, message):
    with pytest.raises(error, match=message):
        action()


@pytest.mark.parametrize(
    "run", [(4, 0, 4, 3, 0), (-4, 0, 4, 1, 0), (0, 8, 4, 3, 0), (0, 0, 4, 2**62, 0), (0, 0, 0, 1, 0)]
)
def test_the_core_refuses_runs_that_leave_an_item(run):
    with pytest.raises(ValueError, match="does not fit"):
        _core.pack_items((np.zeros((2, 3), np.float32), 1, 16, np.int64(run).tobytes()))
