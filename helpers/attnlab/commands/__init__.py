"""`attnlab start` and `attnlab check`, each with `add_arguments(parser)` and `run(args)`."""
