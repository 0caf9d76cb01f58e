"""Each policy, and when to use it."""

import argparse

import brazo
from brazo.cli import options as shared


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(options: argparse.Namespace) -> None:
    shared.show(brazo.list_policies(), options)
