"""Text: `text` elements, and labels written in HTML."""
