"""From a drawing's units to pixels: views, blurs and pixel filters."""
