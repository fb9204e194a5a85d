"""The derivative of an image: an interior term for shading, and a boundary term for edges."""
