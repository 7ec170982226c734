#include "volume/host_rays.h"

#include "base/memory.h"
#include "volume/geometry.h"

#include <math.h>

enum { BLOCK = 256 };

/* False for a vector that is zero or not finite. */
static inline bool normalise(double vector[3])
{
    double square = vx_dot(vector, vector);
    if (!(square > 1e-200 && square < 1e200)) {
        const double largest = fmax(fmax(fabs(vector[0]), fabs(vector[1])), fabs(vector[2]));
        for (int i = 0; i < 3; i++)
            vector[i] /= largest;
        square = vx_dot(vector, vector);
    }
    const double factor = 1 / sqrt(square);
    for (int i = 0; i < 3; i++)
        vector[i] *= factor;
    return !isnan(square);
}

static inline void store_row(const double origin[3], const double direction[3], const double centre[3],
                             float row[6])
{
    for (int i = 0; i < 3; i++)
        row[i] = (float)(origin[i] - centre[i]), row[3 + i] = (float)direction[i];
}

typedef struct {
    const vx_view *view;
    size_t width;
    double (*origins)[3], (*directions)[3];
    const double *centre;
    float (*rows)[6]; /* If NULL, the two arrays above are filled. */
} view_job;

static void aim_rows(void *context, unsigned thread, size_t first, size_t end)
{
    const view_job job = *(const view_job *)context;
    const vx_view view = *job.view;
    for (size_t y = first, ray = first * job.width; y < end; y++)
        for (size_t x = 0; x < job.width; x++, ray++) {
            const double column = (double)(int)x, row = (double)(int)y;
            double origin[3], direction[3];
            for (int i = 0; i < 3; i++) {
                origin[i] = view.origin[0][i] + column * view.origin[1][i] + row * view.origin[2][i];
                direction[i] =
                    view.direction[0][i] + column * view.direction[1][i] + row * view.direction[2][i];
            }
            (void)normalise(direction);
            if (job.rows)
                store_row(origin, direction, job.centre, job.rows[ray]);
            else
                for (int i = 0; i < 3; i++)
                    job.origins[ray][i] = origin[i], job.directions[ray][i] = direction[i];
        }
}

void vx_view_rays(const vx_view *view, size_t width, size_t height, double (*origins)[3],
                  double (*directions)[3])
{
    view_job job = {view, width, origins, directions, NULL, NULL};
    vx_run_ranges(height, width * 2 * sizeof *origins, aim_rows, &job);
}

void vx_view_ray_rows(const vx_view *view, size_t width, size_t height, const double centre[3],
                      float (*rows)[6])
{
    view_job job = {view, width, NULL, NULL, centre, rows};
    vx_run_ranges(height, width * 2 * sizeof *rows, aim_rows, &job);
}

/* At most BLOCK of them. */
static void load_triples(const vx_strided *array, size_t first, size_t count, double (*triples)[3])
{
    float narrow[BLOCK][3];
    const bool is_narrow = array->item_bytes == sizeof *narrow;
    vx_pack(array, first, count, is_narrow ? (void *)narrow : (void *)triples);
    for (size_t k = 0; is_narrow && k < count; k++)
        for (int i = 0; i < 3; i++)
            triples[k][i] = narrow[k][i];
}

typedef struct {
    const vx_strided *origins, *directions;
    const double *centre;
    float (*rows)[6];
    bool faulty[VX_MAX_THREADS];
} rows_job;

static void fill_rows(void *context, unsigned thread, size_t first, size_t end)
{
    rows_job *job = context;
    double origins[BLOCK][3], directions[BLOCK][3];
    bool good = true;
    for (; first < end; first += BLOCK) {
        const size_t count = VX_MIN(BLOCK, end - first);
        load_triples(job->origins, first, count, origins);
        load_triples(job->directions, first, count, directions);
        for (size_t k = 0; k < count; k++) {
            good &= normalise(directions[k]);
            good &= origins[k][0] * 0 + origins[k][1] * 0 + origins[k][2] * 0 == 0;
            store_row(origins[k], directions[k], job->centre, job->rows[first + k]);
        }
    }
    job->faulty[thread] = !good;
}

bool vx_ray_rows(const vx_strided *origins, const vx_strided *directions, const double centre[3],
                 float (*rows)[6])
{
    rows_job job = {origins, directions, centre, rows, {false}};
    vx_run_ranges(origins->count, 2 * sizeof *rows, fill_rows, &job);
    for (int i = 0; i < VX_MAX_THREADS; i++)
        if (job.faulty[i])
            return false;
    return true;
}

typedef struct {
    const vx_strided *points;
    const double *origin, (*matrix)[3];
    bool perspective;
    double (*pixels)[3];
} pixels_job;

static void find_pixels(void *context, unsigned thread, size_t first, size_t end)
{
    const pixels_job *job = context;
    double points[BLOCK][3];
    for (; first < end; first += BLOCK) {
        const size_t count = VX_MIN(BLOCK, end - first);
        load_triples(job->points, first, count, points);
        for (size_t k = 0; k < count; k++) {
            double offset[3], image[3], *pixel = job->pixels[first + k];
            for (int i = 0; i < 3; i++)
                offset[i] = points[k][i] - job->origin[i];
            for (int i = 0; i < 3; i++)
                image[i] = vx_dot(job->matrix[i], offset);
            const double divisor = job->perspective ? image[2] : 1;
            pixel[0] = image[0] / divisor, pixel[1] = image[1] / divisor;
            pixel[2] = job->perspective ? copysign(sqrt(vx_dot(offset, offset)), image[2]) : image[2];
        }
    }
}

void vx_points_to_pixels(const vx_strided *points, const double origin[3], const double (*matrix)[3],
                         bool perspective, double (*pixels)[3])
{
    pixels_job job = {points, origin, matrix, perspective, pixels};
    vx_run_ranges(points->count, 2 * sizeof *pixels, find_pixels, &job);
}
