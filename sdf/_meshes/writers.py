"""Writes STL, OBJ, PLY and 3MF. trimesh's writers leave out 3MF's colours, and show no progress."""

import zipfile
from typing import IO

import numpy as np

from arraygfx.sdf._meshes.lattice import Triangles, color_bytes, face_normals, unit
from arraygfx.sdf._meshes.progress import chunks
from arraygfx.sdf._meshes.shading import Shaded

Stream = IO[bytes]

STL_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
_ROWS = 1 << 16
# Nine figures give a float32 back exactly.
_NUMBER = "%.9g"

_OPC = "http://schemas.openxmlformats.org/package/2006"
_3MF = "http://schemas.microsoft.com/3dmanufacturing"
_XML = '<?xml version="1.0" encoding="UTF-8"?>\n'
_MODEL = "3D/3dmodel.model"
_PACKAGE = {
    "[Content_Types].xml": f'<Types xmlns="{_OPC}/content-types">'
    '<Default Extension="rels" '
    'ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
    '<Default Extension="model" '
    'ContentType="application/vnd.ms-package.3dmanufacturing-3dmodel+xml"/></Types>',
    "_rels/.rels": f'<Relationships xmlns="{_OPC}/relationships"><Relationship Id="model" '
    f'Target="/{_MODEL}" Type="{_3MF}/2013/01/3dmodel"/></Relationships>',
}


def write_stl(stream: Stream, mesh: Triangles) -> None:
    stream.write(bytes(80) + len(mesh.faces).to_bytes(4, "little"))
    for rows in chunks(len(mesh.faces), _ROWS, "writing"):
        corners = mesh.vertices[mesh.faces[rows]]
        facets = np.zeros(len(corners), STL_FACET)
        facets["normal"], facets["corners"] = unit(face_normals(corners)), corners
        stream.write(facets.tobytes())


def write_obj(stream: Stream, mesh: Shaded) -> None:
    """Colours follow each position, as most programs read them. They have no alpha."""
    colors = [] if mesh.colors is None else [mesh.colors[:, :3]]
    form = "v" + f" {_NUMBER}" * 3 + " %.4f" * 3 * len(colors)
    _lines(stream, form, np.hstack([mesh.vertices.astype(np.float32), *colors]))
    _lines(stream, "vn" + " %.5f" * 3, mesh.normals)
    _lines(stream, "f" + " %d//%d" * 3, (mesh.faces + 1).repeat(2, axis=1))


def write_ply(stream: Stream, mesh: Shaded) -> None:
    properties = [f"float {name}" for name in "x y z nx ny nz".split()]
    columns = [np.hstack([mesh.vertices, mesh.normals], dtype="<f4")]
    if mesh.colors is not None:
        properties += [f"uchar {name}" for name in "red green blue alpha".split()]
        columns.append(color_bytes(mesh.colors))
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"element vertex {len(mesh.vertices)}",
        *(f"property {x}" for x in properties),
        f"element face {len(mesh.faces)}",
        "property list uchar int vertex_indices",
        "end_header\n",
    ]
    stream.write("\n".join(header).encode())
    for table in columns, [np.full((len(mesh.faces), 1), 3, np.uint8), mesh.faces.astype("<i4")]:
        stream.write(np.hstack([np.ascontiguousarray(x).view(np.uint8) for x in table]).tobytes())


def write_3mf(stream: Stream, mesh: Triangles, look: Shaded | None) -> None:
    """Each face has its own corners' colours, so `mesh` needs none of the bevels of `look`."""
    # The fastest level, since the others take several times as long to save a fifth.
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, text in _PACKAGE.items():
            archive.writestr(name, _XML + text)
        # Not every slicer reads ZIP64, which is needed only past 2 GiB: some 130 bytes a face.
        with archive.open(_MODEL, "w", force_zip64=len(mesh.faces) > 1 << 23) as model:
            _model(model, mesh, look)


def _model(stream: Stream, mesh: Triangles, look: Shaded | None) -> None:
    spaces = f'xmlns="{_3MF}/core/2015/02" xmlns:m="{_3MF}/material/2015/02"'
    stream.write(f'{_XML}<model unit="millimeter" {spaces}><resources>\n'.encode())
    faces, form, paint = mesh.faces, 'v1="%d" v2="%d" v3="%d"', ""
    if look is not None and look.colors is not None:
        palette, index = np.unique(color_bytes(look.colors).view(">u4")[:, 0], return_inverse=True)
        stream.write(b'<m:colorgroup id="2">\n')
        _lines(stream, '<m:color color="#%08X"/>', palette)
        stream.write(b"</m:colorgroup>\n")
        faces = np.hstack([faces, index[look.faces[: len(faces)]]])
        form, paint = form + ' pid="2" p1="%d" p2="%d" p3="%d"', ' pid="2" pindex="0"'
    stream.write(f'<object id="1" type="model"{paint}><mesh><vertices>\n'.encode())
    vertex = f'<vertex x="{_NUMBER}" y="{_NUMBER}" z="{_NUMBER}"/>'
    _lines(stream, vertex, mesh.vertices.astype(np.float32))
    stream.write(b"</vertices><triangles>\n")
    _lines(stream, f"<triangle {form}/>", faces)
    stream.write(b"</triangles></mesh></object></resources>\n")
    stream.write(b'<build><item objectid="1"/></build></model>\n')


def _lines(stream: Stream, form: str, table: np.ndarray) -> None:
    """A line for each row. This is several times as fast as `np.savetxt`."""
    for rows in chunks(len(table), _ROWS, "writing"):
        lines = f"{form}\n" * len(table[rows]) % tuple(table[rows].ravel().tolist())
        stream.write(lines.encode())
