"""Textures: functions from points to colours, which paint both 2D paths and 3D shapes.

To add a paint, write one file here and export its constructor in `arraygfx/__init__.pyi`. The file
needs a `Pointwise` subclass, marked `@stored_as`, whose `_sampler` returns a `PointSampler`. That
is enough for both renderers, saved scenes, previews and SVG export (which embeds it as an image).
`Ramp` in `layering.py` is a short example.
"""
