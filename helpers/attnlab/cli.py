"""The `attnlab` command."""

import argparse
import sys
from collections.abc import Sequence

from attnlab.commands import check, start
from attnlab.timing import command as bench

COMMANDS = {
    "start": (start, "copy the notebooks into a folder of your own, and open JupyterLab there"),
    "check": (check, "check the exercises in notebooks or .py files"),
    "bench": (bench, "time attention against the vocabulary projection on this machine"),
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="attnlab", description="Attention Lab, from a terminal.")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, (module, summary) in COMMANDS.items():
        module.add_arguments(commands.add_parser(name, help=summary, description=summary))
    args = parser.parse_args(argv)
    try:
        return COMMANDS[args.command][0].run(args)
    except (ValueError, OSError) as error:
        print(f"attnlab {args.command}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
