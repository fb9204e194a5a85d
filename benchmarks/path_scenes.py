"""Scenes for the path tracer, each built for us and for Mitsuba 3 from one description."""

import numpy as np

from arraygfx import sdf
from arraygfx._core.color import to_encoded

# The Cornell box, in the colours and the layout of Mitsuba's `cornell_box`.
WHITE, RED = (0.885809, 0.698859, 0.666422), (0.570068, 0.0430135, 0.0443706)
GREEN, LAMP = (0.105421, 0.37798, 0.076425), (18.387, 13.9873, 6.75357)


def srgb(linear):
    return to_encoded(np.asarray(linear, float) if isinstance(linear, tuple) else linear)


class Twin:
    """A scene under construction. A material is a dict of `Material`'s terms, in linear light."""

    def __init__(self, eye, target, fov, *, aperture=None):
        self.view, self.parts, self.environment = (eye, target, fov, aperture), [], None

    def box(self, size, center, angle=0.0, **material):
        self.parts.append(("cube", size, center, angle, material))
        return self

    def wall(self, size, center, **material):
        """A thin box, of which only the face towards the origin counts. Mitsuba gets that face."""
        self.parts.append(("rectangle", size, center, 0.0, material))
        return self

    def ball(self, radius, center, **material):
        self.parts.append(("sphere", radius, center, 0.0, material))
        return self

    def ours(self):
        shapes = []
        for kind, size, center, angle, terms in self.parts:
            terms = {k: srgb(x) if k in ("color", "emission") else x for k, x in terms.items()}
            shape = sdf.sphere(size) if kind == "sphere" else sdf.box(size).rotate(angle, "y")
            shapes.append(shape.translate(center).paint(sdf.Material(**terms)))
        *view, aperture = self.view
        lights = [] if self.environment is None else sdf.environment(self.environment, linear=True)
        camera = sdf.Camera.perspective(*view, aperture=aperture)
        return sdf.Scene(sdf.union(*shapes), camera=camera, lights=lights, tone="linear")

    def mitsuba(self, width, height, *, sampler="independent"):
        import mitsuba as mi

        transform, (eye, target, fov, aperture) = mi.ScalarTransform4f, self.view
        film = {"type": "hdrfilm", "width": width, "height": height, "rfilter": {"type": "box"}}
        sensor = {"type": "perspective", "fov": np.degrees(fov), "fov_axis": "y", "film": film}
        sensor |= {"to_world": transform().look_at(eye, target, (0, 1, 0))}
        if aperture:
            focus = float(np.linalg.norm(np.subtract(eye, target)))
            sensor |= {"type": "thinlens", "aperture_radius": aperture / 2, "focus_distance": focus}
        scene = {"type": "scene", "sensor": sensor | {"sampler": {"type": sampler}}}
        scene["integrator"] = {"type": "path", "max_depth": -1}
        for i, (kind, size, center, angle, terms) in enumerate(self.parts):
            place = transform().translate(center).rotate((0, 1, 0), np.degrees(angle))
            place = place.scale(size if kind == "sphere" else [x / 2 for x in size])
            if kind == "rectangle":
                axis = np.eye(3)[np.argmin(size)]
                inwards = -np.sign(axis @ center) * axis
                place = place @ transform().look_at(
                    list(inwards), list(2 * inwards), list(np.roll(axis, 1))
                )
            shape = {"type": kind, "to_world": place, "bsdf": _bsdf(**terms)}
            if "emission" in terms:
                shape["emitter"] = {"type": "area", "radiance": _rgb(terms["emission"])}
            scene[f"part{i}"] = shape
        if self.environment is not None:
            # Mitsuba's first and last rows are at the poles, and its centre is +z.
            rows = np.concatenate([self.environment[:1], self.environment, self.environment[-1:]])
            image = mi.Bitmap(((rows[1:] + rows[:-1]) / 2).astype(np.float32))
            turned = transform().rotate((0, 1, 0), 180)
            scene["sky"] = {"type": "envmap", "bitmap": image, "to_world": turned}
        return mi.load_dict(scene)


def _rgb(color):
    return {"type": "rgb", "value": list(color)}


def _bsdf(color=(1, 1, 1), roughness=0, metalness=0, transmission=0, emission=None):
    if metalness:
        return {
            "type": "principled",
            "base_color": _rgb(color),
            "metallic": 1.0,
            "roughness": roughness,
        }
    if not transmission:
        return {"type": "diffuse", "reflectance": _rgb(color)}
    glass = {"type": "dielectric", "int_ior": 1.5, "ext_ior": 1.0}
    rough = {"type": "roughdielectric", "distribution": "ggx", "alpha": roughness**2}
    return glass | rough if roughness else glass


def cornell_box(left=RED, lamp=LAMP, view=((0, 0, 3.9), (0, 0, 0), 0.66)):
    # The lamp is sunk into the ceiling, so that its sides give off almost nothing.
    twin = Twin(*view).wall((0.46, 0.01, 0.38), (0, 1.0047, 0.01), color=WHITE, emission=lamp)
    twin.wall((2, 0.1, 2), (0, -1.05, 0), color=WHITE).wall((2, 0.1, 2), (0, 1.05, 0), color=WHITE)
    twin.wall((0.1, 2, 2), (-1.05, 0, 0), color=left).wall((0.1, 2, 2), (1.05, 0, 0), color=GREEN)
    twin.wall((2, 2, 0.1), (0, 0, -1.05), color=WHITE)
    twin.box((0.6, 0.6, 0.6), (0.335, -0.7, 0.38), -0.297, color=WHITE)
    return twin.box((0.6, 1.22, 0.6), (-0.33, -0.39, -0.28), 0.3185, color=WHITE)


def metal_and_glass():
    """Rough gold, rough glass and clear glass, under a sky with two bright patches."""
    twin = Twin((0, 2, 6), (0, 0.6, 0), 0.62).box((8, 0.2, 8), (0, -0.1, 0), color=(0.4, 0.4, 0.4))
    twin.ball(0.6, (-1.3, 0.61, 0), color=(1, 0.71, 0.29), metalness=1, roughness=0.4)
    twin.ball(0.6, (0, 0.61, 0.3), transmission=1, roughness=0.35)
    twin.ball(0.6, (1.3, 0.61, 0), transmission=1)
    y, x = np.mgrid[0:1:128j, 0:1:256j][..., None]
    warm, cool = (
        np.exp(-((x - a) ** 2 + (y - b) ** 2) / 0.002) for a, b in ((0.2, 0.25), (0.7, 0.35))
    )
    twin.environment = (1 - y) * [0.3, 0.4, 0.6] + warm * [20, 16, 10] + cool * [3, 5, 8]
    return twin


def caustic():
    """A glass ball under a round lamp, seen through a lens."""
    twin = Twin((0, 3, 4), (0.3, 0.3, 0), 0.6, aperture=0.15)
    twin.box((8, 0.2, 8), (0, -0.1, 0), color=(0.7, 0.7, 0.7))
    twin.ball(0.6, (0, 0.8, 0), transmission=1)
    return twin.ball(0.7, (-2.5, 4, -0.5), color=(0, 0, 0), emission=(20, 20, 20))
