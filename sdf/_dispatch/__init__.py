"""Which compiled program serves a call, and how an image is cut into windows for it."""
