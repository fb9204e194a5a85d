"""Jaxprs as GLSL functions. What is known is worked out here, and each named `jit` is a function."""

import re
import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.extend.core import JaxprEqn, Literal

import arraygfx
from arraygfx.sdf._glsl_arrays import Body, is_elementwise, is_known, of_items, rows, width_of
from arraygfx.sdf._glsl_text import (
    AXES,
    SPECIAL,
    Item,
    Statement,
    components,
    identifier,
    literal,
    type_of,
    unused,
    vector,
    written,
)
from arraygfx.sdf._unroll import bind

Arrays = list[np.ndarray]

# Drivers take minutes over a longer table of constants, or fail.
_MOST_STORED = 1 << 14
# Each element of an array that is not known becomes code.
_MOST_COMPUTED = 1 << 12
# A call that needs more arguments is written in place. WebGL allows 255.
_MOST_ARGUMENTS = 64

_UNCHANGED = {"arraygfx_settle", "copy", "copy_p", "optimization_barrier", "stop_gradient"}
# These only move elements. The positions of any operands that say where.
_MOVES = dict.fromkeys(
    "broadcast_in_dim concatenate pad reshape rev slice split squeeze stack tile transpose "
    "unstack".split(),
    slice(0),
) | {
    "dynamic_slice": slice(1, None),
    "dynamic_update_slice": slice(2, None),
    "gather": slice(1, 2),
    "scatter": slice(1, 2),
}
_CALLS = {"checkpoint", "closed_call", "custom_jvp_call", "custom_vjp_call", "jit", "remat2"}
_REDUCTIONS = {f"reduce_{x}": x for x in ("max", "min", "and", "or")}
_REDUCTIONS |= {"reduce_sum": "add", "reduce_prod": "mul"}
_CASTS = {"fi": "floatBitsToInt", "fu": "floatBitsToUint", "if": "intBitsToFloat"}
_CASTS |= {"uf": "uintBitsToFloat"}
# Names of this package's own parameters that GLSL has taken.
_RESERVED = {"half", "length", "smooth"}
_OUR_FOLDERS = {Path(file).resolve().parent for file in (__file__, arraygfx.__file__)}


class Untranslatable(ValueError):
    """A function does something that GLSL cannot."""


def _kind(atom: Any) -> str:
    dtype = atom.aval.dtype
    if getattr(dtype, "kind", "?") not in "fiub" or (dtype.kind in "iu" and dtype.itemsize < 4):
        raise Untranslatable(f"cannot translate values of type {dtype} to GLSL")
    return dtype.kind


def _source(jaxpr: Any) -> Path:
    return Path(jaxpr.jaxpr.debug_info.func_filename or jax.__file__).resolve()


