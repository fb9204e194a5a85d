"""Translates jaxprs to GLSL functions. Constants are folded, and each named `jit` is a function."""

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
from arraygfx.sdf._glsl import rules
from arraygfx.sdf._glsl.arrays import ArrayList, Body, is_known, of_items, rows, width_of
from arraygfx.sdf._glsl.rules import kind_of
from arraygfx.sdf._glsl.shader import Shader, Untranslatable, unused
from arraygfx.sdf._glsl.statements import Statement, written
from arraygfx.sdf._glsl.text import AXES, Item, components, identifier, literal, type_of, vector

GlslType = tuple[str, int]  # a variable's kind and width

# A call that needs more arguments is inlined. WebGL allows 255.
_MOST_ARGUMENTS = 64

_UNCHANGED = {"arraygfx_fusion_barrier", "copy", "copy_p", "optimization_barrier", "stop_gradient"}
_CALLS = {"checkpoint", "closed_call", "custom_jvp_call", "custom_vjp_call", "jit", "remat2"}
# Replacements for those of this package's parameter names that GLSL reserves.
_RESERVED = {"half": "half_size", "length": "extent", "smooth": "smoothing"}
_OUR_FOLDERS = [Path(file).resolve().parents[1] for file in (__file__, vectors.__file__)]

