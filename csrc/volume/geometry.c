#include "volume/geometry.h"

vx_box vx_box_transform(const double map[3][4], vx_box box)
{
    vx_box result;
    for (int i = 0; i < 3; i++) {
        result.low[i] = result.high[i] = map[i][3];
        for (int k = 0; k < 3; k++) {
            const double a = map[i][k] * box.low[k], b = map[i][k] * box.high[k];
            result.low[i] += fmin(a, b);
            result.high[i] += fmax(a, b);
        }
    }
    return result;
}

void vx_compose(const double second[3][4], const double first[3][4], double result[3][4])
{
    for (int i = 0; i < 3; i++)
        for (int k = 0; k < 4; k++)
            result[i][k] = second[i][0] * first[0][k] + second[i][1] * first[1][k] +
                           second[i][2] * first[2][k] + (k == 3 ? second[i][3] : 0);
}

double vx_invert(const double map[3][4], double inverse[3][4])
{
    for (int i = 0; i < 3; i++)
        for (int k = 0; k < 3; k++)
            inverse[k][i] = map[(i + 1) % 3][(k + 1) % 3] * map[(i + 2) % 3][(k + 2) % 3] -
                            map[(i + 1) % 3][(k + 2) % 3] * map[(i + 2) % 3][(k + 1) % 3];
    const double determinant =
        map[0][0] * inverse[0][0] + map[0][1] * inverse[1][0] + map[0][2] * inverse[2][0];
    const double shift[3] = {map[0][3], map[1][3], map[2][3]};
    for (int i = 0; i < 3; i++) {
        for (int k = 0; k < 3; k++)
            inverse[i][k] /= determinant;
        inverse[i][3] = -vx_dot(inverse[i], shift);
    }
    return determinant;
}
