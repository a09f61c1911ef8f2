"""What scripts/run and scripts/test do before there is a .venv. Standard library only."""

import sys

if sys.platform == "win32":
    sys.exit("on Windows, thinkstrict runs in WSL; set that up with `wsl --install`, and clone and run it there")
if sys.version_info < (3, 11):  # noqa: UP036 - this runs on whatever python3 the machine has
    sys.exit(f"thinkstrict needs Python 3.11 or newer, not {sys.version.split()[0]}; try: python3.11 {sys.argv[0]}")
