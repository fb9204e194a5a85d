"""Images to pictures."""
