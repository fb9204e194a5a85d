"""Helpers for every layer: argument checks, warnings, atomic writes and access to JAX's state."""
