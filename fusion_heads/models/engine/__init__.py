"""Training and testing: the runner, and what it is built from."""
