"""The CSS properties that switch OpenType features and set a variable font's axes."""

import re

from arraygfx.raster._svg import values

Settings = tuple[tuple[str, float], ...]

# For each property, its keywords and the features that they switch: on, or off after a minus.
VARIANTS = {
    "font-variant-caps": {
        "small-caps": "smcp", "all-small-caps": "smcp c2sc", "petite-caps": "pcap",
        "all-petite-caps": "pcap c2pc", "unicase": "unic", "titling-caps": "titl",
    },
    "font-variant-ligatures": {
        "none": "-liga -clig -dlig -hlig -calt",
        "common-ligatures": "liga clig", "no-common-ligatures": "-liga -clig",
        "discretionary-ligatures": "dlig", "no-discretionary-ligatures": "-dlig",
        "historical-ligatures": "hlig", "no-historical-ligatures": "-hlig",
        "contextual": "calt", "no-contextual": "-calt",
    },
    "font-variant-numeric": {
        "lining-nums": "lnum", "oldstyle-nums": "onum", "proportional-nums": "pnum",
        "tabular-nums": "tnum", "diagonal-fractions": "frac", "stacked-fractions": "afrc",
        "ordinal": "ordn", "slashed-zero": "zero",
    },
    "font-variant-east-asian": {
        "jis78": "jp78", "jis83": "jp83", "jis90": "jp90", "jis04": "jp04", "simplified": "smpl",
        "traditional": "trad", "full-width": "fwid", "proportional-width": "pwid", "ruby": "ruby",
    },
    "font-variant-position": {"sub": "subs", "super": "sups"},
    "font-variant-alternates": {"historical-forms": "hist"},
}  # fmt: skip
_SETTING = re.compile(r"""\s*+(["'])([ -~]{4})\1\s*+(\S*+)\s*+""")
_MAX_SETTINGS = 64  # more than any font has a use for


def variant(name: str, text: str) -> Settings | None:
    words = [] if text.lower() == "normal" else list(dict.fromkeys(text.lower().split()))
    if not set(words) <= VARIANTS[name].keys():
        return None
    tags = (tag for word in words for tag in VARIANTS[name][word].split())
    return tuple((tag.lstrip("-"), int(tag[0] != "-")) for tag in tags)


def variant_longhands(text: str) -> dict[str, str] | None:
    words = [] if text.lower() == "normal" else text.lower().split()
    parts = {name: [x for x in words if x in known] for name, known in VARIANTS.items()}
    is_valid = sum(map(len, parts.values())) == len(words)
    return {name: " ".join(own) or "normal" for name, own in parts.items()} if is_valid else None


def _settings(text: str, named: dict[str, str]) -> Settings | None:
    found = []
    for item in () if text.lower() == "normal" else text.split(",", _MAX_SETTINGS - 1):
        match = _SETTING.fullmatch(item)
        if not match or not (numbers := values.numbers(named.get(match[3].lower(), match[3]))):
            return None
        found.append((match[2], numbers[0]))
    return tuple(found)


def feature_settings(text: str) -> Settings | None:
    found = _settings(text, {"": "1", "on": "1", "off": "0"})
    return found and tuple((tag, max(int(value), 0)) for tag, value in found)


def variation_settings(text: str) -> Settings | None:
    return _settings(text, {})
