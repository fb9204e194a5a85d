"""Posed photographs, from NeRF's transforms.json or a COLMAP model.

`nerf.py` and `colmap.py` each read a calibration as a list of `View`s. `photographs.py` reads their
pixels, `lenses.py` and `resampling.py` make those a pinhole's, and `loading.py` is the pipeline.
"""
