"""Fonts: finding them, choosing among them, and their glyphs. HarfBuzz reads the tables."""
