"""Sphere tracing for an array of rays, and the derivative of a hit."""
