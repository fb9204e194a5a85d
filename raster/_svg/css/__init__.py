"""CSS: style sheets, the cascade, and the computed value of each property."""
