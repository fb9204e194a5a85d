"""Runs a DiffVG program, with the stand-in as `pydiffvg` and `diffvg`."""

import argparse
import importlib
import os
import runpy
import sys
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser("python -m arraygfx.pydiffvg", description=__doc__)
    parser.add_argument("script", help="a Python program that imports pydiffvg")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, default=[], help="for the script")
    script = parser.parse_args(sys.argv[1:2]).script
    if not os.path.exists(script):
        parser.error(f"there is no file {script!r}")
    # The aliases are files on the path, so that the program's own subprocesses find them too.
    aliases = str(Path(__file__).with_name("_aliases"))
    inherited = filter(None, [os.environ.get("PYTHONPATH")])
    os.environ["PYTHONPATH"] = os.pathsep.join([aliases, *inherited])
    # As under `python SCRIPT`, its folder takes the place of the current one.
    sys.path[: not sys.flags.safe_path] = [aliases, str(Path(script).resolve().parent)]
    importlib.import_module("pydiffvg")  # before the script can put a copy of DiffVG on the path
    importlib.import_module("diffvg")
    del sys.argv[0]
    runpy.run_path(script, run_name="__main__")


if __name__ == "__main__":
    main()
