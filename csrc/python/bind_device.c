/* Devices, which Python knows by their index. */
#include "python/binding.h"

#include "cl/launch.h"

#include <string.h>

enum { MAX_LIBRARIES = 64 };

int vx_py_to_device(PyObject *index, void *device)
{
    const size_t position = PyLong_AsSize_t(index);
    if (position == (size_t)-1 && PyErr_Occurred())
        return 0;
    *(vx_device **)device = vx_device_at(position);
    if (!*(vx_device **)device)
        PyErr_Format(PyExc_ValueError, "there is no device %zu", position);
    return *(vx_device **)device != NULL;
}

int vx_py_to_team(PyObject *indices, void *result)
{
    vx_team *team = result;
    const Py_ssize_t count = PyTuple_Check(indices) ? PyTuple_Size(indices) : 0;
    if (count < 1 || count > VX_MAX_DEVICES) {
        PyErr_Format(PyExc_TypeError, "expected a tuple of 1 to %d device indices", VX_MAX_DEVICES);
        return 0;
    }
    team->count = (unsigned)count;
    for (Py_ssize_t i = 0; i < count; i++)
        if (!vx_py_to_device(PyTuple_GetItem(indices, i), &team->devices[i]))
            return 0;
    return 1;
}

static PyObject *describe(const vx_device_info *info)
{
    static const char *const kinds[] = {[VX_GPU] = "gpu", [VX_ACCELERATOR] = "accelerator", [VX_CPU] = "cpu"};
    return Py_BuildValue("{sysysysysysssIsIsKsKsKsK}", "name", info->name, "platform", info->platform,
                         "vendor", info->vendor, "driver", info->driver, "bus_address", info->bus_address,
                         "kind", kinds[info->kind], "compute_units", info->compute_units, "clock_mhz",
                         info->clock_mhz, "global_memory", (unsigned long long)info->global_memory,
                         "max_allocation", (unsigned long long)info->max_allocation, "local_memory",
                         (unsigned long long)info->local_memory, "cache_size",
                         (unsigned long long)info->cache_size);
}

static PyObject *find_devices(PyObject *module, PyObject *names)
{
    const char *libraries[MAX_LIBRARIES];
    const Py_ssize_t library_count = PyTuple_Check(names) ? PyTuple_Size(names) : -1;
    if (library_count < 0 || library_count > MAX_LIBRARIES)
        return PyErr_Format(PyExc_TypeError, "expected a tuple of at most %d library names", MAX_LIBRARIES);
    for (Py_ssize_t i = 0; i < library_count; i++) {
        libraries[i] = PyBytes_AsString(PyTuple_GetItem(names, i));
        if (!libraries[i])
            return NULL;
    }

    unsigned count = 0;
    const char *notes = "";
    vx_py_call call;
    if (!VX_PY_RUN(&call, vx_devices_find(libraries, (size_t)library_count, &count, &notes, &call.error)))
        return NULL;
    PyObject *devices = PyList_New(count);
    for (unsigned i = 0; devices && i < count; i++) {
        PyObject *description = describe(&vx_device_at(i)->info);
        if (!description || PyList_SetItem(devices, i, description) < 0)
            Py_CLEAR(devices);
    }
    return Py_BuildValue("Ny", devices, notes);
}

static PyObject *act_on_device(PyObject *index, vx_status (*action)(vx_device *, vx_error *))
{
    vx_device *device;
    vx_py_call call;
    if (!vx_py_to_device(index, &device) || !VX_PY_RUN(&call, action(device, &call.error)))
        return NULL;
    return Py_NewRef(Py_None);
}

static PyObject *probe_device(PyObject *module, PyObject *index)
{
    return act_on_device(index, vx_device_probe);
}

static PyObject *finish_device(PyObject *module, PyObject *index)
{
    return act_on_device(index, vx_device_finish);
}

static vx_status trim(vx_device *device, vx_error *error)
{
    vx_buffers_trim(device);
    return vx_device_finish(device, error);
}

static PyObject *trim_device(PyObject *module, PyObject *index)
{
    return act_on_device(index, trim);
}

static PyObject *start_profile(PyObject *module, PyObject *index)
{
    return act_on_device(index, vx_profile_start);
}

typedef struct {
    vx_py_call call;
    PyObject *launches;
} profile_reader;

static void append_launch(void *context, const char *kernel, double start, double end)
{
    profile_reader *reader = context;
    PyEval_RestoreThread(reader->call.thread);
    PyObject *launch = reader->launches ? Py_BuildValue("sdd", kernel, start, end) : NULL;
    if (!launch || PyList_Append(reader->launches, launch) < 0)
        Py_CLEAR(reader->launches);
    Py_XDECREF(launch);
    reader->call.thread = PyEval_SaveThread();
}

static PyObject *stop_profile(PyObject *module, PyObject *index)
{
    vx_device *device;
    if (!vx_py_to_device(index, &device))
        return NULL;
    profile_reader reader = {.launches = PyList_New(0)};
    if (!VX_PY_RUN(&reader.call, vx_profile_stop(device, append_launch, &reader, &reader.call.error)))
        Py_CLEAR(reader.launches);
    return reader.launches;
}

static PyObject *device_memory(PyObject *module, PyObject *index)
{
    vx_device *device;
    if (!vx_py_to_device(index, &device))
        return NULL;
    return Py_BuildValue("KK", (unsigned long long)device->bytes_in_use,
                         (unsigned long long)device->bytes_idle);
}

static PyObject *swap_lanes(PyObject *module, PyObject *args)
{
    vx_device *device;
    int lanes;
    if (!PyArg_ParseTuple(args, "O&i", vx_py_to_device, &device, &lanes))
        return NULL;
    if (lanes != 1 && lanes != 8 && lanes != 16)
        return PyErr_Format(PyExc_ValueError, "lanes must be 1, 8 or 16, got %d", lanes);
    const uint32_t previous = device->info.lanes;
    device->info.lanes = (uint32_t)lanes;
    return PyLong_FromUnsignedLong(previous);
}

static PyObject *swap_shares_memory(PyObject *module, PyObject *args)
{
    vx_device *device;
    int shares;
    if (!PyArg_ParseTuple(args, "O&p", vx_py_to_device, &device, &shares))
        return NULL;
    const bool previous = device->info.shares_memory;
    device->info.shares_memory = shares && device->info.kind == VX_CPU;
    return PyBool_FromLong(previous);
}

PyMethodDef vx_py_device_methods[] = {
    {"find_devices", find_devices, METH_O, "Load these libraries; give their devices and the failures."},
    {"probe_device", probe_device, METH_O, "Raise unless the device can build a kernel."},
    {"finish_device", finish_device, METH_O, "Wait for the device's queued work."},
    {"trim_device", trim_device, METH_O, "Give back the device and host memory that waits in pools."},
    {"start_profile", start_profile, METH_O, "Start timing kernels."},
    {"stop_profile", stop_profile, METH_O, "Give (kernel, start, end), in seconds, for each launch."},
    {"device_memory", device_memory, METH_O, "Give the bytes in use and the bytes waiting in the pool."},
    {"swap_lanes", swap_lanes, METH_VARARGS, "For tests: set the lane count, and give the old one."},
    {"swap_shares_memory", swap_shares_memory, METH_VARARGS, "For tests: make a CPU copy as a GPU does."},
    {NULL, NULL, 0, NULL},
};
