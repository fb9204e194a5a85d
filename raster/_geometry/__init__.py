"""Curves in pixel space: flattening, dashing and stroking."""
