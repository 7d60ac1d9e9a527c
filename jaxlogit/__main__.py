import sys

from jaxlogit._fronts.command import main

if __name__ == "__main__":
    sys.exit(main())
