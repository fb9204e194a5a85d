"""The values that both renderers share: vectors, colours, images and transforms."""
