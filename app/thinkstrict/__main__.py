"""`python -m thinkstrict` is the `thinkstrict` command."""

from thinkstrict.cli.main import main

main()
