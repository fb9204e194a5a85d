"""The same work in other libraries. Each function does its setup, and returns what is timed."""

from pathlib import Path

import numpy as np
from fontTools.pens.basePen import BasePen
from fontTools.svgLib.path import parse_path
from scenes import TWELVE_OPTIONS, TWELVE_XS

# blend2d-py has no curves, so Blend2D is given this many lines for each cubic.
BLEND2D_LINES = 8


def twelve_field(x, y, z, sqrt, minimum, maximum):
    """The benchmark's field, with its numbers as constants."""
    nearest = y
    for center in TWELVE_XS:
        u = x - center
        ball = sqrt(u * u + (y - 0.9) * (y - 0.9) + z * z) - 0.4
        a, b, c = abs(u) - 0.3, abs(y - 0.35) - 0.3, abs(z) - 0.3
        i, j, k = maximum(a, 0.0), maximum(b, 0.0), maximum(c, 0.0)
        inside = minimum(maximum(a, maximum(b, c)), 0.0)
        block = sqrt(i * i + j * j + k * k) + inside - 0.05
        blend = maximum(0.25 - abs(ball - block), 0.0)
        ring = sqrt(u * u + (z + 1.4) * (z + 1.4)) - 0.45
        torus = sqrt(ring * ring + (y - 0.15) * (y - 0.15)) - 0.15
        nearest = minimum(nearest, minimum(minimum(ball, block) - blend * blend, torus))
    return nearest


def drjit_march(eye, directions):
    import drjit as dr
    from drjit.llvm import Bool, Float, UInt32

    steps, tolerance, far = TWELVE_OPTIONS.values()
    rays = [Float(np.ascontiguousarray(d).ravel()) for d in np.moveaxis(directions, -1, 0)]

    def advance(t, step, _):
        point = (float(e) + t * d for e, d in zip(eye, rays, strict=True))
        gap = twelve_field(*point, dr.sqrt, dr.minimum, dr.maximum)
        return t + gap, step + 1, (gap > tolerance) & (t + gap < far) & (step + 1 < steps)

    def run():
        n = len(rays[0])
        state = dr.zeros(Float, n), dr.zeros(UInt32, n), dr.full(Bool, True, n)
        t = dr.minimum(dr.while_loop(state, lambda t, step, going: going, advance)[0], far)
        dr.eval(t)
        dr.sync_thread()
        return t

    return run, lambda t: np.array(t).reshape(directions.shape[:2])


def numba_march(eye, directions):
    import numba

    steps, tolerance, far = TWELVE_OPTIONS.values()
    field = numba.njit(fastmath=True, inline="always")(twelve_field)

    @numba.njit(parallel=True, fastmath=True)
    def march(eye, rays):
        found = np.empty(len(rays), np.float32)
        for i in numba.prange(len(rays)):
            t = 0.0
            for _ in range(steps):
                x, y, z = eye[0] + t * rays[i, 0], eye[1] + t * rays[i, 1], eye[2] + t * rays[i, 2]
                gap = field(x, y, z, np.sqrt, min, max)
                t += gap
                if gap < tolerance or t > far:
                    break
            found[i] = min(t, far)
        return found

    rays = np.ascontiguousarray(directions).reshape(-1, 3)
    return lambda: march(eye, rays), lambda t: t.reshape(directions.shape[:2])


