"""Filters: SVG's filter primitives (steps), as whole-array functions of images.

The formulas are those of the W3C's Filter Effects Level 1. Each runs in NumPy if nothing is traced,
so that a plain call compiles nothing, and otherwise in JAX.
"""
