"""Posed photographs to reconstruct from: Mitsuba's of a mesh, and Middlebury's of a dinosaur."""

from pathlib import Path

import numpy as np
import trimesh
from scipy import ndimage

import arraygfx as ag
from arraygfx import sdf

SIZE, FOV, DISTANCE = 200, 0.6, 3.6
BALLS = np.array([[0.62, 0.55, 0.1], [-0.6, -0.25, -0.55]])
BALL_RADIUS = 0.06


def with_balls(file):
    """The mesh, scaled into the unit ball, and two small balls that do not touch it."""
    mesh = trimesh.load(file, force="mesh")
    mesh.merge_vertices(merge_tex=True, merge_norm=True)
    mesh.apply_translation(-mesh.bounds.mean(0))
    mesh.apply_scale(1 / np.linalg.norm(mesh.vertices, axis=1).max())
    balls = [trimesh.creation.icosphere(3, BALL_RADIUS).apply_translation(at) for at in BALLS]
    return trimesh.util.concatenate([mesh, *balls])


def spiral(count, turn=0.0):
    """Eyes spread evenly over a sphere, by the golden angle."""
    index = np.arange(count)
    y, angle = 1 - (2 * index + 1) / count, turn + index * np.pi * (3 - 5**0.5)
    across = np.sqrt(1 - y**2)
    return DISTANCE * np.stack([across * np.cos(angle), y, across * np.sin(angle)], -1)


def by_mitsuba(mesh, eyes, paths=64):
    """Path-traced views of a matte mesh under a white sky. Its position gives its albedo."""
    import mitsuba as mi

    mi.set_variant("scalar_rgb")
    albedo = {"type": "mesh_attribute", "name": "vertex_color"}
    properties = mi.Properties()
    properties["bsdf"] = mi.load_dict({"type": "diffuse", "reflectance": albedo})
    shape = mi.Mesh("mesh", len(mesh.vertices), len(mesh.faces), props=properties)
    shape.add_attribute("vertex_color", 3, (0.5 + 0.45 * mesh.vertices).ravel().tolist())
    arrays = mi.traverse(shape)
    arrays["vertex_positions"] = mesh.vertices.astype(np.float32).ravel()
    arrays["faces"] = mesh.faces.astype(np.uint32).ravel()
    arrays.update()
    integrator = {"type": "path", "max_depth": 4, "hide_emitters": True}
    scene = mi.load_dict(
        {"type": "scene", "integrator": integrator, "sky": {"type": "constant"}, "mesh": shape}
    )
    film = {"type": "hdrfilm", "width": SIZE, "height": SIZE, "pixel_format": "rgba"}
    images = []
    for eye in eyes:
        pose = mi.ScalarTransform4f().look_at(eye.tolist(), [0, 0, 0], [0, 1, 0])
        sensor = {"type": "perspective", "fov": np.degrees(FOV), "to_world": pose}
        sensor = mi.load_dict(sensor | {"film": film | {"rfilter": {"type": "box"}}})
        light, alpha = np.split(np.array(mi.render(scene, sensor=sensor, spp=paths)), [3], -1)
        light = np.clip(light / np.maximum(alpha, 1e-6), 0, 1)
        encoded = np.where(light < 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
        images.append(np.concatenate([encoded * alpha, alpha], -1))
    return np.stack(images)


def looking_from(eyes):
    return [sdf.Camera.perspective(eye, (0, 0, 0), FOV) for eye in eyes]


def middlebury(folder):
    """A Middlebury ring's images and cameras, and masks by its authors' recipe."""
    images, cameras = [], []
    for line in next(Path(folder).glob("*_par.txt")).read_text().splitlines()[1:]:
        name, *numbers = line.split()
        K, R, t = np.split(np.array(numbers, float), [9, 18])
        K, R = K.reshape(3, 3), R.reshape(3, 3)
        K[:2, 2] += 0.5
        images.append(np.asarray(ag.load(Path(folder) / name)))
        height, width = images[-1].shape[:2]
        cameras.append(sdf.Camera.from_matrices(K, np.c_[R.T, -R.T @ t], width, height))
    grown = [ndimage.distance_transform_edt(x[..., :3].max(-1) <= 0.19) <= 10 for x in images]
    masks = [ndimage.distance_transform_edt(x) > 7 for x in grown]
    return np.stack(images), cameras, np.stack(masks)
