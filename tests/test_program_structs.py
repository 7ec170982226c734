import numpy as np
import pytest
from both_paths import each_path as each_path

import voxray as vr

SOURCE = """
#define real float
#define TAGS 2
typedef struct { uchar flag; short2 pair; } Tag;
typedef struct particle {
    int id; /* a comment; with a semicolon */
    float3 position, path[2];
    Tag tags[TAGS];
    real mass;
} Particle;
struct force { char sign; float3 pull; };

__kernel void push(__global Particle *particles, struct force force)
{
    __global Particle *p = particles + get_global_id(0);
    p->position += force.sign * force.pull / p->mass + p->path[1];
    p->id += p->tags[1].pair.y;
}
"""
TAG = [("flag", "uchar"), ("pair", "short2")]
FIELDS = [("id", "int"), ("position", "float3"), ("path", "float3", 2), ("tags", TAG, 2), ("mass", "float")]
PARTICLE = vr.struct_dtype(FIELDS)
PACKED = np.dtype(
    [
        ("mass", ">f4"),
        ("id", "i4"),
        ("position", ">f4", 3),
        ("path", "f4", (2, 4)),
        ("tags", [("flag", "u1"), ("pair", "i2", 2)], 2),
    ]
)
FORCE = np.array((-1, (2, 4, 6)), vr.struct_dtype([("direction", "char"), ("pull", "float3")]))


@pytest.fixture(scope="module")
def push():
    return vr.Program(SOURCE).push


def particles(dtype):
    array = np.zeros(26, dtype)[::2]
    array["mass"], array["position"], array["path"][:, 1, 2] = 2, np.arange(39).reshape(13, 3), 10
    array["tags"]["pair"][:, 1, 1] = np.arange(13)
    return array


def assert_pushed(array, times=1):
    np.testing.assert_array_equal(
        array["position"], np.arange(39).reshape(13, 3) + times * np.array([-1, -2, 7])
    )
    np.testing.assert_array_equal(array["id"], times * np.arange(13))


@pytest.mark.parametrize("dtype", [PARTICLE, PACKED])
def test_fields_reach_their_members(each_path, push, dtype):
    array = particles(dtype)
    push(array, FORCE[()])
    assert_pushed(array)


@pytest.mark.parametrize("ctype", [None, PARTICLE, FIELDS])
def test_buffers_of_structs(push, ctype):
    buffer = vr.Buffer(particles(PARTICLE), ctype)
    push(buffer, FORCE)
    push(buffer, FORCE)
    assert_pushed(np.asarray(buffer), 2)


def test_a_buffer_of_another_layout_is_refused(push):
    buffer = vr.Buffer(particles(PARTICLE), FIELDS[::-1])
    with pytest.raises(TypeError, match="'particles' of push must be laid out as Particle"):
        push(buffer, FORCE)


@pytest.mark.parametrize(
    ("dtype", "message"),
    [
        (np.float32, "'particles' of push.* must be a structured array"),
        (vr.struct_dtype(FIELDS[:-1]), "must have the fields of Particle.*'mass'"),
        (vr.struct_dtype([("id", "uint"), *FIELDS[1:]]), r"field 'id'.*Particle\.id, got uint32"),
        (vr.struct_dtype([*FIELDS[:3], ("tags", TAG, 1), FIELDS[4]]), r"Particle\.tags"),
    ],
)
def test_other_structs_are_refused(push, dtype, message):
    with pytest.raises(TypeError, match=message):
        push(np.zeros(4, dtype), FORCE)


def test_typedefs_of_pointers_and_values():
    source = """
        typedef __global int3 *rows;
        typedef ushort count;
        __kernel void k(rows r, count n) { r[get_global_id(0)].z += n; }
    """
    rows = np.zeros((1, 3), np.int32)
    vr.Program(source).k(rows, 65535)
    assert rows.tolist() == [[0, 0, 65535]]
