"""One module for each `attngrade` command, with `add_arguments(parser)` and `run(args)`."""
