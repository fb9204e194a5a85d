import sys

from arraygfx._cli import main

sys.exit(main())
