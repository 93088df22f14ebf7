"""The command that shows a result: view."""

from pathlib import Path

import click

from ..runs.process import one_blas_thread
from . import options
from .console import say


@click.command()
@click.argument("result", type=options.PATH)
@click.option("--slide", type=click.Path(exists=True, path_type=Path), help="Where the slide is, if it has moved.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="On 127.0.0.1.  [default: a free one]")
@click.option("--browser/--no-browser", default=True, help="Open the page.  [default: browser]")
def view(result: Path, slide: Path | None, port: int, browser: bool) -> None:
    """Look at a RESULT on its slide, in a browser, and teach it your classes."""
    one_blas_thread()
    import webbrowser

    from ..results.result import load
    from ..viewer.opening import serve

    with serve(load(result), slide, port) as server:
        click.echo(server.url)
        say("Serving that address until Ctrl-C.")
        if browser:
            webbrowser.open(server.url)
        server.serve_forever()
