"""GLSL as text: literals, names, and blocks of statements that are tidied for a reader."""

import collections
import dataclasses
import itertools
import re
from collections.abc import Container, Iterator, Sequence
from typing import Any

import numpy as np

# One element of an array: a NumPy scalar if it is known, or else text such as "t3" or "t3.x".
Item = Any

_TYPES = {"f": "float", "i": "int", "u": "uint", "b": "bool"}
_VECTORS = {"f": "vec", "i": "ivec", "u": "uvec", "b": "bvec"}
AXES = "xyzw"
# How tightly an expression's outermost operator binds.
LOOSE, SUM, PRODUCT, UNARY, ATOM = range(5)
# A value that is used once is written in place, while the expression stays this short.
_LONGEST = 80
_TEMPORARY = re.compile(r"\bt\d+\b")
# GLSL has no literals for these.
SPECIAL = {"INFINITY": "uintBitsToFloat(0x7F800000u)", "NAN": "uintBitsToFloat(0x7FC00000u)"}


def type_of(kind: str, width: int = 1) -> str:
    return _TYPES[kind] if width == 1 else f"{_VECTORS[kind]}{width}"


def identifier(name: str) -> str:
    """What is safe of `name` after a prefix. GLSL reserves double underscores and limits length."""
    return "_".join(re.findall("[A-Za-z0-9]+", name[:48])) or "unnamed"


def unused(name: str, taken: Container[str]) -> str:
    numbered = (f"{name}_{i}" for i in itertools.count(2))
    return next(x for x in itertools.chain([name], numbered) if x not in taken)


def literal(item: Item) -> str:
    """The shortest text that gives the same 32 bits."""
    if isinstance(item, str):
        return item
    kind = np.asarray(item).dtype.kind
    if kind in "biu":
        return str(item).lower() + "u" * (kind == "u")
    # The shortest text for the largest float is above it, which drivers take as infinite.
    text = str(np.float32(item)).replace("3.4028235e+38", "3.4028234e+38")
    return text.replace("inf", "INFINITY").replace("nan", "NAN")


def vector(items: Sequence[Item], kind: str) -> str:
    """`items` as one value, with swizzles where neighbors come from one vector."""
    texts = [literal(item) for item in items]
    if len(set(texts)) == 1:
        return texts[0] if len(texts) == 1 else f"{type_of(kind, len(texts))}({texts[0]})"
    parts: list[str] = []
    for source, group in itertools.groupby(texts, lambda x: re.findall(r"^(\w+)\.[xyzw]$", x)):
        run = list(group)
        parts += [f"{source[0]}.{''.join(x[-1] for x in run)}"] if source else run
    return parts[0] if len(parts) == 1 else f"{type_of(kind, len(texts))}({', '.join(parts)})"


def components(name: str, width: int) -> list[str]:
    return [name] if width == 1 else [f"{name}.{axis}" for axis in AXES[:width]]


@dataclasses.dataclass
class Statement:
    """`type name = text;`, or with no type `text` itself, which may head a `body`."""

    text: str
    type: str = ""
    sets: tuple[str, ...] = ()  # it is dropped if it sets some variables and none is used
    binding: int | None = None  # None if it must stay a statement of its own
    body: "list[Statement] | None" = None

    def reads(self) -> Iterator[str]:
        yield from _TEMPORARY.findall(self.text)
        for statement in self.body or ():
            yield from statement.reads()


def _pruned(block: list[Statement]) -> list[Statement]:
    kept: list[Statement] = []
    needed: set[str] = set()
    for statement in reversed(block):
        if not statement.sets or needed.intersection(statement.sets):
            if statement.body is not None:
                statement.body = _pruned(statement.body)
            needed.update(statement.reads())
            kept.append(statement)
    return kept[::-1]


def _inlined(block: list[Statement]) -> list[Statement]:
    uses = collections.Counter(name for statement in block for name in statement.reads())
    movable: dict[str, Statement] = {}
    moved = set()
    for statement in block:
        if statement.body is not None:
            statement.body = _inlined(statement.body)
            continue
        for name in _TEMPORARY.findall(statement.text):
            inner = movable.get(name)
            if inner is None or len(statement.text) + len(inner.text) > _LONGEST:
                continue
            before, after = re.split(rf"\b{name}\b", statement.text)
            if after.startswith("."):
                continue
            is_alone = re.search(r"(^|[(\[]|, |return | = )$", before) and after[:1] in ",)];"
            # An equal operator binds as tightly only on the left, where it is done first.
            outer, tight = statement.binding or LOOSE, inner.binding or LOOSE
            is_tight = tight == ATOM or (LOOSE < outer < ATOM and tight >= outer + bool(before))
            statement.text = before + (inner.text if is_alone or is_tight else f"({inner.text})")
            statement.text += after
            moved.add(name)
        if statement.binding is not None and uses[statement.sets[0]] == 1:
            movable[statement.sets[0]] = statement
    return [s for s in block if not (s.binding is not None and s.sets[0] in moved)]


def _lines(block: list[Statement], indent: str) -> Iterator[str]:
    for s in block:
        if s.body is not None:
            yield from (f"{indent}{s.text} {{", *_lines(s.body, indent + "    "), indent + "}")
        elif s.type:
            yield f"{indent}{s.type} {s.sets[0]}{' = ' if s.text else ''}{s.text};"
        else:
            yield indent + s.text


def written(block: list[Statement], widths: dict[str, int]) -> str:
    """A function's body, without what is unused. `widths` are those of its vector variables."""

    def whole(match: re.Match[str]) -> str:
        return match[1] if match[2] == AXES[: widths.get(match[1], 0)] else match[0]

    def simplify(block: list[Statement]) -> None:
        for statement in block:
            statement.text = re.sub(r"\b(\w+)\.([xyzw]{2,4})\b", whole, statement.text)
            simplify(statement.body or [])

    block = _pruned(block)
    simplify(block)
    numbers: dict[str, int] = {}
    text = "\n".join(_lines(_inlined(block), "    "))
    return _TEMPORARY.sub(lambda m: f"t{numbers.setdefault(m[0], len(numbers) + 1)}", text)
