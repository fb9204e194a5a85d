"""A self-contained web page."""

import dataclasses
import html
import json
from importlib import resources
from typing import Any

from arraygfx._base.arguments import check_type
from arraygfx._base.atomic import File, write_atomically
from arraygfx._io.images import check_suffix

SUFFIXES = (".html", ".htm")
# In a notebook: the height under the picture for its buttons, in pixels.
_FOOTER_HEIGHT = 130

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:;
  script-src 'unsafe-inline'; style-src 'unsafe-inline'">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>:root {{ --width: {width}px }}
{style}</style>
{body}
<script id="data" type="application/json">{data}</script>
<script type="module">{script}</script>
</html>
"""


@dataclasses.dataclass(frozen=True, repr=False)
class Page:
    """What `view` makes: one web page, which needs no server, network or other file."""

    html: str
    """Its whole text."""
    _title: str
    _height: int

    def save(self, file: File) -> None:
        """Write it to an `.html` file. The write is atomic."""
        check_suffix(file, SUFFIXES)
        write_atomically(file, self.html.encode())

    def __repr__(self) -> str:
        return f"Page({self._title!r:.80}, {len(self.html) // 1000} kB)"

    def _repr_html_(self) -> str:
        return (
            f'<iframe title="{html.escape(self._title)}" srcdoc="{html.escape(self.html)}" '
            'sandbox="allow-scripts" allow="clipboard-write *" '
            f'style="width:100%;height:{self._height + _FOOTER_HEIGHT}px;border:0"></iframe>'
        )


def page(
    title: str, size: tuple[int, int], body: str, *, script: str = "", data: Any = None
) -> Page:
    """A page whose `body` has a picture of `size`. `script` reads `data` from the element #data."""
    check_type(title, "title", str, "text")
    text = _PAGE.format(
        title=html.escape(title),
        width=size[0],
        style=resources.files("arraygfx._io").joinpath("page.css").read_text("utf-8"),
        body=body,
        data=json.dumps(data, allow_nan=False).replace("<", "\\u003c"),  # no tag can end it
        script=script,
    )
    # Character references survive any encoding, even of a file name that is not valid Unicode.
    return Page(text.encode("ascii", "xmlcharrefreplace").decode(), title, size[1])
