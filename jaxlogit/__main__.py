import sys

from jaxlogit._command import main

if __name__ == "__main__":
    sys.exit(main())
