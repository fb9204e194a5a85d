"""The path tracer: a Monte Carlo estimate of the rendering equation (Kajiya 1986).

`integrator.py` extends paths by one vertex, with `bsdf.py` for surfaces, `lights.py` for direct
light and `fog.py` for media. `wavefront.py` runs it over many paths, in forward or reverse mode.
`image.py` averages paths into a differentiable image, and `progressive.py` does so on the host.
"""
