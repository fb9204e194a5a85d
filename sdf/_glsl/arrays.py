"""Symbolic arrays, whose arithmetic is emitted into the body of a GLSL function.

A known (constant) array is a NumPy array of numbers, and any other is an object array of `Item`s.
Rearranging elements therefore emits no code. A short last axis of floats becomes a GLSL vector. A
`kind` is NumPy's letter for a dtype: "f", "i", "u" or "b".
"""

import contextlib
import functools
import itertools
from collections import ChainMap
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from arraygfx.sdf._glsl.statements import ATOM, LOOSE, PRODUCT, SUM, UNARY, Statement
from arraygfx.sdf._glsl.text import AXES, Item, components, literal, type_of, vector

ArrayList = list[np.ndarray]

_OPERATORS = {"add": ("+", SUM), "sub": ("-", SUM), "mul": ("*", PRODUCT), "div": ("/", PRODUCT)}
_COMPARISONS = {
    "lt": ("<", "lessThan"),
    "le": ("<=", "lessThanEqual"),
    "gt": (">", "greaterThan"),
    "ge": (">=", "greaterThanEqual"),
    "eq": ("==", "equal"),
    "ne": ("!=", "notEqual"),
}
_SAME_NAME = """abs acos acosh asin asinh atan atanh ceil cos cosh exp exp2 floor log max min sign
    sin sinh sqrt tan""".split()
# These work on vectors too. Each has the precedence of its outermost operator.
_FORMULAS = {name: (f"{name}({{all}})", ATOM) for name in _SAME_NAME} | {
    "atan2": ("atan({all})", ATOM),
    "clamp": ("min(max({1}, {0}), {2})", ATOM),
    "cbrt": ("sign({0}) * exp(log(abs({0}) + 1e-37) / 3.0)", PRODUCT),
    "logistic": ("1.0 / (1.0 + exp(-({0})))", LOOSE),
    "neg": ("-{0}", UNARY),
    "rem": ("{0} - {1} * trunc({0} / {1})", LOOSE),
    "round_away": ("sign({0}) * floor(abs({0}) + 0.5)", LOOSE),
    "round_even": ("roundEven({0})", ATOM),
    "rsqrt": ("inversesqrt({0})", ATOM),
    # Past 10 it rounds to 1, and some drivers overflow.
    "tanh": ("tanh(clamp({0}, -10.0, 10.0))", ATOM),
}
# Scalar formulas, by kind. GLSL leaves `pow`, `/` and `%` undefined for negative operands.
_BITS = {
    "and": "{0} & {1}",
    "or": "{0} | {1}",
    "xor": "{0} ^ {1}",
    "not": "~{0}",
    "shift_left": "{0} << {1}",
}
_SCALAR_FORMULAS = {
    "b": {"and": "{0} && {1}", "or": "{0} || {1}", "xor": "{0} != {1}", "not": "!{0}"}
    | {"max": "{0} || {1}", "min": "{0} && {1}"},
    "f": {
        "expm1": "abs({0}) < 0.01 ? {0} * (1.0 + {0} * (0.5 + {0} / 6.0)) : exp({0}) - 1.0",
        "log1p": "abs({0}) < 0.01 ? {0} * (1.0 - {0} * (0.5 - {0} / 3.0)) : log(1.0 + {0})",
        "is_finite": "abs({0}) < INFINITY",
        "pow": "{1} == 0.0 ? 1.0 : "
        "pow(abs({0}), {1}) * ({0} < 0.0 && mod({1}, 2.0) == 1.0 ? -1.0 : 1.0)",
    },
    "i": _BITS
    | {
        "div": "sign({0}) * sign({1}) * (abs({0}) / abs({1}))",
        "rem": "sign({0}) * (abs({0}) % abs({1}))",
        "shift_right_arithmetic": "{0} >> {1}",
        "shift_right_logical": "int(uint({0}) >> {1})",
    },
    "u": _BITS | {"rem": "{0} % {1}", "shift_right_logical": "{0} >> {1}"},
}


def is_known(array: np.ndarray) -> bool:
    return array.dtype != object


def of_items(items: Sequence[Item], shape: Sequence[int]) -> np.ndarray:
    """An array of `items`, which is known if they all are."""
    is_text = any(isinstance(item, str) for item in items)
    return np.array(items, object if is_text else None).reshape(shape)


def width_of(shape: Sequence[int], kind: str) -> int:
    """How many of an array's elements go in each variable."""
    return shape[-1] if kind == "f" and shape and 1 < shape[-1] <= len(AXES) else 1


