"""The `opreg` command. Exit status: 0 for success, 1 for a finding or failure, 2 for wrong usage."""

from importlib import import_module

import click

from opreg.cli.session import common_options

_COMMANDS = {
    "queries": ("list", "show"),
    "health": ("check", "plugins"),
    "publish": ("convert", "diff", "docs", "schema"),
    "calls": ("infer", "select", "run"),
    "build": ("build",),
    "testing": ("test",),
    "bench": ("bench",),
    "decode": ("decode",),
    "new": ("new",),
    "cache": ("cache",),
}
_MODULES = {name: f"opreg.cli.{module}" for module, names in _COMMANDS.items() for name in names}


class _Commands(click.Group):
    """Imports only the command that is run."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted({*self.commands, *_MODULES})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        # A name that is unknown imports them all, so that click can suggest one.
        for module in [_MODULES[cmd_name]] if cmd_name in _MODULES else set(_MODULES.values()):
            for value in vars(import_module(module)).values():
                if isinstance(value, click.Command) and _MODULES.get(value.name or "") == module:
                    self.add_command(value)
        return super().get_command(ctx, cmd_name)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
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
    from click.shell_completion import get_completion_class

    completer = get_completion_class(shell)
    assert completer is not None
    click.echo(completer(main, {}, "opreg", "_OPREG_COMPLETE").source())
