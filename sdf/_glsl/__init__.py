"""Translates shapes and scenes from their jaxprs to GLSL, so that no formula is written twice.

`functions` interprets a jaxpr on symbolic arrays and folds its constants, `rules` translates each
primitive, and `arrays` emits the arithmetic. `statements` tidies the code, and `shader` collects
the declarations. The entry points are `shapes`, for a field, and `pixel_shader`, for a scene.
"""
