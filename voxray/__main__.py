"""`python -m voxray` is the `voxray` command."""

import sys

from ._cli import main

sys.exit(main())
