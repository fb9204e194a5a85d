"""Paths, and their geometry. The formulas take points and contours, and `path.py` has the class."""
