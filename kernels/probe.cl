/* Built, never run: a device that cannot compile this is not listed. */
__kernel void probe(__global int *value)
{
    *value = 1;
}
