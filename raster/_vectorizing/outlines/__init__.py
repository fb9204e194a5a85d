"""From regions to paths: their boundaries, their order, and the curves that follow them."""
