"""Which compiled program serves a call, and how a picture is cut into windows for it."""
