"""Translates JAX's primitives to GLSL, except calls and control flow."""

import functools
import itertools
from typing import Any

import jax
import numpy as np
from jax.extend.core import JaxprEqn

from arraygfx._jax.jaxprs import bind
from arraygfx.sdf._glsl.arrays import ArrayList, Body, is_elementwise, is_known, of_items
from arraygfx.sdf._glsl.shader import Shader, Untranslatable
from arraygfx.sdf._glsl.text import Item, literal, type_of

# The largest array that is computed at run time, since each of its elements becomes code.
_MOST_COMPUTED = 1 << 12

# Primitives that only rearrange elements, each with the positions of its index operands.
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
_REDUCTIONS = {f"reduce_{x}": x for x in ("max", "min", "and", "or")}
_REDUCTIONS |= {"reduce_sum": "add", "reduce_prod": "mul"}
_CASTS = {"fi": "floatBitsToInt", "fu": "floatBitsToUint", "if": "intBitsToFloat"}
_CASTS |= {"uf": "uintBitsToFloat"}


def kind_of(atom: Any) -> str:
    dtype = atom.aval.dtype
    if dtype.kind not in "fiub" or (dtype.kind != "b" and dtype.itemsize < 4):
        raise Untranslatable(f"cannot translate values of type {dtype} to GLSL")
    return dtype.kind


def evaluated(eqn: JaxprEqn, operands: ArrayList) -> ArrayList:
    return list(map(np.asarray, bind(eqn, *operands)))


def check_size(name: str, size: int) -> None:
    if size > _MOST_COMPUTED:
        raise Untranslatable(
            f"cannot translate `{name}` to GLSL: it gives {size} numbers for a point, "
            f"and the limit is {_MOST_COMPUTED}"
        )


def translated(shader: Shader, body: Body, eqn: Any, operands: ArrayList) -> ArrayList:
    name = eqn.primitive.name
    check_size(name, sum(x.aval.size for x in eqn.outvars))
    if name in _MOVES and all(map(is_known, operands[_MOVES[name]])):
        return _moved(eqn, operands)
    if name in ("dynamic_slice", "gather"):
        return [_looked_up(shader, body, eqn, *operands)]
    if name == "dynamic_update_slice":
        return [_updated(body, eqn, *operands)]
    if name == "scatter-add" and is_known(operands[1]):
        return [_added(body, eqn, *operands)]
    return [_computed(body, eqn, operands)]


def table_of(shader: Shader, body: Body, array: np.ndarray, kind: str) -> str:
    """An expression for an element of `array`, with `{}` for its flat index."""
    return shader.table(array, kind) if is_known(array) else body.local_table(array, kind) + "[{}]"


def read(body: Body, table: str, indices: np.ndarray, kind: str) -> np.ndarray:
    items = [body.let(table.format(literal(i)), kind)[0] for i in indices.flat]
    return of_items(items, indices.shape)


def _fill_of(eqn: Any) -> Any:
    """What a gather gives out of bounds; or None, if it clamps its indices."""
    fills = eqn.primitive.name == "gather" and eqn.params["mode"].name == "FILL_OR_DROP"
    return eqn.outvars[0].aval.dtype.type(eqn.params["fill_value"]) if fills else None


def _for_indices(eqn: JaxprEqn) -> JaxprEqn:
    """The same equation, for indices into a list of items. Its fill value is -1."""
    return eqn if _fill_of(eqn) is None else eqn.replace(params=eqn.params | {"fill_value": -1})


def _moved(eqn: JaxprEqn, operands: ArrayList) -> ArrayList:
    """Runs the primitive on the items' indices, which shows where each item goes."""
    items: list[Item] = []
    numbered, where = list(operands), range(len(operands))[_MOVES[eqn.primitive.name]]
    for i, x in enumerate(operands):
        if i not in where:
            numbered[i] = (len(items) + np.arange(x.size, dtype=np.int32)).reshape(x.shape)
            items += list(x.flat)
    items.append(_fill_of(eqn))
    moved = evaluated(_for_indices(eqn), numbered)
    return [of_items([items[i] for i in x.flat], x.shape) for x in moved]


def _first_index(
    body: Body, shape: tuple[int, ...], sizes: Any, starts: dict[int, np.ndarray]
) -> np.ndarray:
    """The flat index of a block's first element. The block is clipped to the array."""
    place = np.zeros((), np.int32)
    for axis, start in starts.items():
        if last := shape[axis] - sizes[axis]:
            start, stride = body.each("clamp", "i", 0, start, last), np.prod(shape[axis + 1 :])
            place = body.each("add", "i", body.each("mul", "i", start, int(stride)), place)
    return place


def _looked_up(
    shader: Shader, body: Body, eqn: Any, array: np.ndarray, *where: np.ndarray
) -> np.ndarray:
    """A slice or gather at run-time indices."""
    kind = kind_of(eqn.invars[0])
    table = table_of(shader, body, array, kind)
    if eqn.primitive.name == "gather":
        numbers = eqn.params["dimension_numbers"]
        starts = {axis: where[0][..., i] for i, axis in enumerate(numbers.start_index_map)}
        spread = numbers.offset_dims
    else:
        starts, spread = dict(enumerate(where)), tuple(range(array.ndim))
    places = np.arange(array.size, dtype=np.int32).reshape(array.shape)
    zeros = [np.zeros(x.aval.shape, x.aval.dtype) for x in eqn.invars[1:]]
    (offsets,) = evaluated(_for_indices(eqn), [places, *zeros])
    sizes, index_kind = eqn.params["slice_sizes"], kind_of(eqn.invars[1])
    starts = {axis: _converted(body, x, index_kind, "i") for axis, x in starts.items()}
    starts = {axis: np.expand_dims(x, spread) if x.ndim else x for axis, x in starts.items()}
    first = _first_index(body, array.shape, sizes, starts)
    found = read(body, table, body.each("add", "i", first, offsets), kind)
    if (fill := _fill_of(eqn)) is not None:
        for axis, start in starts.items():
            for name, end in ("lt", 0), ("gt", array.shape[axis] - sizes[axis]):
                found = body.each("select", kind, body.each(name, "i", start, end), found, fill)
    return found