# A call to a function of a point that is already in the shader. It can be translated, but not run.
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
        """Translates `function(uniform values, *like)`. Extra results are `out` parameters."""
        values = [self.shader.declared[x] for x in uniforms]
        traced = jax.make_jaxpr(function)(values, *like.values())
        pairs = zip(uniforms, values, strict=True)
        fixed = [of_items(components(x, v.size), v.shape) for x, v in pairs]
        self.shader.entry(name, *self._function(traced, [*fixed, *like], is_entry=True)[:2])

    def linked(
        self, name: str, function: Callable[..., Any], uniforms: Sequence[str], size: int
    ) -> Callable[[Vector], Any]:
        """Defines a function from a point to `size` floats, and gives a traceable call to it."""
        self.define(name, function, uniforms, p=array_spec(3))
        return functools.partial(_link.bind, name=name, size=size)

    def _function(
        self, jaxpr: Any, given: Sequence[np.ndarray | str], is_entry: bool = False
    ) -> tuple[str, str, list[bool]]:
        """The return type, the text after the name, and which parameters are used.

        Each of `given` is the name of a parameter, or an array to use in its place.
        """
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

    def _run(self, body: Body, closed: Any, operands: ArrayList) -> ArrayList:
        jaxpr = getattr(closed, "jaxpr", closed)
        constants = list(map(np.asarray, getattr(closed, "consts", ())))

        def apply(eqn: Any, *given: np.ndarray) -> ArrayList:
            if not all(isinstance(x.aval.dtype, np.dtype) for x in (*eqn.invars, *eqn.outvars)):
                raise Untranslatable(f"cannot translate `{eqn.primitive.name}` to GLSL")
            return list(map(_typed, self._equation(body, eqn, list(given)), eqn.outvars))

        needed = SimpleNamespace(jaxpr=jaxpr.replace(eqns=_needed(jaxpr)), consts=constants)
        return interpret(needed, operands, apply, lambda x: np.asarray(x.val, x.aval.dtype))

    def _equation(self, body: Body, eqn: Any, operands: ArrayList) -> ArrayList:
        name, params = eqn.primitive.name, eqn.params
        if name in _UNCHANGED:
            return operands
        if eqn.primitive is _link:
            types = _types(eqn.outvars)[: len(_types(eqn.outvars)) * 3 // operands[0].size]
            calls = ((params["name"], [vector(x, "f")], types) for x in rows(operands[0], 3))
            return _unpacked([x for call in calls for x in _called(body, *call)], eqn.outvars)
        if all(map(is_known, operands)):
            return rules.evaluated(eqn, operands)
        if name in _CALLS:
            jaxpr = params["jaxpr"] if "jaxpr" in params else params["call_jaxpr"]
            called = self._call(body, params["name"], jaxpr, operands) if name == "jit" else None
            return called or self._run(body, jaxpr, operands)
        if name == "call_hi_primitive":  # newer JAX keeps some functions whole until it compiles
            expanded = jax.make_jaxpr(functools.partial(eqn.primitive.to_lojax, **params))
            return self._run(body, expanded(*(x.aval for x in eqn.invars)), operands)
        if control := {"scan": self._scan, "while": self._while, "cond": self._cond}.get(name):
            return control(body, eqn, operands)
        return rules.translated(self.shader, body, eqn, operands)

    def _call(self, body: Body, name: str, jaxpr: Any, operands: ArrayList) -> ArrayList | None:
        """Emits a `jit` as a call to a function. None if it is better inlined."""
        inner = jaxpr.jaxpr
        source = Path(inner.debug_info.func_filename or jax.__file__).resolve()
        if not name[:1].isalpha() or source.is_relative_to(Path(jax.__file__).resolve().parent):
            return None
        is_ours = any(map(source.is_relative_to, _OUR_FOLDERS))
        paths = inner.debug_info.arg_names if is_ours else None
        given: list[np.ndarray | str] = []
        for x, path in zip(operands, paths or ["x"] * len(operands), strict=True):
            word = (re.findall(r"[a-z]\w*", path) or ["x"])[-1]
            # Do not pass global tables, nor globals that a shape would only forward to its parts.
            is_fixed = (x.size > len(AXES) or ".node" in path) and self._is_global(x)
            is_fixed |= x.dtype.kind in "ib"  # constant indices and masks must stay constant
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
            # Keep the jaxpr alive, so that its id is not reused.
            self._by_call[key] = jaxpr, self.shader.helper(stem, returns, text), taken
        _, function, taken = self._by_call[key]
        texts = [text for (text, _, _), wanted in zip(arguments, taken, strict=True) if wanted]
        return _unpacked(_called(body, function, texts, types), inner.outvars)

    def _is_global(self, array: np.ndarray) -> bool:
        texts = () if is_known(array) else (x for x in array.flat if isinstance(x, str))
        return all(x.partition(".")[0] in self.shader.declared for x in texts)

    def _scan(self, body: Body, eqn: Any, operands: ArrayList) -> ArrayList:
        jaxpr, length = eqn.params["jaxpr"], eqn.params["length"]
        inner, outvars = jaxpr.jaxpr.invars, jaxpr.jaxpr.outvars
        carried = sum(a.aval.ndim == b.aval.ndim for a, b in zip(outvars, eqn.outvars, strict=True))
        end = sum(x.ndim == variable.aval.ndim for x, variable in zip(operands, inner, strict=True))
        start = end - carried
        rules.check_size("scan", sum(x.aval.size for x in eqn.outvars))
        stacked = [np.zeros(x.aval.shape, x.aval.dtype) for x in eqn.outvars[carried:]]
        if not length:
            return operands[start:end] + stacked
        scanned = zip(operands[end:], inner[end:], strict=True)
        tables = [(rules.table_of(self.shader, body, x, kind_of(row)), row) for x, row in scanned]
        names, state = _state(body, operands[start:end] + stacked, eqn.outvars)
        i = body.name()
        up, down = f"0; {i} < {length}; {i}++", f"{length - 1}; {i} >= 0; {i}--"
        with body.within(f"for (int {i} = {down if eqn.params['reverse'] else up})", names):
            index, current = of_items([i], ()), []
            for table, row in tables:
                offsets = np.arange(row.aval.size).reshape(row.aval.shape)
                places = body.each("add", "i", body.each("mul", "i", index, row.aval.size), offsets)
                current.append(rules.read(body, table, places, kind_of(row)))
            results = self._run(body, jaxpr, [*operands[:start], *state[:carried], *current])
            for k in range(carried, len(results)):
                results[k] = rules.with_row(body, eqn.outvars[k], state[k], index, results[k])
            _assign(body, names, results, eqn.outvars)
        return state

    def _while(self, body: Body, eqn: Any, operands: ArrayList) -> ArrayList:
        middle = eqn.params["cond_nconsts"]
        end = middle + eqn.params["body_nconsts"]
        test = eqn.params["cond_jaxpr"]
        if test.out_avals[0].size != 1:
            raise Untranslatable("cannot translate a `while` under `vmap` to GLSL")

        def tested(state: ArrayList) -> ArrayList:
            return state + self._run(body, test, operands[:middle] + state)

        # The test may take several statements, so its result is carried too.
        atoms = [*eqn.outvars, *test.jaxpr.outvars]
        names, (*state, _) = _state(body, tested(operands[end:]), atoms)
        with body.within(f"while ({names[-1]})", names):
            results = self._run(body, eqn.params["body_jaxpr"], operands[middle:end] + state)
            _assign(body, names, tested(results), atoms)
        return state

    def _cond(self, body: Body, eqn: Any, operands: ArrayList) -> ArrayList:
        names, state = _state(body, None, eqn.outvars)
        for i, branch in enumerate(eqn.params["branches"]):
            with body.within(f"if ({literal(operands[0][()])} == {i})", names):
                _assign(body, names, self._run(body, branch, operands[1:]), eqn.outvars)
        return state


def _typed(array: np.ndarray, atom: Any) -> np.ndarray:
    array = array.reshape(atom.aval.shape)
    return array.astype(atom.aval.dtype, copy=False) if is_known(array) else array


def _needed(jaxpr: Any) -> list[Any]:
    """Dead-code elimination, so that an unused equation need not be translatable."""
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


def _called(body: Body, function: str, arguments: list[str], types: list[GlslType]) -> list[Item]:
    if len(types) == 1:
        return body.let(f"{function}({', '.join(arguments)})", *types[0])
    names = [body.variable("", *type) for type in types]
    text = f"{names[0]} = {function}({', '.join(arguments + names[1:])});"
    body.block.append(Statement(text, sets=tuple(names)))
    return [x for name in names for x in components(name, body.widths[name])]


def _types(atoms: Sequence[Any]) -> list[GlslType]:
    """The kind and width of each GLSL variable needed to hold these arrays."""
    widths = [width_of(x.aval.shape, kind_of(x)) for x in atoms]
    return [
        (kind_of(x), n) for x, n in zip(atoms, widths, strict=True) for _ in range(x.aval.size // n)
    ]


def _packed(arrays: ArrayList, atoms: Sequence[Any]) -> list[tuple[str, str, int]]:
    """The text, kind and width of each GLSL variable that holds `arrays`."""
    return [
        (vector(row, kind), kind, len(row))
        for x, kind in zip(arrays, map(kind_of, atoms), strict=True)
        for row in rows(x, width_of(x.shape, kind))
    ]


def _unpacked(items: list[Item], atoms: Sequence[Any]) -> ArrayList:
    rest = iter(items)
    return [of_items([next(rest) for _ in range(x.aval.size)], x.aval.shape) for x in atoms]


def _state(
    body: Body, start: ArrayList | None, atoms: Sequence[Any]
) -> tuple[list[str], ArrayList]:
    """Variables that a loop or a branch sets: their names, and the arrays that they hold."""
    values = [("", *type) for type in _types(atoms)] if start is None else _packed(start, atoms)
    names = [body.variable(*value) for value in values]
    return names, _unpacked([x for n in names for x in components(n, body.widths[n])], atoms)


def _assign(body: Body, names: list[str], arrays: ArrayList, atoms: Sequence[Any]) -> None:
    values = _packed(arrays, atoms)
    # Each new value may read any old one, so all are computed before any is set.
    texts = [body.variable(*value) for value in values] if values[1:] else [values[0][0]]
    body.block += [Statement(f"{name} = {x};") for name, x in zip(names, texts, strict=True)]
