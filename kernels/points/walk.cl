/* Random walks. A step is a function of the key, the particle's number and the step's number alone. */
#include "points/sines.h"
#include "points/triples.h"

typedef struct {
    vuint a, b;
} words;

INLINE words mix_once(words x, uint bits)
{
    const vuint sum = x.a + x.b;
#ifdef POCL_DEVICE_ADDRESS_BITS
    return (words){sum, ((x.b << bits) | (x.b >> (32 - bits))) ^ sum}; /* PoCL's rotate() is slower. */
#else
    return (words){sum, rotate(x.b, (vuint)bits) ^ sum};
#endif
}

/* Threefry-2x32 with 20 rounds: Salmon et al., "Parallel random numbers: as easy as 1, 2, 3" (2011). */
INLINE words threefry(words x, uint2 key)
{
    const uint keys[3] = {key.x, key.y, key.x ^ key.y ^ 0x1BD11BDAu};
    x = (words){x.a + keys[0], x.b + keys[1]};
#pragma unroll
    for (uint block = 1; block <= 5; block++) {
        const uint4 bits = block % 2 ? (uint4)(13, 15, 26, 6) : (uint4)(17, 29, 16, 24);
        x = mix_once(mix_once(mix_once(mix_once(x, bits.x), bits.y), bits.z), bits.w);
        x = (words){x.a + keys[block % 3], x.b + (keys[(block + 1) % 3] + block)};
    }
    return x;
}

/* Rows [first, first + count) are the particles numbered from `first_particle`. `from` may be `to`. */
__kernel void walk(__global const float *from, __global float *to, uint first, uint count,
                   uint first_particle, uint2 key, uint first_step, uint steps, float step_length)
{
    const uint row = get_global_id(0) * VX_LANES;
    if (row >= count)
        return;
    const vuint particle = first_particle + row + as_vuint(LANE_INDEX);
    triples place = to_columns(load_rows(from, (size_t)first + row, count - row));
    for (uint i = 0; i < steps; i++) {
        const words random = threefry((words){particle, (vuint)(first_step + i)}, key);
        /* A uniform height and a uniform longitude are uniform on the sphere (Archimedes). */
        const vfloat height = to_vfloat((as_vint(random.a) >> 7) | 1) * 0x1p-24f;
        const sines phi = sines_of_modest(to_vfloat(as_vint(random.b)) * (M_PI_F * 0x1p-31f));
        const vfloat across = step_length * sqrt((1 - height) * (1 + height));
        place = (triples){fma(across, phi.cosine, place.x), fma(across, phi.sine, place.y),
                          fma((vfloat)step_length, height, place.z)};
    }
    store_rows(to_rows(place), to, (size_t)first + row, count - row);
}
