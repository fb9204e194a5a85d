"""Shapes and scenes as GLSL, translated from their jaxprs."""
