"""What users build: paths, text, and trees of fills, strokes and groups."""
