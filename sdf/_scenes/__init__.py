"""A shape with its camera, lights and media, and the form in which a renderer takes them."""
