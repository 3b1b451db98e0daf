"""The `steadymean` command: parsing and dispatch. Imports wait, so that --help is instant."""

import argparse
import atexit
import gc
import importlib
import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from app.commands.output import printable
from app.options import CSV_OPTIONS, FORMATS

INTERRUPTED = 130  # what shells report for Ctrl-C


def main(argv: Sequence[str] | None = None) -> None:
    arguments = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names the terminal cannot show
    atexit.register(gc.freeze)  # or Python spends its last moments collecting the libraries
    try:
        _dispatch(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # as under `| head`; Python would complain again on its way out
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (ValueError, OSError) as error:
        sys.exit(printable(f"steadymean: {error}"))
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)


def _dispatch(arguments: argparse.Namespace) -> None:
    if arguments.command == "demo":
        importlib.import_module("app.demo").run(arguments.port, arguments.seconds)
    else:
        importlib.import_module(f"app.commands.{arguments.command}").run(arguments)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="steadymean", description="A one-pass mean of vectors that outliers cannot move."
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, add_arguments, summary in (
        ("serve", _serve, "run the HTTP service"),
        ("estimate", _estimate, "the robust mean of files, in one pass and with no server"),
        ("send", _send, "upload files to a stream of a running service"),
        ("regress", _regress, "a robust linear fit, beside least squares"),
        ("demo", _demo, "watch a stream withstand an attack"),
    ):
        add_arguments(commands.add_parser(name, help=summary, description=summary))
    return parser


def _serve(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", help="address to listen on (STEADYMEAN_HOST, or 127.0.0.1)")
    parser.add_argument("--port", type=int, help="port to listen on (STEADYMEAN_PORT, or 8000)")
    parser.add_argument(
        "--data-dir", type=Path, metavar="DIR", help="where streams are kept (STEADYMEAN_DATA_DIR)"
    )


def _estimate(parser: argparse.ArgumentParser) -> None:
    _add_files(parser, "+")
    _add_result_options(parser)
    parser.add_argument(
        "--scale",
        type=numbers,
        metavar="S",
        help="the inliers' standard deviation: one number, or one a column (default: learned)",
    )


def _send(parser: argparse.ArgumentParser) -> None:
    _add_files(parser, "+")
    parser.add_argument("--stream", required=True, metavar="NAME", help="made if it is new")
    parser.add_argument(
        "--url", default="http://127.0.0.1:8000", help="the service (default: %(default)s)"
    )
    parser.add_argument(
        "--resume", metavar="ID", help="finish a run that stopped, without counting a row twice"
    )
    parser.epilog = "A bearer token is taken from STEADYMEAN_TOKEN."


def _regress(parser: argparse.ArgumentParser) -> None:
    _add_files(parser, 1)
    parser.add_argument("--target", required=True, metavar="COLUMN", help="the column to predict")
    _add_result_options(parser)


def _demo(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, help="port for the dashboard")
    parser.add_argument("--seconds", type=float, help="stop after this long")


def _add_result_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.add_argument(
        "--epsilon",
        type=float,
        default=0.1,
        metavar="E",
        help="the largest share of outliers to guard against (default: %(default)s)",
    )


def _add_files(parser: argparse.ArgumentParser, count: str | int) -> None:
    parser.add_argument(
        "files",
        nargs=count,
        metavar="FILE",
        help="CSV, TSV, JSON, NDJSON, .npy, .npz, Arrow or Parquet, gzipped or not; "
        "- is standard input",
    )
    group = parser.add_argument_group("reading (each is worked out from the file if not given)")
    group.add_argument(
        "--columns", metavar="A,B", help="columns to use: names or, if there are none, numbers"
    )
    group.add_argument("--format", choices=FORMATS)
    for name, (choices, summary) in CSV_OPTIONS.items():
        group.add_argument(f"--{name}", choices=choices, help=summary)


def numbers(text: str) -> float | list[float]:
    """Named for argparse, which calls a bad one an "invalid numbers value"."""
    values = [float(part) for part in text.split(",")]
    return values if len(values) > 1 else values[0]
