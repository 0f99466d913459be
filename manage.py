#!/usr/bin/env python
from flakeboard.cli import main

if __name__ == "__main__":
    main()
