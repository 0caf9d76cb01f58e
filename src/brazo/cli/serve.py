"""Serve decisions over HTTP, with a console."""

import argparse

import brazo
from brazo.cli import options as shared


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--db", help="an SQLite file, made if need be, or a postgresql:// URL")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument(
        "--allow-origin",
        action="extend",
        type=shared.words,
        default=[],
        metavar="URL",
        help="a site whose pages may call the service; give it once for each",
    )
    parser.add_argument(
        "--demo", action="store_true", help="watch it learn from simulated visitors"
    )


def run(options: argparse.Namespace) -> None:
    brazo.serve(options.db, **shared.picked(options, "host", "port", "demo", "allow_origin"))
