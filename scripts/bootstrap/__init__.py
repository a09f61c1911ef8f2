"""What scripts/run and scripts/test do before there is a .venv. Standard library only."""
