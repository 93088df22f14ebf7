"""Messages and tables. Names from users are printed as they are, never as markup or control codes."""

import io
import logging
import os
import re
import sys
from collections.abc import Iterable, Sequence


def printable(text: object) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", "?", str(text))


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())
        if record.exc_info:
            print(logging.Formatter().formatException(record.exc_info), file=sys.stderr)


def show_logs() -> None:
    """Our own, on standard error; with SBC_WSI_DEBUG set, tracebacks too."""
    log = logging.getLogger("sbc_wsi")
    log.handlers, log.propagate = [_Handler()], False
    log.setLevel(logging.DEBUG if os.environ.get("SBC_WSI_DEBUG") else logging.INFO)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], numbers: bool = True) -> None:
    """To standard output. With `numbers`, all columns but the first are aligned to the right."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_header=any(header), show_edge=False, pad_edge=False)
    for index, name in enumerate(header):
        table.add_column(Text(printable(name)), justify="right" if numbers and index else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a pipe's encoding may lack µ, or the letters of a class
    Console(width=None if sys.stdout.isatty() else 1000).print(table)
