"""Serve decisions over HTTP, with a dashboard."""

import argparse

import brazo


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--db", help="an SQLite file, made if need be, or a postgresql:// URL")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument(
        "--demo", action="store_true", help="watch it learn from simulated visitors"
    )


def run(options: argparse.Namespace) -> None:
    brazo.serve(options.db, host=options.host, port=options.port, demo=options.demo)
