from arraygfx.raster._viewing.bounds import corners_of  # noqa: F401
