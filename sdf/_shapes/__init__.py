"""Signed distance fields: primitives, the operators that combine them, and materials."""

from arraygfx._base.registry import import_all

import_all(__name__)
