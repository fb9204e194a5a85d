"""Scan conversion and compositing, and their derivatives."""
