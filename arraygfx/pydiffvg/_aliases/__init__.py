"""The two names that DiffVG installs. Only `python -m arraygfx.pydiffvg` puts them on the path."""
