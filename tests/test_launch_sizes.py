import numpy as np
import pytest

import voxray as vr
from voxray._program._guards import add_guards
from voxray._program._source import Source

SOURCE = """
size_t place(void)
{
    return (get_global_id(2) * get_global_size(1) + get_global_id(1)) * get_global_size(0) + get_global_id(0);
}

__kernel void mark(__global int *visits, __global long *sizes)
{
    atomic_inc(&visits[place()]);
    if (place() == 0)
        for (int d = 0; d < 3; d++)
            sizes[d] = get_global_size(d);
}

__kernel void stride(__global int *visits, int count)
{
    for (size_t i = get_global_id(0); i < count; i += get_global_size(0))
        visits[i] += 1;
}

#define WAIT() barrier(CLK_LOCAL_MEM_FENCE)

__kernel void total(__global const int *values, __global int *sum, __local int *shared)
{
    shared[get_local_id(0)] = values[get_group_id(0) * get_local_size(0) + get_local_id(0)];
    WAIT();
    if (get_local_id(0) == get_local_size(0) - 1)
        for (size_t i = 0; i < get_local_size(0); i++)
            atomic_add(sum, shared[i]);
}

__kernel void mirror(__global int *values)
{
    __local int shared[32];
    shared[get_local_id(0)] = values[get_global_id(0)];
    WAIT();
    values[get_global_id(0)] = shared[get_local_size(0) - 1 - get_local_id(0)];
}

__kernel __attribute__((reqd_work_group_size(8, 1, 1))) void fixed(__global int *sizes)
{
    sizes[get_global_id(0)] = get_local_size(0);
}
"""


@pytest.fixture(scope="module")
def program():
    return vr.Program(SOURCE)


@pytest.mark.parametrize(
    ("size", "local_size"),
    [
        (0, None),
        (1, None),
        (1021, None),
        (1_000_003, None),
        (1021, 64),
        ((37, 101), None),
        ((5, 0), None),
        ((3, 7, 131), None),
        ((1, 100_003), None),
    ],
)
def test_exactly_the_work_items_asked_for(program, size, local_size):
    count = int(np.prod(size))
    visits, sizes = np.zeros(count + 5000, np.int32), np.zeros(3, np.int64)
    program.mark(visits, sizes, size=size, local_size=local_size)
    assert (visits[:count] == 1).all() and not visits[count:].any()
    assert sizes.tolist() == ([*np.atleast_1d(size), 1, 1][:3] if count else [0, 0, 0])


@pytest.mark.parametrize("size", [1, 1021])
def test_a_grid_stride_loop(program, size):
    visits = np.zeros(10_007, np.int32)
    program.stride(visits, len(visits), size=size)
    assert (visits == 1).all()


@pytest.mark.parametrize(
    ("size", "local_size"), [(0, None), (1, None), (1021, None), (1_000_003, None), (4096, None), (96, 32)]
)
def test_a_barrier(program, size, local_size):
    values, total = np.arange(size, dtype=np.int32) % 100, np.zeros(1, np.int32)
    program.total(values, total, vr.LocalMemory(4 * 32), size=size, local_size=local_size)
    assert total[0] == values.sum()


def test_a_chosen_group_fits_the_local_array(program):
    values = np.arange(4096, dtype=np.int32)
    program.mirror(values)
    np.testing.assert_array_equal(values, np.arange(4096).reshape(-1, 32)[:, ::-1].ravel())


def test_a_required_group_size(program):
    sizes = np.zeros(24, np.int32)
    program.fixed(sizes)
    assert (sizes == 8).all()
    with pytest.raises(ValueError, match=r"local_size must be \(8, 1, 1\)"):
        program.fixed(sizes, local_size=4)


@pytest.mark.parametrize(
    ("local", "options", "error", "message"),
    [
        (
            vr.LocalMemory(256),
            {"size": 100, "local_size": 64},
            ValueError,
            "size must be a multiple of local_size",
        ),
        (vr.LocalMemory(256), {"size": 64, "local_size": (8, 8)}, ValueError, "as many dimensions"),
        (vr.LocalMemory(256), {"size": 64, "local_size": 0}, ValueError, "local_size must be from 1"),
        (vr.LocalMemory(256), {"size": -1}, ValueError, "size must be from 0"),
        (vr.LocalMemory(256), {"size": 2.0}, TypeError, "size must be an integer"),
        (vr.LocalMemory(256), {"size": (1, 1, 1, 1)}, ValueError, "1 to 3 dimensions"),
        (vr.LocalMemory(256), {"size": (2**40, 2**40)}, ValueError, "size must be at most"),
        (vr.LocalMemory(2**32), {"size": 1}, MemoryError, "bytes of local memory"),
        (256, {"size": 1}, TypeError, "'shared' of total must be LocalMemory"),
    ],
)
def test_bad_launches_are_refused(program, local, options, error, message):
    with pytest.raises(error, match=message):
        program.total(np.zeros(128, np.int32), np.zeros(1, np.int32), local, **options)


PLAIN = "__kernel void a(__global int *x) { x[0] = 1; }\n"


@pytest.mark.parametrize(
    ("source", "guarded"),
    [
        (PLAIN + '// barrier(0) { __kernel\n kernel void b() { printf("local"); }', "ab"),
        (PLAIN + "void f() { barrier(0); } void g() { f(); } kernel void b() { g(); }", "a"),
        (PLAIN + "#define SYNC \\\n barrier(0)\n kernel void b() { SYNC; }", "a"),
        (PLAIN + "void f(__local int *p); kernel void b(__local int *p) { f(p); }", "a"),
        (PLAIN + "#if X\n kernel void b() {}\n#else\n kernel void b() { barrier(0); }\n#endif", "a"),
        (PLAIN + "#define MAKE(n) kernel void n##_x() { }\n MAKE(b)", "ab"),
        (PLAIN + "#define MAKE(n) kernel void n() { barrier(0); }\n MAKE(b)", ""),
        (PLAIN + "#define KERNEL __kernel\n KERNEL void b() {}", "ab"),
        (PLAIN + "#define HEAD(n) __kernel void n()\n HEAD(b) {}", ""),
        (PLAIN + "kernel void b(\n#if X\n int i)\n#else\n float i)\n#endif\n {}", ""),
        (PLAIN + '#include "sync.h"', ""),
    ],
)
def test_only_kernels_that_cannot_cooperate_are_guarded(source, guarded):
    assert "".join(filter(add_guards(Source(source), "").covers, "ab")) == guarded


def test_options_may_hide_a_barrier():
    assert not add_guards(Source(PLAIN), "-DSYNC=barrier(0)").covers("a")
