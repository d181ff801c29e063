"""A file for each command, with `add_arguments(parser)` and `run(args)`. `main.COMMANDS` lists them."""
