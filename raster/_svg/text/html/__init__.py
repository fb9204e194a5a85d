"""Enough of HTML and of CSS's layout for a diagram's labels: styled lines of text, in boxes."""
