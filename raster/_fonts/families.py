"""Family names: CSS's generic families, and families that stand in for each other."""

from collections.abc import Iterable

from arraygfx.raster._fonts.faces import Face


def _names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(","))


# The families in each row have the same advances, so text keeps its length in any of them.
_METRIC_TWINS = [
    _ARIAL := _names("""arial, helvetica, liberation sans, arimo, nimbus sans, nimbus sans l,
        tex gyre heros, freesans, arialmt"""),
    _TIMES := _names("""times new roman, times, liberation serif, tinos, nimbus roman,
        nimbus roman no9 l, tex gyre termes, freeserif, times-roman, timesnewromanpsmt"""),
    _COURIER := _names("""courier new, courier, liberation mono, cousine, nimbus mono ps,
        nimbus mono l, tex gyre cursor, freemono, couriernewpsmt"""),
    _names("arial narrow, helvetica narrow, liberation sans narrow, nimbus sans narrow"),
    _names("calibri, carlito"),
    _names("cambria, caladea"),
    _names("georgia, gelasio"),
    _names("comic sans ms, comic relief"),
    _names("palatino, palatino linotype, book antiqua, p052, urw palladio l, tex gyre pagella"),
    _names("century schoolbook, new century schoolbook, c059, tex gyre schola"),
    _names("itc avant garde gothic, avant garde, urw gothic, tex gyre adventor"),
    _names("itc bookman, bookman, bookman old style, urw bookman, tex gyre bonum"),
    _names("bitstream vera sans, dejavu sans"),
    _names("bitstream vera serif, dejavu serif"),
    _names("bitstream vera sans mono, dejavu sans mono"),
]
_TWINS = {name: row for row in _METRIC_TWINS for name in row}

_SERIF = (*_TIMES[:4], "noto serif", "dejavu serif", *_TIMES[4:])
_SANS = (*_ARIAL[:4], "noto sans", "dejavu sans", *_ARIAL[4:])
_MONO = _names("courier new, menlo, liberation mono, noto mono, noto sans mono, dejavu sans mono")
_CURSIVE = _names("comic sans ms, apple chancery, comic neue, comic relief, z003, urw chancery l")
_GENERIC = {
    **dict.fromkeys(_names("serif, ui-serif, fangsong"), _SERIF),
    # "sans" and "mono" are fontconfig's, and Inkscape writes them.
    **dict.fromkeys(_names("sans-serif, sans, system-ui, ui-sans-serif, ui-rounded"), _SANS),
    **dict.fromkeys(_names("monospace, mono, ui-monospace"), _MONO + _COURIER),
    "cursive": _CURSIVE,
    "fantasy": _names("impact, papyrus"),
    "math": _names("cambria math, stix two math, latin modern math, dejavu math tex gyre"),
    "emoji": _names("apple color emoji, segoe ui emoji, noto color emoji, noto emoji"),
}
# Where a browser turns when none of the families that were asked for is there.
DEFAULTS = ("serif", "sans-serif")


def is_generic(name: str) -> bool:
    return name in _GENERIC


def similar_generic(name: str) -> str | None:
    """The generic family that a well-known one belongs to."""
    kinds = {_ARIAL: "sans-serif", _TIMES: "serif", _COURIER: "monospace"}
    return kinds.get(_TWINS.get(name, ()))


class Families:
    """Faces, by name."""

    def __init__(self, faces: Iterable[Face]) -> None:
        self.faces = list(faces)
        self._by_family: dict[str, list[Face]] = {}
        self._by_name = {name: face for face in self.faces[::-1] for name in face.names}
        for face in self.faces:
            for family in face.families:
                self._by_family.setdefault(family, []).append(face)

    def face(self, name: str) -> Face | None:
        """The face with this full name or PostScript name, in lower case."""
        return self._by_name.get(name)

    def meant_by(self, name: str) -> list[list[Face]]:
        """The faces of each family that a name in lower case may mean, the best family first."""
        names = dict.fromkeys((name, *_GENERIC.get(name, _TWINS.get(name, ()))))
        found = [self._by_family[x] for x in names if x in self._by_family]
        return found or ([[face]] if (face := self.face(name)) else [])
