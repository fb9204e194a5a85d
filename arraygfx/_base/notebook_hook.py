"""Lets low layers display objects in a notebook without importing the renderers."""

import sys
from collections.abc import Callable
from typing import Any

# Returns the module with `thumbnail`, `result_html`, `Monitor` and `Refining`.
# `arraygfx/__init__.py` sets it.
views: Callable[[], Any]


def in_notebook() -> bool:
    """Whether this is a Jupyter kernel. It never imports IPython, which is slow and optional."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return getattr(shell, "kernel", None) is not None
