"""The layer above both renderers: the command line, display in notebooks, and saved scenes."""
