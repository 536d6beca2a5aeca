import sys

from playalong.cli import main

sys.exit(main())
