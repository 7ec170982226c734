"""Other volume renderers, set up to draw a benchmark scene. Each gives RGB or RGBA rows from the top."""

import atexit
import ctypes
import math
import os
import subprocess
from functools import cache

import numpy as np

from voxray import Camera

from .scenes import Scene


def table(scene: Scene, low: float, high: float, rows: int) -> np.ndarray:
    """Red, green, blue and the extinction for each world unit."""
    values = scene.tf(np.linspace(low, high, rows))
    values[:, 3] = -np.log1p(-values[:, 3])
    return values.astype(np.float32)


def point_span(scene: Scene) -> tuple[float, float]:
    return min(scene.color[0][0], scene.opacity[0][0]), max(scene.color[-1][0], scene.opacity[-1][0])


@cache
def start_display() -> None:
    if "DISPLAY" not in os.environ:
        command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1280x1280x24"]
        server = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
        atexit.register(server.terminate)
        os.environ["DISPLAY"] = f":{server.stdout.readline().strip()}"


class Vtk:
    """VTK's fixed-point CPU mapper. Needs the `vtk` package and Xvfb."""

    def __init__(self, scene: Scene, size: int, mode: str = "composite") -> None:
        import vtkmodules.vtkRenderingOpenGL2
        import vtkmodules.vtkRenderingVolumeOpenGL2  # noqa: F401
        from vtkmodules import vtkCommonDataModel, vtkRenderingCore, vtkRenderingVolume
        from vtkmodules.util import numpy_support

        start_display()
        image = vtkCommonDataModel.vtkImageData()
        image.SetDimensions(scene.data.shape[::-1])
        image.SetSpacing([scene.spacing] * 3)
        image.GetPointData().SetScalars(numpy_support.numpy_to_vtk(scene.data.ravel()))
        mapper = vtkRenderingVolume.vtkFixedPointVolumeRayCastMapper()
        mapper.SetInputData(image)
        mapper.SetNumberOfThreads(len(os.sched_getaffinity(0)))
        mapper.AutoAdjustSampleDistancesOff()
        mapper.SetSampleDistance(scene.peer_step * scene.spacing)
        mapper.SetInteractiveSampleDistance(scene.peer_step * scene.spacing)
        if mode == "max":
            mapper.SetBlendModeToMaximumIntensity()

        color, opacity = (
            vtkRenderingCore.vtkColorTransferFunction(),
            vtkCommonDataModel.vtkPiecewiseFunction(),
        )
        for value, rgb in scene.color:
            color.AddRGBPoint(value, *rgb)
        for value, alpha in scene.opacity:
            opacity.AddPoint(value, alpha)
        actor = vtkRenderingCore.vtkVolume()
        actor.SetMapper(mapper)
        look = actor.GetProperty()
        look.SetColor(color)
        look.SetScalarOpacity(opacity)
        look.SetScalarOpacityUnitDistance(1)
        look.SetInterpolationTypeToLinear()
        if (lighting := scene.lighting) and mode != "max":
            look.ShadeOn()
            look.SetAmbient(lighting.ambient)
            look.SetDiffuse(lighting.diffuse)
            look.SetSpecular(lighting.specular)
            look.SetSpecularPower(lighting.shininess)

        self.renderer, self.window = vtkRenderingCore.vtkRenderer(), vtkRenderingCore.vtkRenderWindow()
        self.renderer.AddVolume(actor)
        self.window.SetOffScreenRendering(True)
        self.window.SetMultiSamples(0)
        self.window.SetSize(size, size)
        self.window.AddRenderer(self.renderer)
        self.size, self.pixels = size, numpy_support.create_vtk_array(3)
        self.to_numpy = numpy_support.vtk_to_numpy

    def draw(self, camera: Camera) -> np.ndarray:
        own = self.renderer.GetActiveCamera()
        own.SetPosition(camera.eye)
        own.SetFocalPoint(camera.target)
        own.SetViewUp(camera.up)
        own.SetViewAngle(camera.fov)
        self.renderer.ResetCameraClippingRange()
        self.window.Render()
        self.window.GetPixelData(0, 0, self.size - 1, self.size - 1, 1, self.pixels, 0)
        return self.to_numpy(self.pixels).reshape(self.size, self.size, 3)[::-1]


@cache
def ospray_library() -> ctypes.CDLL:
    library = ctypes.CDLL(os.environ.get("OSPRAY_LIBRARY", "libospray.so.3"))
    if library.ospInit(None, None):
        raise OSError("OSPRay did not start")
    atexit.register(library.ospShutdown)
    return library


