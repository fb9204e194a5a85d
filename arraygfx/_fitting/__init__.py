"""Optimizing through a render, with optax or with PyTorch."""
