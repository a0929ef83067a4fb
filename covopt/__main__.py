"""`python -m covopt`."""

from covopt.cli import main

raise SystemExit(main())
