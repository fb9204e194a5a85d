"""Conditional processing: whether an element is meant for this reader."""

from arraygfx.raster._svg.source import XHTML, XmlNode

_LANGUAGE = "en"
_CONDITIONS = {"systemLanguage", "requiredExtensions"}


def applies(node: XmlNode) -> bool:
    if _CONDITIONS.isdisjoint(node.keys()):
        return True
    languages = node.get("systemLanguage", _LANGUAGE).split(",")
    is_spoken = any(x.strip().partition("-")[0].lower() == _LANGUAGE for x in languages)
    extension = node.get("requiredExtensions")
    return is_spoken and (extension is None or extension.strip() == XHTML)
