"""JAX's primitives as GLSL, apart from those that hold a jaxpr."""

from typing import Any

import jax
import numpy as np
from jax.extend.core import JaxprEqn

from arraygfx.sdf._glsl_arrays import Arrays, Body, is_elementwise, is_known, of_items
from arraygfx.sdf._glsl_shader import Shader, Untranslatable
from arraygfx.sdf._glsl_text import Item, literal, type_of
from arraygfx.sdf._unroll import bind

# Each element of an array that is not known becomes code.
_MOST_COMPUTED = 1 << 12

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
_REDUCTIONS = {f"reduce_{x}": x for x in ("max", "min", "and", "or")}
_REDUCTIONS |= {"reduce_sum": "add", "reduce_prod": "mul"}
_CASTS = {"fi": "floatBitsToInt", "fu": "floatBitsToUint", "if": "intBitsToFloat"}
_CASTS |= {"uf": "uintBitsToFloat"}


def kind_of(atom: Any) -> str:
    dtype = atom.aval.dtype
    if dtype.kind not in "fiub" or (dtype.kind in "iu" and dtype.itemsize < 4):
        raise Untranslatable(f"cannot translate values of type {dtype} to GLSL")
    return dtype.kind


def evaluated(eqn: JaxprEqn, operands: Arrays) -> Arrays:
    results = bind(eqn, *operands)
    return [np.asarray(x) for x in (results if eqn.primitive.multiple_results else [results])]


def check_size(name: str, size: int) -> None:
    if size > _MOST_COMPUTED:
        raise Untranslatable(
            f"cannot translate `{name}` to GLSL: it gives {size} numbers for a point, "
            f"and the limit is {_MOST_COMPUTED}"
        )


def translated(shader: Shader, body: Body, eqn: Any, operands: Arrays) -> Arrays:
    name = eqn.primitive.name
    check_size(name, sum(x.aval.size for x in eqn.outvars))
    if name in _MOVES and all(map(is_known, operands[_MOVES[name]])):
        return _moved(eqn, operands)
    if name in ("dynamic_slice", "gather"):
        return [_looked_up(shader, body, eqn, *operands)]
    if name == "dynamic_update_slice":
        return [_updated(body, eqn, *operands)]
    return [_computed(body, eqn, operands)]


def table_of(shader: Shader, body: Body, array: np.ndarray, kind: str) -> str:
    """An expression for an element of `array`, with `{}` for its flat index."""
    return shader.table(array, kind) if is_known(array) else body.local_table(array, kind) + "[{}]"


def read(body: Body, table: str, indices: np.ndarray, kind: str) -> np.ndarray:
    items = [body.let(table.format(literal(i)), kind)[0] for i in indices.flat]
    return of_items(items, indices.shape)


def _clipping(eqn: JaxprEqn) -> JaxprEqn:
    clip = {"mode": jax.lax.GatherScatterMode.CLIP}
    return eqn.replace(params=eqn.params | clip) if eqn.primitive.name == "gather" else eqn


def _moved(eqn: JaxprEqn, operands: Arrays) -> Arrays:
    """JAX moves each item's number, which says where the item goes."""
    items: list[Item] = []
    numbered, where = list(operands), range(len(operands))[_MOVES[eqn.primitive.name]]
    for i, x in enumerate(operands):
        if i not in where:
            numbered[i] = (len(items) + np.arange(x.size, dtype=np.int32)).reshape(x.shape)
            items += list(x.flat)
    moved = evaluated(_clipping(eqn), numbered)
    return [of_items([items[i] for i in x.flat], x.shape) for x in moved]


def _first_place(
    body: Body, shape: tuple[int, ...], sizes: Any, starts: dict[int, np.ndarray], kind: str
) -> np.ndarray:
    """The flat index of a block's first element. The block is clipped to the array."""
    place = np.zeros((), np.int32)
    for axis, start in starts.items():
        if last := shape[axis] - sizes[axis]:
            start = start if kind == "i" else body.applied("int", start, "i")
            start, stride = body.each("clamp", "i", 0, start, last), np.prod(shape[axis + 1 :])
            place = body.each("add", "i", body.each("mul", "i", start, int(stride)), place)
    return place


def _looked_up(
    shader: Shader, body: Body, eqn: Any, array: np.ndarray, *where: np.ndarray
) -> np.ndarray:
    """A slice or gather at indices that are not known."""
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
    (offsets,) = evaluated(_clipping(eqn), [places, *zeros])
    sizes = eqn.params["slice_sizes"]
    first = _first_place(body, array.shape, sizes, starts, kind_of(eqn.invars[1]))
    first = np.expand_dims(first, spread) if first.ndim else first
    return read(body, table, body.each("add", "i", first, offsets), kind)


def _updated(
    body: Body, eqn: Any, array: np.ndarray, block: np.ndarray, *where: np.ndarray
) -> np.ndarray:
    """A block put at a place that is not known: each place that it could go chooses."""
    starts, kind = dict(enumerate(where)), kind_of(eqn.invars[0])
    first = _first_place(body, array.shape, block.shape, starts, kind_of(eqn.invars[2]))
    result = array.astype(object)
    for corner in np.ndindex(*(np.subtract(array.shape, block.shape) + 1)):
        is_here = body.each("eq", "i", first, np.ravel_multi_index(corner, array.shape))
        span = tuple(slice(i, i + n) for i, n in zip(corner, block.shape, strict=True))
        result[span] = body.each("select", kind, is_here, result[span], block)
    return result


def with_row(body: Body, atom: Any, stack: np.ndarray, index: np.ndarray, row: Any) -> np.ndarray:
    """`stack`, the array of `atom`, with `row` at an `index` that is not known."""
    is_here = body.each("eq", "i", index, np.arange(len(stack)).reshape(-1, *[1] * row.ndim))
    return body.each("select", kind_of(atom), is_here, stack, row)


def _computed(body: Body, eqn: JaxprEqn, operands: Arrays) -> np.ndarray:
    name, params, x = eqn.primitive.name, eqn.params, operands[0]
    kind, result = kind_of(eqn.invars[0]), kind_of(eqn.outvars[0])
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
        case "pow" if kind_of(eqn.invars[1]) != "f":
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
