"""A picture's tree becomes flat tables, padded to standard sizes."""