class Ospray:
    """OSPRay 3's `ao` renderer, which is unlit. OSPRAY_LIBRARY names its shared library."""

    # OSPDataType, from OSPEnums.h.
    DATA, OBJECT = 0x8000000 + 100, 0x8000000
    UCHAR, SHORT, USHORT, INT, FLOAT, VEC3F, BOX1F = 2500, 3000, 3500, 4000, 6000, 6002, 10000
    TRANSFER_FUNCTION, VOLUME, VOLUMETRIC_MODEL, INSTANCE = DATA + 13, DATA + 14, DATA + 15, DATA + 8

    def __init__(self, scene: Scene, size: int, step: float | None = None) -> None:
        self.library, self.size, self.kept = ospray_library(), size, []
        voxel_type = {"uint8": self.UCHAR, "int16": self.SHORT, "uint16": self.USHORT, "float32": self.FLOAT}
        voxels = self.share(scene.data, voxel_type[scene.data.dtype.name], scene.data.shape[::-1])
        volume = self.set(
            self.new("Volume", b"structuredRegular"), data=voxels, gridSpacing=[scene.spacing] * 3
        )
        span = point_span(scene)
        rows = table(scene, *span, 2048)
        function = self.set(
            self.new("TransferFunction", b"piecewiseLinear"),
            color=self.share(rows[:, :3].copy(), self.VEC3F),
            opacity=self.share(rows[:, 3].copy(), self.FLOAT),
            value=span,
        )
        model = self.set(
            self.new("VolumetricModel", volume), transferFunction=(self.TRANSFER_FUNCTION, function)
        )
        group = self.set(self.new("Group"), volume=self.share(np.array([model.value]), self.VOLUMETRIC_MODEL))
        instance = self.set(self.new("Instance", group))
        self.world = self.set(
            self.new("World"), instance=self.share(np.array([instance.value]), self.INSTANCE)
        )
        rate = 1 / (step or scene.peer_step)
        self.renderer = self.set(
            self.new("Renderer", b"ao"), aoSamples=0, volumeSamplingRate=rate, pixelFilter=0
        )
        self.camera = self.new("Camera", b"perspective")
        self.frame = self.new("FrameBuffer", size, size, 1, 1)  # OSP_FB_RGBA8, OSP_FB_COLOR

    def new(self, kind: str, *arguments: object) -> ctypes.c_void_p:
        function = getattr(self.library, f"ospNew{kind}")
        function.restype = ctypes.c_void_p
        return ctypes.c_void_p(function(*arguments))

    def share(self, array: np.ndarray, item_type: int, shape: tuple[int, ...] | None = None) -> tuple:
        self.kept.append(array)
        counts = [ctypes.c_uint64(n) for length in shape or (len(array), 1, 1) for n in (length, 0)]
        return self.DATA, self.new(
            "SharedData", ctypes.c_void_p(array.ctypes.data), item_type, *counts, None, None
        )

    def set(self, target: ctypes.c_void_p, **parameters: object) -> ctypes.c_void_p:
        for name, value in parameters.items():
            if isinstance(value, int):
                kind, memory = self.INT, ctypes.c_int(value)
            elif isinstance(value, tuple) and isinstance(value[1], ctypes.c_void_p):
                kind, memory = value
            else:
                floats = np.ravel(value)
                kind = {1: self.FLOAT, 2: self.BOX1F, 3: self.VEC3F}[len(floats)]
                memory = (ctypes.c_float * len(floats))(*floats)
            self.library.ospSetParam(target, name.encode(), kind, ctypes.byref(memory))
        self.library.ospCommit(target)
        return target

    def draw(self, camera: Camera) -> np.ndarray:
        library = self.library
        self.set(self.camera, position=camera.eye, direction=camera.forward, up=camera.up, fovy=camera.fov)
        library.ospRenderFrame.restype = library.ospMapFrameBuffer.restype = ctypes.c_void_p
        future = ctypes.c_void_p(library.ospRenderFrame(self.frame, self.renderer, self.camera, self.world))
        library.ospWait(future, 100000)  # OSP_TASK_FINISHED
        library.ospRelease(future)
        memory = library.ospMapFrameBuffer(self.frame, 1)
        pixels = np.frombuffer(ctypes.string_at(memory, 4 * self.size**2), np.uint8)
        library.ospUnmapFrameBuffer(ctypes.c_void_p(memory), self.frame)
        return pixels.reshape(self.size, self.size, 4)[::-1]