class Shader:
    """Uniforms, tables and functions, in the order that GLSL needs them."""

    def __init__(self) -> None:
        self._uniforms: dict[str, np.ndarray] = {}
        self._tables: dict[str, str] = {}  # names, by their values
        self._functions: dict[str, str] = {}
        self._by_text: dict[tuple[str, str], str] = {}
        self._by_call: dict[Any, tuple[Any, str, list[bool]]] = {}

    def uniform(self, name: str, value: Any) -> str:
        """Declare a float or a vector, and give the name that it got."""
        name = unused(f"u_{identifier(name)}", self._uniforms)
        self._uniforms[name] = np.asarray(value, np.float32)
        return name

    def define(
        self, name: str, function: Callable[..., Any], uniforms: Sequence[str], **like: Any
    ) -> None:
        """Translate `function(values of uniforms, *like)`. Later results are `out` parameters."""
        values = [self._uniforms[x] for x in uniforms]
        traced = jax.make_jaxpr(function)(values, *like.values())
        fixed = [
            of_items(components(x, v.size), v.shape) for x, v in zip(uniforms, values, strict=True)
        ]
        returns, text, _ = self._function(traced, [*fixed, *like], is_entry=True)
        self._functions[name] = f"{returns} {name}{text}"

    @property
    def uniforms(self) -> dict[str, np.ndarray]:
        """Those that some function reads."""
        words = set(re.findall(r"\w+", " ".join(self._needed())))
        return {name: value for name, value in self._uniforms.items() if name in words}

    def _needed(self) -> list[str]:
        helpers, words, texts = set(self._by_text.values()), set[str](), []
        tables = {
            name: f"const {x.partition('(')[0]} {name} = {x};" for x, name in self._tables.items()
        }
        for name, text in reversed((tables | self._functions).items()):
            if name in words or not (name in helpers or name in tables):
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

    def _function(
        self, jaxpr: Any, given: Sequence[np.ndarray | str], is_entry: bool = False
    ) -> tuple[str, str, list[bool]]:
        """Its type; all after its name; and which of the variables named in `given` it takes."""
        body, operands, declared = Body(), [], dict[str, str]()
        body.widths.update((name, x.size) for name, x in self._uniforms.items())
        for x, variable in zip(given, jaxpr.jaxpr.invars, strict=True):
            if isinstance(x, str):
                shape, kind, items = variable.aval.shape, _kind(variable), []
                width = width_of(shape, kind)
                for _ in range(variable.aval.size // width):
                    name = unused(x, declared)
                    declared[name], body.widths[name] = type_of(kind, width), width
                    items += components(name, width)
                x = of_items(items, shape)
            operands.append(x)
        first, *rest = _packed(self._run(body, jaxpr, operands), jaxpr.jaxpr.outvars)
        outs = {f"result{i}": x for i, x in enumerate(rest, 2)}
        body.block += [Statement(f"{name} = {text};") for name, (text, _, _) in outs.items()]
        body.block.append(Statement(f"return {first[0]};"))
        code = written(body.block, body.widths)
        words = set(re.findall(r"\w+", code))
        taken = [is_entry or name in words for name in declared]
        heads = [
            f"{type} {name}" for (name, type), x in zip(declared.items(), taken, strict=True) if x
        ]
        heads += [f"out {type_of(*type)} {name}" for name, (_, *type) in outs.items()]
        return type_of(*first[1:]), f"({', '.join(heads)}) {{\n{code}\n}}", taken

    def _run(self, body: Body, closed: Any, operands: Arrays) -> Arrays:
        jaxpr = getattr(closed, "jaxpr", closed)
        constants = map(np.asarray, getattr(closed, "consts", ()))
        values = dict(zip(jaxpr.constvars, constants, strict=True))
        values.update(zip(jaxpr.invars, operands, strict=True))

        def read(atom: Any) -> np.ndarray:
            is_literal = isinstance(atom, Literal)
            return np.asarray(atom.val, atom.aval.dtype) if is_literal else values[atom]

        # What no result needs may do anything.
        needed, eqns = {x for x in jaxpr.outvars if not isinstance(x, Literal)}, []
        for eqn in reversed(jaxpr.eqns):
            if needed.intersection(eqn.outvars):
                needed.update(x for x in eqn.invars if not isinstance(x, Literal))
                eqns.append(eqn)
        for eqn in reversed(eqns):
            for atom in (*eqn.invars, *eqn.outvars):
                if not isinstance(atom.aval.dtype, np.dtype):
                    raise Untranslatable(f"cannot translate `{eqn.primitive.name}` to GLSL")
            results = self._equation(body, eqn, [read(atom) for atom in eqn.invars])
            for atom, x in zip(eqn.outvars, results, strict=True):
                x = x.reshape(atom.aval.shape)
                values[atom] = x.astype(atom.aval.dtype, copy=False) if is_known(x) else x
        return [read(atom) for atom in jaxpr.outvars]

    def _equation(self, body: Body, eqn: JaxprEqn, operands: Arrays) -> Arrays:
        name, params = eqn.primitive.name, eqn.params
        if name in _UNCHANGED:
            return operands
        if all(map(is_known, operands)):
            return _evaluated(eqn, operands)
        if name in _CALLS:
            jaxpr = params["jaxpr"] if "jaxpr" in params else params["call_jaxpr"]
            called = self._call(body, params["name"], jaxpr, operands) if name == "jit" else None
            return called or self._run(body, jaxpr, operands)
        if name in ("scan", "while", "cond"):
            return getattr(self, f"_{name}")(body, eqn, operands)
        if name in _MOVES and all(map(is_known, operands[_MOVES[name]])):
            return _moved(eqn, operands)
        if (size := eqn.outvars[0].aval.size) > _MOST_COMPUTED:
            raise Untranslatable(
                f"cannot translate `{name}` to GLSL: it gives {size} numbers for a point, "
                f"and the limit is {_MOST_COMPUTED}"
            )
        if name in ("dynamic_slice", "gather"):
            return [self._looked_up(body, eqn, *operands)]
        return [_computed(body, eqn, operands)]

    def _call(self, body: Body, name: str, jaxpr: Any, operands: Arrays) -> Arrays | None:
        """Call a `jit` as a function, unless it is better written in place."""
        source, outvars = _source(jaxpr), jaxpr.jaxpr.outvars
        if name.startswith("_") or source.is_relative_to(Path(jax.__file__).resolve().parent):
            return None
        is_ours = source.parent in _OUR_FOLDERS
        paths = jaxpr.jaxpr.debug_info.arg_names if is_ours else None
        given: list[np.ndarray | str] = []
        for x, path in zip(operands, paths or ["x"] * len(operands), strict=True):
            word = (re.findall(r"[a-z]\w*", path) or ["x"])[-1]
            # A table is global, and so is what a shape would only hand on to its parts.
            is_fixed = (x.size > len(AXES) or ".node" in path) and self._is_global(x)
            given.append(x if is_fixed else word + "s" * (word in _RESERVED))
        passed = [i for i, x in enumerate(given) if isinstance(x, str)]
        arguments = _packed([operands[i] for i in passed], [jaxpr.jaxpr.invars[i] for i in passed])
        sizes = [x.aval.size for x in outvars]
        if len(arguments) + sum(sizes) > _MOST_ARGUMENTS or not all(sizes):
            return None
        key = id(jaxpr), *(x if isinstance(x, str) else (*map(literal, x.flat),) for x in given)
        if key not in self._by_call:
            returns, text, taken = self._function(jaxpr, given)
            stem = identifier(name) if is_ours else f"fn_{identifier(name)}"
            if (stem, text) not in self._by_text:
                self._by_text[stem, text] = own = unused(stem, self._functions)
                self._functions[own] = f"{returns} {own}{text}"
            self._by_call[key] = jaxpr, self._by_text[stem, text], taken  # which keeps its id
        _, function, taken = self._by_call[key]
        texts = [text for (text, _, _), wanted in zip(arguments, taken, strict=True) if wanted]
        first, *rest = _types(outvars)
        if not rest:
            return _unpacked(body.let(f"{function}({', '.join(texts)})", *first), outvars)
        names = [body.variable("", *type) for type in (first, *rest)]
        text = f"{names[0]} = {function}({', '.join(texts + names[1:])});"
        body.block.append(Statement(text, sets=tuple(names)))
        return _unpacked([x for n in names for x in components(n, body.widths[n])], outvars)

    def _is_global(self, array: np.ndarray) -> bool:
        texts = () if is_known(array) else (x for x in array.flat if isinstance(x, str))
        return all(x.partition(".")[0] in self._uniforms for x in texts)

    def _table(self, body: Body, array: np.ndarray, kind: str) -> str:
        if array.size > _MOST_STORED:
            raise Untranslatable(
                f"cannot translate a look-up in an array of shape {array.shape} to GLSL: "
                f"the limit is {_MOST_STORED} numbers"
            )
        if not is_known(array):
            return body.local_table(array, kind)
        values = textwrap.indent(textwrap.fill(", ".join(map(literal, array.flat)), 96), "    ")
        text = f"{type_of(kind)}[{array.size}](\n{values}\n)"
        return self._tables.setdefault(text, f"table{len(self._tables) + 1}")

    def _looked_up(
        self, body: Body, eqn: JaxprEqn, array: np.ndarray, *where: np.ndarray
    ) -> np.ndarray:
        """A slice or gather at indices that are not known. They are clipped to the array."""
        sizes, places = eqn.params["slice_sizes"], np.arange(array.size).reshape(array.shape)
        if eqn.primitive.name == "gather":
            numbers = eqn.params["dimension_numbers"]
            starts = {axis: where[0][..., i] for i, axis in enumerate(numbers.start_index_map)}
            spread = numbers.offset_dims
        else:
            starts, spread = dict(enumerate(where)), tuple(range(array.ndim))
        zeros = [np.zeros(x.aval.shape, x.aval.dtype) for x in eqn.invars[1:]]
        (offsets,) = _moved(eqn, [places, *zeros])
        base = np.zeros((), np.int32)
        for axis, start in starts.items():
            if last := array.shape[axis] - sizes[axis]:
                start = start if _kind(eqn.invars[1]) == "i" else body.applied("int", start, "i")
                start = body.each("clamp", "i", 0, start, last)
                stride = places.strides[axis] // places.itemsize
                base = body.each("add", "i", body.each("mul", "i", start, stride), base)
        base = np.expand_dims(base, spread) if base.ndim else base
        kind, indices = _kind(eqn.invars[0]), body.each("add", "i", base, offsets)
        return _read(body, self._table(body, array, kind), indices, kind)

    def _scan(self, body: Body, eqn: JaxprEqn, operands: Arrays) -> Arrays:
        jaxpr, length = eqn.params["jaxpr"], eqn.params["length"]
        inner, outvars = jaxpr.jaxpr.invars, jaxpr.jaxpr.outvars
        if any(a.aval.ndim != b.aval.ndim for a, b in zip(outvars, eqn.outvars, strict=True)):
            raise Untranslatable("cannot translate a `scan` that stacks its results to GLSL")
        end = sum(x.ndim == variable.aval.ndim for x, variable in zip(operands, inner, strict=True))
        start = end - len(outvars)
        if not length:
            return operands[start:end]
        scanned = zip(operands[end:], inner[end:], strict=True)
        tables = [(self._table(body, x, _kind(row)), row) for x, row in scanned]
        names, state = _state(body, operands[start:end], outvars)
        i = body.name()
        up, down = f"0; {i} < {length}; {i}++", f"{length - 1}; {i} >= 0; {i}--"
        with body.within(f"for (int {i} = {down if eqn.params['reverse'] else up})", names):
            current = []
            for table, row in tables:
                first = body.each("mul", "i", of_items([i], ()), row.aval.size)
                offsets = np.arange(row.aval.size).reshape(row.aval.shape)
                current.append(
                    _read(body, table, body.each("add", "i", first, offsets), _kind(row))
                )
            results = self._run(body, jaxpr, [*operands[:start], *state, *current])
            _assign(body, names, results, outvars)
        return state

    def _while(self, body: Body, eqn: JaxprEqn, operands: Arrays) -> Arrays:
        middle = eqn.params["cond_nconsts"]
        end = middle + eqn.params["body_nconsts"]
        names, state = _state(body, operands[end:], eqn.outvars)
        with body.within("while (true)", names):
            (goes_on,) = self._run(body, eqn.params["cond_jaxpr"], operands[:middle] + state)
            if goes_on.ndim:
                raise Untranslatable("cannot translate a `while` under `vmap` to GLSL")
            body.block.append(Statement(f"if (!{literal(goes_on[()])}) break;"))
            results = self._run(body, eqn.params["body_jaxpr"], operands[middle:end] + state)
            _assign(body, names, results, eqn.outvars)
        return state

    def _cond(self, body: Body, eqn: JaxprEqn, operands: Arrays) -> Arrays:
        names, state = _state(body, None, eqn.outvars)
        for i, branch in enumerate(eqn.params["branches"]):
            with body.within(f"if ({literal(operands[0][()])} == {i})", names):
                _assign(body, names, self._run(body, branch, operands[1:]), eqn.outvars)
        return state


def _evaluated(eqn: JaxprEqn, operands: Arrays) -> Arrays:
    results = bind(eqn, *operands)
    return [np.asarray(x) for x in (results if eqn.primitive.multiple_results else [results])]


def _moved(eqn: JaxprEqn, operands: Arrays) -> Arrays:
    """JAX moves each item's number, which says where the item goes."""
    items: list[Item] = []
    numbered, where = list(operands), range(len(operands))[_MOVES[eqn.primitive.name]]
    if eqn.primitive.name == "gather":
        eqn = eqn.replace(params=eqn.params | {"mode": jax.lax.GatherScatterMode.CLIP})
    for i, x in enumerate(operands):
        if i not in where:
            numbered[i] = (len(items) + np.arange(x.size, dtype=np.int32)).reshape(x.shape)
            items += list(x.flat)
    return [of_items([items[i] for i in x.flat], x.shape) for x in _evaluated(eqn, numbered)]


def _computed(body: Body, eqn: JaxprEqn, operands: Arrays) -> np.ndarray:
    name, params, x = eqn.primitive.name, eqn.params, operands[0]
    kind, result = _kind(eqn.invars[0]), _kind(eqn.outvars[0])
    match name:
        case "convert_element_type" | "bitcast_convert_type":
            cast = _CASTS.get(kind + result) if name.startswith("bitcast") else None
            return x if kind == result else body.applied(cast or type_of(result), x, result)
        case "select_n":
            chosen = operands[1]
            for i, case in enumerate(operands[2:], 1):
                which = x if kind == "b" else body.each("eq", kind, x, np.array(i, f"{kind}4"))
                chosen = body.each("select", result, which, chosen, case)
            return chosen
        case "integer_pow" | "square":
            return body.power(x, kind, params.get("y", 2))
        case "pow" if _kind(eqn.invars[1]) != "f":
            operands = [x, body.applied("float", operands[1], "f")]
        case "dot_general" if result == "f":
            return body.product(x, operands[1], params["dimension_numbers"])
        case "round":
            is_even = params["rounding_method"] == jax.lax.RoundingMethod.TO_NEAREST_EVEN
            name = "round_even" if is_even else "round_away"
        case "add_any":
            name = "add"
    if name in _REDUCTIONS:
        return body.reduced(_REDUCTIONS[name], kind, x, params["axes"])
    if not is_elementwise(name, kind):
        raise Untranslatable(f"cannot translate `{name}` to GLSL")
    return body.each(name, kind, *operands)


def _read(body: Body, table: str, indices: np.ndarray, kind: str) -> np.ndarray:
    items = [body.let(f"{table}[{literal(i)}]", kind)[0] for i in indices.flat]
    return of_items(items, indices.shape)


def _types(atoms: Sequence[Any]) -> list[tuple[str, int]]:
    """The kind and width of each variable that it takes to hold these arrays."""
    widths = [width_of(x.aval.shape, _kind(x)) for x in atoms]
    return [
        (_kind(x), n) for x, n in zip(atoms, widths, strict=True) for _ in range(x.aval.size // n)
    ]


def _packed(arrays: Arrays, atoms: Sequence[Any]) -> list[tuple[str, str, int]]:
    """The value, kind and width of each of those variables."""
    return [
        (vector(row, kind), kind, len(row))
        for x, kind in zip(arrays, map(_kind, atoms), strict=True)
        for row in rows(x, width_of(x.shape, kind))
    ]


def _unpacked(items: list[Item], atoms: Sequence[Any]) -> Arrays:
    rest = iter(items)
    return [of_items([next(rest) for _ in range(x.aval.size)], x.aval.shape) for x in atoms]


def _state(body: Body, start: Arrays | None, atoms: Sequence[Any]) -> tuple[list[str], Arrays]:
    """Variables that a loop or a branch sets: their names, and the arrays that they hold."""
    values = [("", *type) for type in _types(atoms)] if start is None else _packed(start, atoms)
    names = [body.variable(*value) for value in values]
    return names, _unpacked([x for n in names for x in components(n, body.widths[n])], atoms)


def _assign(body: Body, names: list[str], arrays: Arrays, atoms: Sequence[Any]) -> None:
    values = _packed(arrays, atoms)
    # Each new value may read any old one, so all are worked out before any is set.
    texts = [body.variable(*value) for value in values] if values[1:] else [values[0][0]]
    body.block += [Statement(f"{name} = {x};") for name, x in zip(names, texts, strict=True)]
