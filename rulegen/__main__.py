"""The entry point of ``python -m rulegen``."""

from rulegen.cli.main import main

raise SystemExit(main())