CUDA_SOURCE = r"""
#define FOR_AXES for (int i = 0; i < 3; i++)
struct Frame { float eye[3], corner[3], across[3], down[3], size[3], scale, shift, spacing; };

extern "C" __global__ void march(cudaTextureObject_t voxels, cudaTextureObject_t table, Frame f, int side,
                                 uchar4 *image)
{
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= side || y >= side) return;
    float d[3], enter = 0, leave = 1e30f, best = -1e30f;
    FOR_AXES d[i] = f.corner[i] + x * f.across[i] + y * f.down[i];
    const float shrink = rnorm3df(d[0], d[1], d[2]);
    FOR_AXES {
        d[i] *= shrink;
        const float a = -f.eye[i] / d[i], b = (f.size[i] - f.eye[i]) / d[i];
        enter = fmaxf(enter, fminf(a, b)), leave = fminf(leave, fmaxf(a, b));
    }
    float r = 0, g = 0, b = 0, through = 1;
    for (float t = enter + 0.25f; t < leave && through > 1.0f / 1024; t += 0.5f) {
        const float px = f.eye[0] + t * d[0], py = f.eye[1] + t * d[1], pz = f.eye[2] + t * d[2];
        const float value = tex3D<float>(voxels, px, py, pz);
        best = fmaxf(best, value);
        if (MAXIMUM) continue;
        const float4 s = tex1D<float4>(table, value * f.scale + f.shift);
        float gain = 1, gloss = 0;
        if (LIT && s.w > 0) {
            const float nx = tex3D<float>(voxels, px + 1, py, pz) - tex3D<float>(voxels, px - 1, py, pz);
            const float ny = tex3D<float>(voxels, px, py + 1, pz) - tex3D<float>(voxels, px, py - 1, pz);
            const float nz = tex3D<float>(voxels, px, py, pz + 1) - tex3D<float>(voxels, px, py, pz - 1);
            const float inverse_length = rsqrtf(nx * nx + ny * ny + nz * nz + 1e-20f);
            const float facing = fabsf(nx * d[0] + ny * d[1] + nz * d[2]) * inverse_length;
            gain = 0.25f + 0.63f * facing, gloss = 0.12f * __powf(facing, 24);
        }
        const float weight = through * s.w;
        r += weight * (s.x * gain + gloss), g += weight * (s.y * gain + gloss);
        b += weight * (s.z * gain + gloss);
        through -= weight;
    }
    if (MAXIMUM && enter < leave) {
        const float4 s = tex1D<float4>(table, best * f.scale + f.shift);
        r = s.x, g = s.y, b = s.z;
    }
    image[y * side + x] = make_uchar4(fminf(r, 1) * 255, fminf(g, 1) * 255, fminf(b, 1) * 255, 255);
}
"""


class Cuda:
    """A textbook marcher through CuPy: filtered textures, half-voxel steps, early termination, pinned
    read-back.
    """

    def __init__(self, scene: Scene, size: int, mode: str = "composite") -> None:
        import cupy
        import cupyx

        self.cupy, self.scene, self.size = cupy, scene, size
        low, high = point_span(scene)
        rows = table(scene, low, high, 1024)
        rows[:, 3] = -np.expm1(-rows[:, 3] * scene.spacing / 2)
        self.voxels, self.table = self.texture(scene.data, 1), self.texture(rows.ravel(), 4)
        full_scale = np.iinfo(scene.data.dtype).max if scene.data.dtype.kind != "f" else 1
        self.lookup = (1023 * full_scale / (high - low), 0.5 - 1023 * low / (high - low))
        options = (f"-DLIT={int(scene.lit)}", f"-DMAXIMUM={int(mode == 'max')}", "--use_fast_math")
        self.kernel = cupy.RawKernel(CUDA_SOURCE, "march", options)
        self.image = cupy.empty((size, size, 4), np.uint8)
        self.pinned = cupyx.empty_pinned((size, size, 4), np.uint8)

    def texture(self, array: np.ndarray, channels: int) -> object:
        textures, runtime = self.cupy.cuda.texture, self.cupy.cuda.runtime
        bits = [8 * array.itemsize * (i < channels) for i in range(4)]
        layout = textures.ChannelFormatDescriptor(*bits, "iuf".index(array.dtype.kind))
        store = textures.CUDAarray(
            layout, array.shape[-1] // channels, *array.shape[-2::-1][: array.ndim - 1]
        )
        store.copy_from(array)
        reading = (
            runtime.cudaReadModeElementType
            if array.dtype.kind == "f"
            else runtime.cudaReadModeNormalizedFloat
        )
        sampler = textures.TextureDescriptor(
            [runtime.cudaAddressModeClamp] * 3, runtime.cudaFilterModeLinear, reading
        )
        return textures.TextureObject(
            textures.ResourceDescriptor(runtime.cudaResourceTypeArray, cuArr=store), sampler
        )

    def draw(self, camera: Camera) -> np.ndarray:
        view, scene = camera._view((self.size, self.size)), self.scene
        numbers = [
            *(view[0] / scene.spacing + 0.5),
            *view[3:6].ravel(),
            *scene.data.shape[::-1],
            *self.lookup,
            0,
        ]
        frame = np.array(numbers, np.float32).view([("words", np.float32, len(numbers))])
        blocks = math.ceil(self.size / 16)
        self.kernel(
            (blocks, blocks), (16, 16), (self.voxels, self.table, frame, np.int32(self.size), self.image)
        )
        return self.image.get(out=self.pinned)
