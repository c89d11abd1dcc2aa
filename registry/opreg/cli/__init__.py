"""The `opreg` command. Exit status: 0 for success, 1 for a finding or failure, 2 for wrong usage."""

import click
from click.shell_completion import get_completion_class

from opreg.cli import cache, calls, new, publish, queries
from opreg.cli.session import common_options


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="opreg")
@common_options
def main(**_: object) -> None:
    """Define a tensor operator once; infer, select, build and run it on any backend."""


@main.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print a shell's completion script.

    Use it as: eval "$(opreg completion bash)"
    """
    completer = get_completion_class(shell)
    assert completer is not None
    click.echo(completer(main, {}, "opreg", "_OPREG_COMPLETE").source())


for _command in (
    *(queries.list_ops, queries.show, queries.check, queries.plugins),
    *(publish.convert, publish.diff, publish.docs, publish.schema),
    *(calls.infer, calls.select, calls.build, calls.run),
    *(new.new, cache.cache),
):
    main.add_command(_command)
