"""Converts between triangle meshes and distance fields, on the host, since mesh sizes vary.

`to_mesh` runs these stages on a `field`, in the cells of a `lattice`:

    narrow_band   the cells that the surface crosses
    cubes         marching cubes' rings in those cells, which make the mesh closed and manifold
    sharp         vertices on the surface, its creases and its corners
    simplify      fewer of them, by each `collapse` and those `flips` that `fidelity` allows

`from_mesh` samples the distance to the nearest triangle, signed by the generalized winding number,
once `orientation` has repaired the faces' winding. `files` does both for mesh files: `formats` and
`gltf` parse them, and `writers` and `gltf` write them, with normals and colours from `shading`.
"""
