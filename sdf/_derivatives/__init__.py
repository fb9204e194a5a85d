"""The derivative of an image: an interior term for shading, and a boundary term for edges.

`image.py` defines the two terms, `boundary.py` finds edges and their speeds, and `terms.py`
evaluates the sum in forward or reverse mode.

An antialiased image needs those edges for its value too. `antialiasing.py` is its pipeline,
`edge_pairs.py` lists the pairs to search, and `coverage.py` filters each edge.
"""
