"""Tuning for the march: how rays are tiled, culled and compacted on each kind of processor."""
