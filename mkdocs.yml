site_name: arraygfx
site_dir: out/site
use_directory_urls: false  # so that it opens from a folder
exclude_docs: |
  hooks.py
  __pycache__/
hooks: [docs/hooks.py]
theme:
  name: readthedocs
  highlightjs: false
  navigation_depth: 2
markdown_extensions: [tables, pymdownx.superfences, {pymdownx.highlight: {noclasses: true}}]
validation: {omitted_files: warn, anchors: warn}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_options: {warnings: false}
            docstring_section_style: list
            filters: ["!^_"]
            inherited_members: [translate, rotate, scale, transform]
            show_overloads: false
            separate_signature: true
            show_bases: false
            show_root_toc_entry: false
            show_source: false

nav:
  - index.md
  - Start:
      - installing.md
      - tutorials.md
      - notebooks.md
      - gallery.md
      - catalog.md
      - diffvg.md
  - 3D:
      - sdf.md
      - shapes.md
      - light.md
      - path_tracing.md
      - layers.md
      - meshes.md
      - reconstruction.md
      - views.md
      - viewer.md
  - 2D:
      - raster.md
      - paths.md
      - paints.md
      - filters.md
      - text.md
      - svg.md
      - css.md
      - vectorizing.md
  - Both:
      - textures.md
      - noise.md
      - animation.md
      - files.md
      - gradients.md
      - fitting.md
  - Going further:
      - batches.md
      - devices.md
      - gpu.md
      - compiling.md
      - performance.md
      - extending.md
      - architecture.md
  - Reference:
      - api/arraygfx.md
      - api/sdf.md
      - api/raster.md
      - api/noise.md
      - api/curves.md
      - api/pydiffvg.md
