"""Lights: suns, lamps, ambient light and skies."""
