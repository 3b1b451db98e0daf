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
STREAMING = ("estimate", "score", "compare")
ONE_BLAS_THREAD = {"OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
FILE_HELP = (
    "CSV, TSV, JSON, NDJSON, .npy, .npz, Arrow or Parquet, gzipped or not; - is standard input"
)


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
    if arguments.command in STREAMING:  # idle BLAS threads would spin on the cores that read
        os.environ.update(ONE_BLAS_THREAD)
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
        ("score", _score, "each line's weight and score, as CSV, so that a file can be cleaned"),
        ("compare", _compare, "how far the robust mean moved between two files"),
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
    _add_group_by(parser, "give an estimate for each value of this column")
    _add_json(parser)
    _add_settings(parser)


def _score(parser: argparse.ArgumentParser) -> None:
    _add_files(parser, "+")
    _add_group_by(parser, "judge each row among those with its value in this column")
    _add_settings(parser)


def _compare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("before", metavar="BEFORE", help=FILE_HELP)
    parser.add_argument("after", metavar="AFTER", help="a file with the same columns")
    _add_reading(parser)
    _add_json(parser)
    _add_settings(parser)


def _send(parser: argparse.ArgumentParser) -> None:
    _add_files(parser, "+")
    parser.add_argument("--stream", required=True, metavar="NAME", help="made if it is new")
    _add_group_by(parser, "send each row to the stream NAME.VALUE, by its value in this column")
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
    _add_json(parser)
    _add_epsilon(parser)


def _demo(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, help="port for the dashboard")
    parser.add_argument("--seconds", type=float, help="stop after this long")


def _add_group_by(parser: argparse.ArgumentParser, summary: str) -> None:
    parser.add_argument("--group-by", metavar="COLUMN", help=summary)


def _add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def _add_settings(parser: argparse.ArgumentParser) -> None:
    _add_epsilon(parser)
    parser.add_argument(
        "--scale",
        type=numbers,
        metavar="S",
        help="the inliers' standard deviation: one number, or one a column (default: learned)",
    )


def _add_epsilon(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--epsilon",
        type=float,
        default=0.1,
        metavar="E",
        help="the largest share of outliers to guard against (default: %(default)s)",
    )


def _add_files(parser: argparse.ArgumentParser, count: str | int) -> None:
    parser.add_argument("files", nargs=count, metavar="FILE", help=FILE_HELP)
    _add_reading(parser)


def _add_reading(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--missing",
        type=numbers,
        action="extend",
        default=[],
        metavar="X,Y",
        help="numbers that mean no reading; write a list with =, as in --missing=-200,9999",
    )
    group = parser.add_argument_group("reading (each is worked out from the file if not given)")
    group.add_argument(
        "--columns", metavar="A,B", help="columns to use: names or, if there are none, numbers"
    )
    group.add_argument("--format", choices=FORMATS)
    for name, (choices, summary) in CSV_OPTIONS.items():
        group.add_argument(f"--{name}", choices=choices, help=summary)


def numbers(text: str) -> list[float]:
    """Named for argparse, which calls a bad one an "invalid numbers value"."""
    return [float(part) for part in text.split(",")]
