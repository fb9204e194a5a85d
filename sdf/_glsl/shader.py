"""What a shader declares: uniforms, tables and functions, in the order that GLSL needs them."""

import hashlib
import itertools
import re
import textwrap
from collections.abc import Container
from typing import Any

import numpy as np

from arraygfx.sdf._glsl.text import SPECIAL, identifier, literal, type_of, vector

# Drivers take minutes over a longer table of constants, or fail.
_MOST_WRITTEN = 1 << 14
# The side of the largest texture that WebGL2 guarantees.
TEXTURE_SIDE = 2048
_FETCH = f"""uniform highp usampler2D u_tables;

uint fetch(int i) {{
    return texelFetch(u_tables, ivec2(i % {TEXTURE_SIDE}, i / {TEXTURE_SIDE}), 0).r;
}}"""
_FROM_BITS = {"f": "uintBitsToFloat", "i": "int", "u": "uint", "b": "bool"}


class Untranslatable(ValueError):
    """A function does something that GLSL cannot."""


def unused(name: str, taken: Container[str]) -> str:
    numbered = (f"{name}_{i}" for i in itertools.count(2))
    return next(x for x in itertools.chain([name], numbered) if x not in taken)


class Shader:
    """With `has_texture`, constant tables go into `bits`, for a page to upload as a texture."""

    def __init__(self, *, has_texture: bool = False) -> None:
        self.bits = np.zeros(0, np.uint32)
        self._has_texture = has_texture
        self.declared: dict[str, np.ndarray] = {}
        self._texts = {"fetch": _FETCH}  # of tables and functions, each after those that it uses
        self._entries: set[str] = set()
        self._names: dict[tuple[str, str], str] = {}  # so that identical helpers are declared once
        self._reads: dict[tuple[str, bytes], str] = {}

    def uniform(self, name: str, value: Any) -> str:
        """Declares a float or a vector, and gives its unique name."""
        name = unused(f"u_{identifier(name)}", self.declared)
        self.declared[name] = np.asarray(value, np.float32)
        return name

    @property
    def uniforms(self) -> dict[str, np.ndarray]:
        """The declared uniforms that some function reads."""
        words = set(re.findall(r"\w+", " ".join(self._needed())))
        return {name: value for name, value in self.declared.items() if name in words}

    def entry(self, name: str, returns: str, text: str) -> None:
        self._entries.add(name)
        self._texts[name] = f"{returns} {name}{text}"

    def helper(self, stem: str, returns: str, text: str) -> str:
        """Declares a function that is omitted unless it is used, and gives its unique name."""
        if (stem, text) not in self._names:
            self._names[stem, text] = name = unused(stem, self._texts)
            self._texts[name] = f"{returns} {name}{text}"
        return self._names[stem, text]

    def table(self, array: np.ndarray, kind: str) -> str:
        """An expression for an element of `array`, with `{}` for its flat index."""
        values = array.astype("u4" if kind == "b" else f"{kind}4").ravel()
        key = kind, hashlib.sha256(values.data).digest()
        if key in self._reads:
            return self._reads[key]
        limit = TEXTURE_SIDE**2 if self._has_texture else _MOST_WRITTEN
        if len(self.bits) + array.size > limit:
            raise Untranslatable(
                f"cannot translate a look-up in an array of shape {array.shape} to GLSL: "
                f"the limit is {limit} numbers" + " in all" * self._has_texture
            )
        if self._has_texture:
            self._reads[key] = f"{_FROM_BITS[kind]}(fetch({len(self.bits)} + ({{}})))"
            self.bits = np.concatenate([self.bits, values.view(np.uint32)])
            return self._reads[key]
        name, type = unused("table", self._texts), f"{type_of(kind)}[{array.size}]"
        rows = textwrap.indent(textwrap.fill(", ".join(map(literal, array.flat)), 96), "    ")
        self._texts[name] = f"const {type} {name} = {type}(\n{rows}\n);"
        return self._reads.setdefault(key, name + "[{}]")

    def _needed(self) -> list[str]:
        words, texts = set(self._entries), []
        for name, text in reversed(self._texts.items()):
            if name in words:
                words.update(re.findall(r"\w+", text))
                texts.append(text)
        special = [f"const float {name} = {x};" for name, x in SPECIAL.items() if name in words]
        return special + texts[::-1]

    def text(self) -> str:
        uniforms = "\n".join(
            f"uniform {type_of('f', x.size)} {name};  // {vector([*x.flat], 'f')}"
            for name, x in self.uniforms.items()
        )
        return "\n\n".join(filter(None, [uniforms, *self._needed()])) + "\n"
