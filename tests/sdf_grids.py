"""Where a voxel grid's values lie."""

import numpy as np


def axes_of(shape):
    box = np.asarray(shape.box)
    return [np.linspace(*ends, n) for *ends, n in zip(*box, shape.values.shape, strict=True)]


def nodes_of(shape):
    return np.stack(np.meshgrid(*axes_of(shape), indexing="ij"), -1)
