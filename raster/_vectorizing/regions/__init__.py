"""From pixels to regions: the palette, and which paint lies where."""
