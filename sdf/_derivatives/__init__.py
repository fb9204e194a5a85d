"""The derivative of an image: an interior term for shading, and a boundary term for edges.

`image.py` defines the two terms, `boundary.py` finds edges and their speeds, and `terms.py`
evaluates the sum in forward or reverse mode.
"""
