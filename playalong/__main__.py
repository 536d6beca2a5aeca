import sys

from playalong.cli import main

if __name__ == "__main__":  # worker processes import this module too
    sys.exit(main())
