"""Reads the `filter` property: CSS's functions, and `filter` elements."""

from arraygfx.raster._svg.filters.functions import filtered

__all__ = ["filtered"]
