"""Blocks of GLSL statements, and the passes that make them readable before they are printed."""

import collections
import dataclasses
import re
from collections.abc import Iterator

from arraygfx.sdf._glsl.text import AXES

# Precedence: how tightly an expression's outermost operator binds.
LOOSE, SUM, PRODUCT, UNARY, ATOM = range(5)
# A value that is used once is inlined, if the expression stays this short.
_LONGEST = 80
_TEMPORARY = re.compile(r"\bt\d+\b")


@dataclasses.dataclass
class Statement:
    """`type name = text;`, or with no type `text` itself, which may head a `body`."""

    text: str
    type: str = ""
    sets: tuple[str, ...] = ()  # it is dropped if it sets some variables and none is used
    binding: int | None = None  # its precedence; None if it must not be inlined
    body: "list[Statement] | None" = None

    def reads(self) -> Iterator[str]:
        yield from _TEMPORARY.findall(self.text)
        for statement in self.body or ():
            yield from statement.reads()


def _pruned(block: list[Statement]) -> list[Statement]:
    """Dead-code elimination."""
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
    """Inlines each short expression that is used once, with parentheses where needed."""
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
            # Operators associate to the left, so equal precedence is enough only on that side.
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
