"""Converts between triangle meshes and distance fields, on the host, since mesh sizes vary.

`to_mesh` samples a field on a lattice and runs marching cubes. `from_mesh` samples the distance to
the nearest triangle, signed by the generalized winding number, once `orientation` has repaired the
faces' winding. `files` does both for mesh files, which `formats` parses.
"""
