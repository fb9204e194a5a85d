"""The values that both renderers share: vectors, colours, images, transforms and paths."""
