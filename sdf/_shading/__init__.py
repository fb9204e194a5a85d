"""From rays to colours: the integrators, and the optics and shadows that they use."""
