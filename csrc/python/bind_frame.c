/* Pictures, projections and depth maps. */
#include "python/volume_parts.h"

#include "volume/frame.h"

#include <string.h>

typedef struct {
    PyObject *callback, *result;
    vx_py_failure *failure;
} listener;

static vx_status report(void *context, double done, vx_error *error)
{
    const listener *heard = context;
    const PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *answer = PyObject_CallFunction(heard->callback, "dO", done, heard->result);
    const vx_status status = answer ? VX_OK : vx_py_failure_keep(heard->failure, error);
    Py_XDECREF(answer);
    PyGILState_Release(gil);
    return status;
}

static PyObject *make_result(PyObject *module, vx_device *device, const vx_frame *frame)
{
    const bool bytes = frame->output == VX_OUTPUT_BYTES;
    const npy_intp shape[] = {frame->height, frame->width,
                              bytes ? 4 : (npy_intp)(vx_pixel_bytes(frame->output) / sizeof(float))};
    PyObject *result =
        vx_py_result(module, device, bytes ? NPY_UINT8 : NPY_FLOAT32, shape[2] > 1 ? 3 : 2, shape);
    if (result && frame->previews)
        memset(vx_py_data(result), 0, (size_t)PyArray_NBYTES((PyArrayObject *)result));
    return result;
}

static PyObject *draw(PyObject *module, PyObject *args)
{
    vx_frame frame = {0};
    vx_py_scene parsed;
    listener heard = {.failure = &parsed.failure};
    PyObject *description, *rays;
    float *background = frame.canvas.background;
    int output, outline, previews;
    if (!PyArg_ParseTuple(args, "O!O(ii)iii(fffp)pd(ddd)Op", &PyTuple_Type, &description, &rays, &frame.width,
                          &frame.height, &frame.antialias, &frame.mode, &output, background, background + 1,
                          background + 2, &frame.canvas.transparent, &outline, &frame.opacity, &frame.floor,
                          &frame.gain, &frame.bias, &heard.callback, &previews) ||
        !vx_py_scene_parse(module, description, &parsed))
        return NULL;
    if (!vx_py_view_parse(rays, &frame.view))
        return NULL;
    frame.output = (vx_output)output, frame.outline = outline;
    if (heard.callback != Py_None)
        frame.report = report, frame.context = &heard, frame.previews = previews;

    vx_py_call call;
    if (!VX_PY_RUN(&call, vx_frame_check(&frame, &call.error)))
        return NULL;
    heard.result = make_result(module, parsed.scene.team.devices[0], &frame);
    if (!heard.result)
        return NULL;
    void *pixels = vx_py_data(heard.result);
    if (!vx_py_failure_raise(&parsed.failure,
                             VX_PY_RUN(&call, vx_frame_draw(&parsed.scene, &frame, pixels, &call.error))))
        Py_CLEAR(heard.result);
    return heard.result;
}

PyMethodDef vx_py_frame_methods[] = {
    {"draw", draw, METH_VARARGS, "Draw a scene."},
    {NULL, NULL, 0, NULL},
};
