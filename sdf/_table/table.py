"""A table as a `Shape`, which the renderer evaluates one point at a time like any other."""

import functools
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching
from jaxtyping import Array, Int

from arraygfx._core.nodes import replace_unchecked, unchecked
from arraygfx._core.vectors import Scalar, Vector
from arraygfx.sdf._shapes.shape import Boxes, Sample, Shape
from arraygfx.sdf._shapes.surface import DEFAULTS, Surface
from arraygfx.sdf._table.columns import split_columns
from arraygfx.sdf._table.derivative import Query, at_any_points
from arraygfx.sdf._table.evaluation import Machine, contacts, distances
from arraygfx.sdf._table.externals import Externals
from arraygfx.sdf._table.listing import CulledList
from arraygfx.sdf._table.rows import Rows


class Table(Shape):
    rows: Rows
    machine: Machine = eqx.field(static=True)
    listing: CulledList | None = None  # the rows that survive culling for the current tile
    # Without a listing, rows are culled for each batch of points, which lie within this distance of
    # the surface. The field there is reported as 0, with its true derivative.
    radius: Scalar | None = None
    # For marching one part at a time: its first row, its count of rows, and 1 if it is convex.
    parts: Int[Array, "parts 3"] | None = None
    _is_table: ClassVar[bool] = True

    @property
    def _terms(self) -> set[str]:
        return set(self.machine.terms)

    def with_rows(self, listing: CulledList) -> "Table":
        return unchecked(Table, self.rows, self.machine, listing, None, None)

    def within(self, radius: Scalar) -> "Table":
        return unchecked(Table, self.rows, self.machine, None, radius, None)

    def with_externals(self, externals: Externals) -> "Table":
        return replace_unchecked(self, rows=self.rows._replace(externals=externals))

    def from_anchor(self, anchor: Vector) -> "Table":
        return replace_unchecked(self, rows=self.rows.from_anchor(anchor))

    def without_materials(self) -> "Table":
        """Without materials, so that calls that ignore them share one compiled program."""
        bare = self.with_externals(self.rows.externals._replace(materials=()))
        return replace_unchecked(
            bare, machine=self.machine._replace(terms=("color",), has_bumps=False)
        )

    def _prepared(self) -> "Table":
        pool, fields, materials = self.rows.externals
        ready = tuple(x._prepared() for x in fields), tuple(x._prepared() for x in materials)
        return self.with_externals(Externals(pool, *ready))

    def _sample(self, point: Vector, painted: bool) -> Sample:
        distance, *rest = self._at_point(point, painted)
        return Sample(distance, self._surface(rest[self.machine.slopes :]) if painted else None)

    def contact(self, point: Vector) -> tuple[Vector, Surface]:
        """The gradient and surface, in one pass. With bumps, "tilted" is the bumped gradient."""
        _, *rest = self._at_point(point, True)
        tilted = {"tilted": jnp.stack(rest[3:6])} if self.machine.has_bumps else {}
        return jnp.stack(rest[:3]), self._surface(rest[self.machine.slopes :]) | tilted

    def _at_point(self, point: Vector, is_contact: bool) -> list[Scalar]:
        arrays, tree = jax.tree.flatten((self.rows, self.listing))
        radius = jnp.full_like(point[0], jnp.inf) if self.radius is None else self.radius
        query = Query.FIELD if self.radius is None else Query.CHANGE
        query = Query.CONTACT if is_contact else query
        return _field.bind(*point, radius, *arrays, machine=self.machine, tree=tree, query=query)

    def _surface(self, channels: list[Scalar]) -> Surface:
        return split_columns(
            {name: DEFAULTS[name] for name in self.machine.terms}, jnp.stack(channels)
        )

    def _boxes(self, level: Scalar) -> Boxes:
        """Valid only at a `level` of 0, which is enough, since a table is always the root."""
        return self.rows.bounds


# The field at one point, and for a contact its gradient and surface. It is a primitive so that its
# batching rule can run each row over all points together, which `vmap` would lay out badly.
_field = Primitive("arraygfx_table")
_field.multiple_results = True


@_field.def_abstract_eval
def _result_types(x: Any, *_: Any, machine: Machine, tree: Any, query: Query) -> Any:
    return [x.update(weak_type=False)] * query.results(machine)


def _batch(arrays: Any, axes: Any, *, machine: Machine, tree: Any, query: Query) -> Any:
    assert all(axis is None for axis in axes[4:])
    rows, listing = jax.tree.unflatten(tree, arrays[4:])
    *point, radius = jnp.broadcast_arrays(*arrays[:4])
    if listing is None:
        found = [*at_any_points(machine, query, rows, jnp.stack(point), radius)]
    elif query == Query.CONTACT:
        found = [*contacts(machine, rows, listing, *point)]
    else:
        found = [distances(machine, rows, listing, *point)]
    return found, [0] * len(found)


def _jvp(arrays: Any, tangents: Any, *, query: Query, **params: Any) -> Any:
    """With respect to the point only. `at_any_points` differentiates with respect to the rows."""
    assert query != Query.CONTACT and all(type(x) is ad.Zero for x in tangents[4:])
    distance, *gradient = _field.bind(*arrays, query=Query.CONTACT, **params)[:4]
    moves = map(ad.instantiate_zeros, tangents[:3])
    return [distance], [functools.reduce(jnp.add, map(jnp.multiply, gradient, moves))]


batching.primitive_batchers[_field] = _batch
ad.primitive_jvps[_field] = _jvp


def nan_if_invalid(tree: Any) -> Scalar:
    """NaN if `tree` holds a NaN, and otherwise 0. `fast_min` would hide one from the results."""

    def inputs(table: Table) -> Any:
        return table.rows.poison, table.rows.externals.fields, table.rows.externals.materials

    nodes = jax.tree.leaves(tree, is_leaf=lambda node: isinstance(node, Table))
    leaves = jax.tree.leaves([inputs(node) if isinstance(node, Table) else node for node in nodes])
    arrays = [jnp.ravel(x) for x in leaves if eqx.is_inexact_array(x)]
    return jnp.where(jnp.isnan(jnp.concatenate([jnp.zeros(1), *arrays])).any(), jnp.nan, 0)
