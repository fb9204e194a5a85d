"""Jaxprs as GLSL functions. What is known is worked out here, and a named `jit` is a function."""

import functools
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Literal, Primitive
from jax.interpreters import batching

from arraygfx._core import vectors
from arraygfx._core.vectors import Vector
from arraygfx._jax.jaxprs import interpret
from arraygfx._jax.staging import array_spec
from arraygfx.sdf._glsl.arrays import Arrays, Body, is_known, of_items, rows, width_of
from arraygfx.sdf._glsl.rules import (
    check_size,
    evaluated,
    kind_of,
    read,
    table_of,
    translated,
    with_row,
)
from arraygfx.sdf._glsl.shader import Shader, Untranslatable
from arraygfx.sdf._glsl.text import (
    AXES,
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

# A variable's kind and width.
Type = tuple[str, int]

# A call that needs more arguments is written in place. WebGL allows 255.
_MOST_ARGUMENTS = 64

_UNCHANGED = {"arraygfx_fusion_barrier", "copy", "copy_p", "optimization_barrier", "stop_gradient"}
_CALLS = {"checkpoint", "closed_call", "custom_jvp_call", "custom_vjp_call", "jit", "remat2"}
# Names of this package's own parameters that GLSL has taken.
_RESERVED = {"half": "half_size", "length": "extent", "smooth": "smoothing"}
_OUR_FOLDERS = [Path(file).resolve().parents[1] for file in (__file__, vectors.__file__)]

# A call to a function of a point that the shader already has. It can be translated, but not run.
_link = Primitive("arraygfx_glsl_link")
_link.def_abstract_eval(lambda points, name, size: points.update(shape=(*points.shape[:-1], size)))
batching.primitive_batchers[_link] = lambda operands, axes, **params: (
    _link.bind(jnp.moveaxis(operands[0], axes[0], 0), **params),
    0,
)


class Translator:
    def __init__(self, shader: Shader) -> None:
        self.shader = shader
        self._by_call: dict[Any, tuple[Any, str, list[bool]]] = {}

    def define(
        self, name: str, function: Callable[..., Any], uniforms: Sequence[str], **like: Any
    ) -> None:
        """Translate `function(values of uniforms, *like)`. Later results are `out` parameters."""
        values = [self.shader.declared[x] for x in uniforms]
        traced = jax.make_jaxpr(function)(values, *like.values())
        fixed = [
            of_items(components(x, v.size), v.shape) for x, v in zip(uniforms, values, strict=True)
        ]
        self.shader.entry(name, *self._function(traced, [*fixed, *like], is_entry=True)[:2])

    def linked(
        self, name: str, function: Callable[..., Any], uniforms: Sequence[str], size: int
    ) -> Callable[[Vector], Any]:
        """`define` a function from a point to `size` floats, and give a call to it for others."""
        self.define(name, function, uniforms, p=array_spec(3))
        return functools.partial(_link.bind, name=name, size=size)

    def _function(
        self, jaxpr: Any, given: Sequence[np.ndarray | str], is_entry: bool = False
    ) -> tuple[str, str, list[bool]]:
        """Its type; all after its name; and which of the variables named in `given` it takes."""
        body, operands, declared = Body(), [], dict[str, str]()
        body.widths.update((name, x.size) for name, x in self.shader.declared.items())
        for x, variable in zip(given, jaxpr.jaxpr.invars, strict=True):
            if isinstance(x, str):
                items = []
                for kind, width in _types([variable]):
                    name = unused(x, declared)
                    declared[name], body.widths[name] = type_of(kind, width), width
                    items += components(name, width)
                x = of_items(items, variable.aval.shape)
            operands.append(x)
        first, *rest = _packed(self._run(body, jaxpr, operands), jaxpr.jaxpr.outvars)
        outs = {f"result{i}": x for i, x in enumerate(rest, 2)}
        body.block += [Statement(f"{name} = {text};") for name, (text, _, _) in outs.items()]
        body.block.append(Statement(f"return {first[0]};"))
        code = written(body.block, body.widths)
        words = set(re.findall(r"\w+", code))
        taken = {name: is_entry or name in words for name in declared}
        heads = [f"{type} {name}" for name, type in declared.items() if taken[name]]
        heads += [f"out {type_of(*x[1:])} {name}" for name, x in outs.items()]
        return type_of(*first[1:]), f"({', '.join(heads)}) {{\n{code}\n}}", [*taken.values()]

    def _run(self, body: Body, closed: Any, operands: Arrays) -> Arrays:
        jaxpr = getattr(closed, "jaxpr", closed)
        constants = list(map(np.asarray, getattr(closed, "consts", ())))

        def apply(eqn: Any, *given: np.ndarray) -> Arrays:
            if not all(isinstance(x.aval.dtype, np.dtype) for x in (*eqn.invars, *eqn.outvars)):
                raise Untranslatable(f"cannot translate `{eqn.primitive.name}` to GLSL")
            return list(map(_typed, self._equation(body, eqn, list(given)), eqn.outvars))

        needed = SimpleNamespace(jaxpr=jaxpr.replace(eqns=_needed(jaxpr)), consts=constants)
        return interpret(needed, operands, apply, lambda x: np.asarray(x.val, x.aval.dtype))

    def _equation(self, body: Body, eqn: Any, operands: Arrays) -> Arrays:
        name, params = eqn.primitive.name, eqn.params
        if name in _UNCHANGED:
            return operands
        if eqn.primitive is _link:
            types = _types(eqn.outvars)[: len(_types(eqn.outvars)) * 3 // operands[0].size]
            calls = ((params["name"], [vector(x, "f")], types) for x in rows(operands[0], 3))
            return _unpacked([x for call in calls for x in _called(body, *call)], eqn.outvars)
        if all(map(is_known, operands)):
            return evaluated(eqn, operands)
        if name in _CALLS:
            jaxpr = params["jaxpr"] if "jaxpr" in params else params["call_jaxpr"]
            called = self._call(body, params["name"], jaxpr, operands) if name == "jit" else None
            return called or self._run(body, jaxpr, operands)
        if name == "call_hi_primitive":  # newer JAX keeps some functions whole until it compiles
            expanded = jax.make_jaxpr(functools.partial(eqn.primitive.to_lojax, **params))
            return self._run(body, expanded(*(x.aval for x in eqn.invars)), operands)
        if name in ("scan", "while", "cond"):
            return getattr(self, f"_{name}")(body, eqn, operands)
        return translated(self.shader, body, eqn, operands)

    def _call(self, body: Body, name: str, jaxpr: Any, operands: Arrays) -> Arrays | None:
        """Call a `jit` as a function, unless it is better written in place."""
        inner = jaxpr.jaxpr
        source = Path(inner.debug_info.func_filename or jax.__file__).resolve()
        if not name[:1].isalpha() or source.is_relative_to(Path(jax.__file__).resolve().parent):
            return None
        is_ours = any(map(source.is_relative_to, _OUR_FOLDERS))
        paths = inner.debug_info.arg_names if is_ours else None
        given: list[np.ndarray | str] = []
        for x, path in zip(operands, paths or ["x"] * len(operands), strict=True):
            word = (re.findall(r"[a-z]\w*", path) or ["x"])[-1]
            # A table is global, and so is what a shape would only hand on to its parts.
            is_fixed = (x.size > len(AXES) or ".node" in path) and self._is_global(x)
            is_fixed |= x.dtype.kind in "ib"  # known indices and masks, which must stay so
            given.append(x if is_fixed else _RESERVED.get(word, word))
        passed = [i for i, x in enumerate(given) if isinstance(x, str)]
        arguments = _packed([operands[i] for i in passed], [inner.invars[i] for i in passed])
        types = _types(inner.outvars)
        if not types or len(arguments) + len(types) > _MOST_ARGUMENTS:
            return None
        key = id(jaxpr), *map(_identity, given)
        if key not in self._by_call:
            returns, text, taken = self._function(jaxpr, given)
            stem = identifier(name) if is_ours else f"fn_{identifier(name)}"
            # Holding the jaxpr keeps its id its own.
            self._by_call[key] = jaxpr, self.shader.helper(stem, returns, text), taken
        _, function, taken = self._by_call[key]
        texts = [text for (text, _, _), wanted in zip(arguments, taken, strict=True) if wanted]
        return _unpacked(_called(body, function, texts, types), inner.outvars)

    def _is_global(self, array: np.ndarray) -> bool:
        texts = () if is_known(array) else (x for x in array.flat if isinstance(x, str))
        return all(x.partition(".")[0] in self.shader.declared for x in texts)

    def _scan(self, body: Body, eqn: Any, operands: Arrays) -> Arrays:
        jaxpr, length = eqn.params["jaxpr"], eqn.params["length"]
        inner, outvars = jaxpr.jaxpr.invars, jaxpr.jaxpr.outvars
        carried = sum(a.aval.ndim == b.aval.ndim for a, b in zip(outvars, eqn.outvars, strict=True))
        end = sum(x.ndim == variable.aval.ndim for x, variable in zip(operands, inner, strict=True))
        start = end - carried
        check_size("scan", sum(x.aval.size for x in eqn.outvars))
        groups = [np.zeros(x.aval.shape, x.aval.dtype) for x in eqn.outvars[carried:]]
        if not length:
            return operands[start:end] + groups
        scanned = zip(operands[end:], inner[end:], strict=True)
        tables = [(table_of(self.shader, body, x, kind_of(row)), row) for x, row in scanned]
        names, state = _state(body, operands[start:end] + groups, eqn.outvars)
        i = body.name()
        up, down = f"0; {i} < {length}; {i}++", f"{length - 1}; {i} >= 0; {i}--"
        with body.within(f"for (int {i} = {down if eqn.params['reverse'] else up})", names):
            index, current = of_items([i], ()), []
            for table, row in tables:
                offsets = np.arange(row.aval.size).reshape(row.aval.shape)
                places = body.each("add", "i", body.each("mul", "i", index, row.aval.size), offsets)
                current.append(read(body, table, places, kind_of(row)))
            results = self._run(body, jaxpr, [*operands[:start], *state[:carried], *current])
            for k in range(carried, len(results)):
                results[k] = with_row(body, eqn.outvars[k], state[k], index, results[k])
            _assign(body, names, results, eqn.outvars)
        return state

    def _while(self, body: Body, eqn: Any, operands: Arrays) -> Arrays:
        middle = eqn.params["cond_nconsts"]
        end = middle + eqn.params["body_nconsts"]
        test = eqn.params["cond_jaxpr"]
        if test.out_avals[0].size != 1:
            raise Untranslatable("cannot translate a `while` under `vmap` to GLSL")

        def tested(state: Arrays) -> Arrays:
            return state + self._run(body, test, operands[:middle] + state)

        # The test may take several statements, so its result is carried too.
        atoms = [*eqn.outvars, *test.jaxpr.outvars]
        names, (*state, _) = _state(body, tested(operands[end:]), atoms)
        with body.within(f"while ({names[-1]})", names):
            results = self._run(body, eqn.params["body_jaxpr"], operands[middle:end] + state)
            _assign(body, names, tested(results), atoms)
        return state

    def _cond(self, body: Body, eqn: Any, operands: Arrays) -> Arrays:
        names, state = _state(body, None, eqn.outvars)
        for i, branch in enumerate(eqn.params["branches"]):
            with body.within(f"if ({literal(operands[0][()])} == {i})", names):
                _assign(body, names, self._run(body, branch, operands[1:]), eqn.outvars)
        return state


def _typed(array: np.ndarray, atom: Any) -> np.ndarray:
    array = array.reshape(atom.aval.shape)
    return array.astype(atom.aval.dtype, copy=False) if is_known(array) else array


def _needed(jaxpr: Any) -> list[Any]:
    """The equations that its results need. The others may do anything."""
    needed, eqns = {x for x in jaxpr.outvars if not isinstance(x, Literal)}, []
    for eqn in reversed(jaxpr.eqns):
        if needed.intersection(eqn.outvars):
            needed.update(x for x in eqn.invars if not isinstance(x, Literal))
            eqns.append(eqn)
    return eqns[::-1]


def _identity(x: np.ndarray | str) -> Any:
    if isinstance(x, str):
        return x
    return x.tobytes() if is_known(x) else tuple(map(literal, x.flat))


def _called(body: Body, function: str, arguments: list[str], types: list[Type]) -> list[Item]:
    if len(types) == 1:
        return body.let(f"{function}({', '.join(arguments)})", *types[0])
    names = [body.variable("", *type) for type in types]
    text = f"{names[0]} = {function}({', '.join(arguments + names[1:])});"
    body.block.append(Statement(text, sets=tuple(names)))
    return [x for name in names for x in components(name, body.widths[name])]


def _types(atoms: Sequence[Any]) -> list[Type]:
    """The kind and width of each variable that it takes to hold these arrays."""
    widths = [width_of(x.aval.shape, kind_of(x)) for x in atoms]
    return [
        (kind_of(x), n) for x, n in zip(atoms, widths, strict=True) for _ in range(x.aval.size // n)
    ]


def _packed(arrays: Arrays, atoms: Sequence[Any]) -> list[tuple[str, str, int]]:
    """The value, kind and width of each of those variables."""
    return [
        (vector(row, kind), kind, len(row))
        for x, kind in zip(arrays, map(kind_of, atoms), strict=True)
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
