"""`embleak cache ...`"""

import typer

from embleak.cli.terminal import job, say
from embleak.report.wording import counted

app = typer.Typer(help="List or clear the fitted attacks that are kept between runs.")


@app.callback(invoke_without_command=True)
def _by_default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        show()


@app.command("list")
def show() -> None:
    """List the entries. This is the default."""
    from embleak import cache

    with job():
        found = cache.entries()
    for entry in found:
        say(f"{entry.made:%Y-%m-%d %H:%M}  {entry.size / 1e6:9,.1f} MB  {entry.kind}")
    size = sum(entry.size for entry in found)
    say(f"{counted(len(found), 'file')}, {size / 1e6:,.1f} MB, in {cache.folder()}")


@app.command()
def clear() -> None:
    """Delete the entries. Each is made again when it is next needed."""
    from embleak import cache

    with job():
        found = cache.clear()
    size = sum(entry.size for entry in found)
    say(f"Deleted {counted(len(found), 'file')}, {size / 1e6:,.1f} MB, from {cache.folder()}")
