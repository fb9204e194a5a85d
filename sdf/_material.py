"""Materials."""

from arraygfx.sdf._shape import Parameters


class Material(Parameters):
    """What a surface does with light."""
