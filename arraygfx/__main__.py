import sys

from arraygfx._cli import run

sys.exit(run())
