import sys

from arraygfx._app.cli import run

sys.exit(run())