def rows(array: np.ndarray, width: int) -> list[list[Item]]:
    return [list(row) for row in array.reshape(-1, width)]


def is_elementwise(name: str, kind: str) -> bool:
    return any(name in x for x in (_OPERATORS, _COMPARISONS, _FORMULAS, _SCALAR_FORMULAS[kind]))


class Body:
    """The statements of a function under construction."""

    def __init__(self) -> None:
        self.block: list[Statement] = []
        self.widths: dict[str, int] = {}
        self._names = (f"t{i}" for i in itertools.count())
        self._written: ChainMap[str, str] = ChainMap()  # each expression's variable, by scope
        # For a comparison, the lesser and greater side if it is true: a select may be a min or max.
        self._orders: dict[str, tuple[str, str]] = {}
        # For a sum of elements of a vector product, that product and the factors: it may be a dot.
        self._factors: dict[str, tuple[str, list[tuple[Item, Item]]]] = {}

    def name(self) -> str:
        return next(self._names)

    def variable(self, text: str, kind: str, width: int = 1, binding: int | None = None) -> str:
        name = self.name()
        self.widths[name] = width
        self.block.append(Statement(text, type_of(kind, width), (name,), binding))
        return name

    def let(self, text: str, kind: str, width: int = 1, binding: int = ATOM) -> list[Item]:
        """The items of an expression. An identical one in scope is reused."""
        if text not in self._written:
            self._written[text] = self.variable(text, kind, width, binding)
        return components(self._written[text], width)

    def local_table(self, array: np.ndarray, kind: str) -> str:
        name, type = self.name(), f"{type_of(kind)}[{array.size}]"
        values = ", ".join(map(literal, array.flat))
        self.block.append(Statement(f"{type}({values})", type, (name,)))
        return name

    @contextlib.contextmanager
    def within(self, head: str, sets: Sequence[str]) -> Iterator[None]:
        outer = self.block, self._written
        self.block, self._written = [], self._written.new_child()
        yield
        outer[0].append(Statement(head, sets=tuple(sets), body=self.block))
        self.block, self._written = outer

    def each(self, name: str, kind: str, *arrays: Any) -> np.ndarray:
        """An elementwise operation on operands of one `kind`. "select" takes a condition first."""
        arrays = np.broadcast_arrays(*arrays)
        shape = arrays[0].shape
        width = 1 if name in _SCALAR_FORMULAS[kind] else width_of(shape, kind)
        items: list[Item] = []
        for operands in zip(*(rows(array, width) for array in arrays), strict=True):
            if all(len(set(map(literal, row))) == 1 for row in operands):
                items += self._row(name, kind, *(row[:1] for row in operands)) * width
            else:
                items += self._row(name, kind, *operands)
        return of_items(items, shape)

    def _row(self, name: str, kind: str, *operands: list[Item]) -> list[Item]:
        if name == "select":
            return self._select(kind, *operands)
        width, texts = len(operands[0]), [vector(row, kind) for row in operands]
        if kind == "b" and name in ("and", "or") and {"true", "false"} & {*texts}:
            known, other = operands[:: 1 if texts[0] in ("true", "false") else -1]
            return other if bool(known[0]) == (name == "and") else known
        if name in _SCALAR_FORMULAS[kind]:
            text = _SCALAR_FORMULAS[kind][name].format(*texts)
            return self.let(text, "b" if name == "is_finite" else kind, binding=LOOSE)
        if name in _COMPARISONS:
            symbol, function = _COMPARISONS[name]
            texts = [f"int({x})" for x in texts] if kind == "b" else texts
            text = f" {symbol} ".join(texts) if width == 1 else f"{function}({', '.join(texts)})"
            results = self.let(text, "b", width, LOOSE if width == 1 else ATOM)
            if name in ("lt", "gt"):
                lesser, greater = operands if name == "lt" else operands[::-1]
                for result, a, b in zip(results, lesser, greater, strict=True):
                    self._orders[result] = literal(a), literal(b)
            return results
        if name in _OPERATORS:
            return self._arithmetic(name, kind, *operands)
        formula, binding = _FORMULAS[name]
        texts = [f"({x})" if name == "neg" and x[0] == "-" else x for x in texts]
        return self.let(formula.format(*texts, all=", ".join(texts)), kind, width, binding)

    def _arithmetic(self, name: str, kind: str, left: list[Item], right: list[Item]) -> list[Item]:
        symbol, binding = _OPERATORS[name]
        a, b, pairs = _compact(left, kind), _compact(right, kind), [*zip(left, right, strict=True)]
        if b in (("0.0", "0", "0u") if binding == SUM else ("1.0", "1", "1u")):
            return left
        if name == "add" and all(self._are_terms(*pair) for pair in pairs):
            return [self._dot(*pair) for pair in pairs]
        results = self.let(f"{a} {symbol} {b}", kind, len(left), binding)
        if name == "mul" and left[1:]:
            for result, pair in zip(results, pairs, strict=True):
                self._factors[result] = results[0], [pair]
        return results

    def _are_terms(self, a: Item, b: Item) -> bool:
        """Whether both come from one product of vectors, so that their sum is a `dot`."""
        first, second = self._factors.get(a), self._factors.get(b)
        if not (first and second):
            return False
        return first[0] == second[0] and len(first[1] + second[1]) <= len(AXES)

    def _dot(self, a: str, b: str) -> Item:
        product, pairs = self._factors[a][0], self._factors[a][1] + self._factors[b][1]
        sides = (vector(side, "f") for side in zip(*pairs, strict=True))
        (result,) = self.let(f"dot({', '.join(sides)})", "f")
        self._factors[result] = product, pairs
        return result

    def _select(self, kind: str, which: list[Item], no: list[Item], yes: list[Item]) -> list[Item]:
        if not any(isinstance(x, str) for x in which):
            return [b if x else a for x, a, b in zip(which, no, yes, strict=True)]
        orders = [self._orders.get(x) for x in which]
        for name, pair in {"min": (yes, no), "max": (no, yes)}.items():
            if orders == [(literal(a), literal(b)) for a, b in zip(*pair, strict=True)]:
                return self._row(name, kind, no, yes)
        a, b = vector(no, kind), vector(yes, kind)
        if a == b:
            return no
        # Only floats have `mix`. Many nested `?:` become branches that take minutes to compile.
        if kind != "f":
            return self.let(f"{which[0]} ? {b} : {a}", kind, len(no), LOOSE)
        return self.let(f"mix({a}, {b}, {vector(which, 'b')})", kind, len(no))

    def applied(self, function: str, array: np.ndarray, kind: str) -> np.ndarray:
        """Applies a GLSL `function` that returns `kind`, such as a conversion, to each element."""
        items = [self.let(f"{function}({literal(x)})", kind)[0] for x in array.flat]
        return of_items(items, array.shape)

    def power(self, array: np.ndarray, kind: str, exponent: int) -> np.ndarray:
        one = np.ones(array.shape, f"{kind}4")
        if exponent < 0:
            return self.each("div", kind, one, self.power(array, kind, -exponent))
        if exponent < 2:
            return array if exponent else one
        root = self.power(array, kind, exponent // 2)
        square = self.each("mul", kind, root, root)
        return self.each("mul", kind, square, array) if exponent % 2 else square

    def reduced(self, name: str, kind: str, array: np.ndarray, axes: Sequence[int]) -> np.ndarray:
        array = np.moveaxis(array, axes, range(len(axes)))
        array = array.reshape(-1, *array.shape[len(axes) :])
        terms = (array[i, ...] for i in range(len(array)))
        return functools.reduce(functools.partial(self.each, name, kind), terms)

    def product(self, kind: str, a: np.ndarray, b: np.ndarray, dimensions: Any) -> np.ndarray:
        """A `dot_general`, flattened. Floats use GLSL's `dot`, up to four terms at a time."""

        def arranged(x: np.ndarray, summed: Sequence[int], batch: Sequence[int]) -> np.ndarray:
            free = [i for i in range(x.ndim) if i not in (*summed, *batch)]
            sizes = (int(np.prod([x.shape[i] for i in axes])) for axes in (batch, free, summed))
            return x.transpose(*batch, *free, *summed).reshape(*sizes)

        def dot(u: np.ndarray, v: np.ndarray) -> Item:
            if kind != "f":
                return self.reduced("add", kind, self.each("mul", kind, u, v), [0])[()]
            pieces = (slice(i, i + len(AXES)) for i in range(0, len(u), len(AXES)))
            texts = (f"dot({vector([*u[s]], 'f')}, {vector([*v[s]], 'f')})" for s in pieces)
            return self.let(" + ".join(texts) or "0.0", "f", binding=LOOSE)[0]

        pairs = zip(*map(arranged, (a, b), *dimensions), strict=True)
        return of_items([dot(u, v) for us, vs in pairs for u in us for v in vs], [-1])


def _compact(row: list[Item], kind: str) -> str:
    """An operator takes a scalar in place of a vector of equal items."""
    return vector(row[:1] if len(set(map(literal, row))) == 1 else row, kind)
