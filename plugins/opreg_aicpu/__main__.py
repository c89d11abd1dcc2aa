"""`python -m opreg_aicpu FILE` prints a serialized NodeDef as text."""

from typing import BinaryIO

import click

import opreg
from opreg_aicpu.generations import CURRENT, GENERATIONS
from opreg_aicpu.text import as_text


@click.command()
@click.argument("file", type=click.File("rb"))
@click.option("--generation", type=click.Choice(list(GENERATIONS)), default=CURRENT.name, help="For the dtypes' names.")
def main(file: BinaryIO, generation: str) -> None:
    """Print the NodeDef in FILE, or for - on standard input, as text."""
    try:
        click.echo(as_text(file.read(), GENERATIONS[generation]), nl=False)
    except opreg.OpregError as error:
        raise click.ClickException(f"{file.name}: {error}") from None


if __name__ == "__main__":
    main()