def cuda_march(eye, directions):
    import cupy

    source = Path(__file__).with_name("march.cu").read_text()
    defines = (f"-D{name.upper()}={value}" for name, value in TWELVE_OPTIONS.items())
    march = cupy.RawKernel(source, "march", options=("--use_fast_math", *defines))
    eye, rays = (cupy.asarray(np.ascontiguousarray(x, np.float32)) for x in (eye, directions))
    found, threads = cupy.empty(directions.shape[:2], cupy.float32), 128

    def run():
        march((-(-found.size // threads),), (threads,), (eye, rays, found, np.int32(found.size)))
        cupy.cuda.Device().synchronize()

    return run, lambda _: found.get()


class _Pen(BasePen):
    """Hands SVG path data to a library's path, scaled to pixels, as lines and cubics."""

    def __init__(self, data, zoom, move, line, curve, close):
        super().__init__()

        def scaled(verb):
            return lambda *points: verb(*(np.ravel(points) * zoom).tolist())

        self._moveTo, self._lineTo, self._curveToOne = scaled(move), scaled(line), scaled(curve)
        self._closePath = close
        parse_path(data, self)


def skia_fill(fills, zoom, side):
    import skia

    shapes = []
    for data, color in fills:
        path = skia.Path()
        _Pen(data, zoom, path.moveTo, path.lineTo, path.cubicTo, path.close)
        shapes.append((path, skia.Paint(AntiAlias=True, Color4f=skia.Color4f(*color))))
    return _skia_draw(shapes, side)


def skia_stroke(points, colors, widths):
    import skia

    shapes = []
    for (start, *rest), color, width in zip(points, colors.tolist(), widths, strict=True):
        path = skia.Path().moveTo(*start)
        for curve in np.reshape(rest, (-1, 6)):
            path.cubicTo(*curve)
        paint = skia.Paint(AntiAlias=True, Color4f=skia.Color4f(*color), StrokeWidth=width)
        paint.setStyle(skia.Paint.kStroke_Style)
        paint.setStrokeCap(skia.Paint.kRound_Cap)
        paint.setStrokeJoin(skia.Paint.kRound_Join)
        shapes.append((path, paint))
    return _skia_draw(shapes, 512)


def _skia_draw(shapes, side):
    import skia

    surface = skia.Surface(side, side)
    canvas = surface.getCanvas()

    def run():
        canvas.clear(skia.ColorWHITE)
        for shape in shapes:
            canvas.drawPath(*shape)

    return run, lambda _: surface.toarray(colorType=skia.kRGBA_8888_ColorType) / 255


def cairo_fill(fills, zoom, side):
    import cairo

    surface = cairo.ImageSurface(cairo.FORMAT_ARGB32, side, side)
    context, shapes = cairo.Context(surface), []
    for data, color in fills:
        _Pen(data, zoom, context.move_to, context.line_to, context.curve_to, context.close_path)
        shapes.append((context.copy_path(), color))
        context.new_path()

    def run():
        context.set_source_rgb(1, 1, 1)
        context.paint()
        for path, color in shapes:
            context.append_path(path)
            context.set_source_rgba(*color)
            context.fill()

    pixels = np.ndarray((side, side, 4), np.uint8, surface.get_data())
    return run, lambda _: pixels[..., [2, 1, 0, 3]] / 255


def blend2d_fill(fills, zoom, side):
    import blend2d

    t = np.linspace(0, 1, BLEND2D_LINES + 1)[1:, None]
    weights = np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])

    def flattened(data):
        path = blend2d.Path()

        def curve(*controls):
            start = np.multiply(pen._getCurrentPoint(), zoom)
            for point in weights @ np.reshape([*start, *controls], (4, 2)):
                path.line_to(*point)

        pen = _Pen("", zoom, path.move_to, path.line_to, curve, path.close)
        parse_path(data, pen)
        return path

    shapes = [(flattened(data), [round(255 * c) for c in color]) for data, color in fills]
    image = blend2d.Image(side, side)

    def run():
        context = blend2d.Context(image)
        context.set_fill_style_rgba(255, 255, 255)
        context.fill_all()
        for path, color in shapes:
            context.set_fill_style_rgba(*color)
            context.fill_path(path)
        context.end()

    return run, lambda _: image.asarray()[..., [2, 1, 0, 3]] / 255


MARCHERS = {"Dr.Jit": drjit_march, "Numba": numba_march}
GPU_MARCHERS = {"hand CUDA": cuda_march}
FILLERS = {"Skia": skia_fill, "Cairo": cairo_fill, "Blend2D": blend2d_fill}
