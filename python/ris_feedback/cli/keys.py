"""Make a link's keys: CURVE keys for sockets between two hosts, and a shared key for the air.

Only their owner can read the files, and existing keys are never overwritten.
"""

import argparse

from ..link.key_files import make_keys


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", default="keys", help="default: %(default)s")


def run(args: argparse.Namespace) -> None:
    base_station, controller, shared = make_keys(args.folder)
    print(f"{base_station}: for --curve at the base station")
    print(f"{controller}: for --curve at the controller")
    print(f"{shared}: for --key at both ends")