def _updated(
    body: Body, eqn: Any, array: np.ndarray, block: np.ndarray, *where: np.ndarray
) -> np.ndarray:
    """An update at a run-time index, as a select for each position that it could have."""
    starts = {i: _converted(body, x, kind_of(eqn.invars[2]), "i") for i, x in enumerate(where)}
    first, items = _first_index(body, array.shape, block.shape, starts), list(array.flat)
    places = np.arange(array.size).reshape(array.shape)
    spans = np.lib.stride_tricks.sliding_window_view(places, block.shape)
    for span in spans.reshape(-1, block.size):
        old = of_items([items[i] for i in span], block.shape)
        is_here = body.each("eq", "i", first, span[0])
        new = body.each("select", kind_of(eqn.invars[0]), is_here, old, block)
        for i, item in zip(span, new.flat, strict=True):
            items[i] = item
    return of_items(items, array.shape)


def _added(
    body: Body, eqn: Any, array: np.ndarray, where: np.ndarray, terms: np.ndarray
) -> np.ndarray:
    """A scatter-add at constant indices. Scattering a one-hot array shows where each term goes."""
    dtype, items = eqn.invars[0].aval.dtype, list(array.flat)
    for term, one in zip(terms.flat, np.eye(terms.size, dtype=dtype), strict=True):
        (found,) = evaluated(eqn, [np.zeros(array.shape, dtype), where, one.reshape(terms.shape)])
        for i in np.flatnonzero(found):
            pair = (of_items([x], ()) for x in (items[i], term))
            items[i] = body.each("add", dtype.kind, *pair)[()]
    return of_items(items, array.shape)


def _converted(body: Body, array: np.ndarray, kind: str, to: str) -> np.ndarray:
    return array if kind == to else body.applied(type_of(to), array, to)


def _arg_extreme(body: Body, better: str, kind: str, array: np.ndarray) -> np.ndarray:
    """An argmin or argmax along the first axis. The first of equal elements wins."""
    best, place = array[0, ...], np.zeros(array.shape[1:], np.int32)
    for i in range(1, len(array)):
        wins = body.each(better, kind, array[i, ...], best)
        best = body.each("select", kind, wins, best, array[i, ...])
        place = body.each("select", "i", wins, place, np.int32(i))
    return place


def with_row(body: Body, atom: Any, stack: np.ndarray, index: np.ndarray, row: Any) -> np.ndarray:
    """`stack`, the value of `atom`, with `row` written at a run-time `index`."""
    is_here = body.each("eq", "i", index, np.arange(len(stack)).reshape(-1, *[1] * row.ndim))
    return body.each("select", kind_of(atom), is_here, stack, row)


def _computed(body: Body, eqn: JaxprEqn, operands: ArrayList) -> np.ndarray:
    name, params, x = eqn.primitive.name, eqn.params, operands[0]
    kind, result = kind_of(eqn.invars[0]), kind_of(eqn.outvars[0])
    match name:
        case "bitcast_convert_type" if kind + result in _CASTS:
            return body.applied(_CASTS[kind + result], x, result)
        case "convert_element_type" | "bitcast_convert_type":
            return _converted(body, x, kind, result)
        case "argmin" | "argmax":
            rows = np.moveaxis(x, params["axes"][0], 0)
            return _arg_extreme(body, "lt" if name == "argmin" else "gt", kind, rows)
        case "cumsum" | "cumprod":
            rows = np.moveaxis(x, params["axis"], 0)
            order = slice(None, None, -1 if params["reverse"] else 1)
            step = functools.partial(body.each, "add" if name == "cumsum" else "mul", kind)
            totals = [*itertools.accumulate((row[0, ...] for row in rows[order, None]), step)]
            items = [item for total in totals[order] for item in total.flat]
            return np.moveaxis(of_items(items, rows.shape), 0, params["axis"])
        case "eq_to" | "le_to" | "lt_to":  # which differ only for NaN
            name = name.removesuffix("_to")
        case "select_n":
            chosen = operands[1]
            for i, case in enumerate(operands[2:], 1):
                which = x if kind == "b" else body.each("eq", kind, x, np.array(i, f"{kind}4"))
                chosen = body.each("select", result, which, chosen, case)
            return chosen
        case "integer_pow" | "square":
            return body.power(x, kind, params.get("y", 2))
        case "pow":
            operands = [x, _converted(body, operands[1], kind_of(eqn.invars[1]), "f")]
        case "dot_general" if result != "b":
            kinds = map(kind_of, eqn.invars)
            a, b = (_converted(body, *pair, result) for pair in zip(operands, kinds, strict=True))
            return body.product(result, a, b, params["dimension_numbers"])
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
