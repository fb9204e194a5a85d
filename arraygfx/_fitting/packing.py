"""Packs a fit's small leaves into one vector, so that compile time does not grow with them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.extend.core import Literal
from jaxtyping import PyTree

from arraygfx._base.arguments import float_dtype
from arraygfx._base.jax_state import default_device, is_debugging
from arraygfx._compiling.routines import select, substitute
from arraygfx._fitting.gathering import on_pieces, pieces
from arraygfx._jax.jaxprs import inlined

# Fewer leaves than this compile quickly unpacked. A leaf with more elements is not packed.
_MIN_LEAVES, _MAX_SIZE = 5, 4096

_ELEMENTWISE = frozenset(
    "abs add and div eq exp ge gt integer_pow le log lt max min mul ne neg not or pow rsqrt "
    "select_n sign sqrt square sub tanh".split()
)
_CONVERSIONS = frozenset(("broadcast_in_dim", "convert_element_type", "copy"))


class Packed(NamedTuple):
    """What an optimizer is given in place of a tree: the vector, and then the other leaves."""

    arrays: list[Any]


class _Probe:
    """A pytree of one leaf, which raises if an optimizer asks for its key path."""

    def __init__(self, leaf: Any) -> None:
        self.leaf = leaf

    def _with_keys(self) -> Any:
        raise TypeError("packed leaves have no paths")


jax.tree_util.register_pytree_with_keys(
    _Probe, _Probe._with_keys, lambda _, leaves: _Probe(*leaves), lambda x: ([x.leaf], None)
)


class Packing:
    """Converts trees like `free` to short lists of arrays, if `optimizer` is elementwise."""

    def __init__(self, free: PyTree, optimizer: Any) -> None:
        leaves = jax.tree.leaves(free)
        self._structure: Any = jax.tree.structure(free)
        self._is_small = list(map(_is_small, leaves))
        self._is_large = [not is_small for is_small in self._is_small]
        self._shapes = tuple(x.shape for x in select(leaves, self._is_small))
        is_worthwhile = len(self._shapes) >= _MIN_LEAVES and not is_debugging()
        self._packs = is_worthwhile and _is_elementwise(optimizer, [x.shape for x in leaves])

    def pack(self, tree: PyTree, xp: Any = np) -> list[Any]:
        """`tree` may hold arrays, or one number in place of each array."""
        leaves = self._structure.flatten_up_to(tree)
        if not self._packs:
            return leaves
        small = zip(select(leaves, self._is_small), self._shapes, strict=True)
        vector = xp.concatenate([xp.broadcast_to(x, shape).reshape(-1) for x, shape in small])
        return [vector, *select(leaves, self._is_large)]

    def unpack(self, arrays: Any) -> PyTree:
        if not self._packs:
            return self._structure.unflatten(arrays)
        return self._tree(jax.device_put(pieces(np.asarray(arrays[0]), self._shapes)), arrays[1:])

    def apply(self, function: Callable[[PyTree], Any], arrays: list[Any]) -> Any:
        """`function(self.unpack(arrays))`, for tracers."""
        if not self._packs:
            return function(self.unpack(arrays))
        return on_pieces(lambda x: function(self._tree(x, arrays[1:])), arrays[0], self._shapes)

    def for_optimizer(self, arrays: list[Any]) -> PyTree:
        return Packed(arrays) if self._packs else self.unpack(arrays)

    def unpack_state(self, state: PyTree) -> PyTree:
        """An optimizer's state, as it would be for the unpacked tree."""
        return jax.tree.map(
            lambda x: self.unpack(x.arrays) if _is_packed(x) else x, state, is_leaf=_is_packed
        )

    def pack_state(self, state: PyTree, like: PyTree) -> PyTree:
        def packed(model: Any, part: Any) -> Any:
            return Packed(self.pack(part)) if _is_packed(model) else part

        return jax.tree.map(packed, like, state, is_leaf=_is_packed)

    def _tree(self, small: Any, large: Any) -> PyTree:
        leaves = substitute(self._is_small, self._is_small, small)
        return self._structure.unflatten(substitute(leaves, self._is_large, large))


def _is_packed(node: Any) -> bool:
    return isinstance(node, Packed)


def _is_small(leaf: Any) -> bool:
    is_local = not getattr(leaf, "committed", False) or leaf.devices() == {default_device()}
    return is_local and leaf.size <= _MAX_SIZE and leaf.dtype == float_dtype()


def _is_elementwise(optimizer: Any, shapes: list[tuple[int, ...]]) -> bool:
    """Whether it treats each element alike, whatever its leaf. Adam does, and LAMB does not."""
    largest = {len(shape): shape for shape in sorted(shapes, key=np.prod)}
    try:
        prints = [_fingerprint(optimizer, shape) for shape in [(_MAX_SIZE,), *largest.values()]]
    except Exception:  # it asks for the tree's structure or paths
        return False
    return prints[0] is not None and all(x == prints[0] for x in prints)


def _fingerprint(optimizer: Any, shape: tuple[int, ...]) -> Any:
    """The operations and constants of a first step on one leaf; None if it is not elementwise."""

    def step(value: Any, grad: Any) -> tuple[list[Any], list[Any]]:
        with jax.disable_jit():  # which asks for paths itself
            results = optimizer.update(_Probe(grad), optimizer.init(_Probe(value)), _Probe(value))
        parts = jax.tree.leaves(results, is_leaf=lambda x: isinstance(x, _Probe))
        each = [x.leaf for x in parts if isinstance(x, _Probe)]
        return each, [x for x in parts if not isinstance(x, _Probe)]

    like = jax.ShapeDtypeStruct(shape, float_dtype())
    traced, (each, shared) = jax.make_jaxpr(step, return_shape=True)(like, like)
    flat = inlined(traced, lambda equation: True)
    if any(x.shape != shape for x in each) or any(x.shape for x in shared):
        return None
    names = []
    numbers: set[Any] = {np.asarray(x).tobytes() for x in flat.constants.values()}
    for equation in flat.equations:
        name = equation.primitive.name
        atoms: list[Any] = [*equation.invars, *equation.outvars]
        if name not in _ELEMENTWISE | _CONVERSIONS and any(x.aval.shape for x in atoms):
            return None
        names += [name] * (name not in _CONVERSIONS)
        numbers.update(float(x.val) for x in atoms if isinstance(x, Literal))
    return names, numbers
