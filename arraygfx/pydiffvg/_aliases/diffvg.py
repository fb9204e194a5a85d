"""Stands in for DiffVG's compiled module, of which programs use only `FilterType`."""

from typing import Any

from arraygfx.pydiffvg import FilterType

__all__ = ["FilterType"]


def __getattr__(name: str) -> Any:
    raise AttributeError(f"arraygfx.pydiffvg lacks diffvg.{name}: it has only diffvg.FilterType")
