"""The path tracer: a Monte Carlo estimate of the rendering equation (Kajiya 1986).

`integrator.py` extends paths by one vertex, with `bsdf.py` for surfaces, `lights.py` for direct
light and `fog.py` for media. `wavefront.py` runs it over a batch of paths, and `replay.py`
differentiates that. `image.py` averages batches under `jit`, and `progressive.py` on the host.
"""
