"""decode: a backend's binary artifact as text."""

from typing import BinaryIO

import click

from opreg.cli.session import Report, reporting
from opreg.errors import ArgumentError, blame, suggest
from opreg.plugins.api import Backend
from opreg.registry import Registry

_MAX_BYTES = 1 << 26


@click.command()
@click.argument("file", type=click.File("rb"))
@click.option("--backend", help="Ask only this backend; by default, the first that can read the file answers.")
@reporting
def decode(registry: Registry, file: BinaryIO, backend: str | None) -> Report:
    """Print a binary artifact, such as a NodeDef, as text.

    FILE may be - for standard input.
    """
    backends = [plugin.description for plugin in registry.plugins() if isinstance(plugin.description, Backend)]
    decoders = {own.name: own.decode for own in backends if own.decode}
    if backend is not None:
        if backend not in decoders:
            raise ArgumentError(f"no backend {backend!r} can decode files{suggest(backend, decoders)}")
        decoders = {backend: decoders[backend]}
    content, reasons = file.read(_MAX_BYTES + 1), []
    if len(content) > _MAX_BYTES:
        raise ArgumentError(f"cannot decode {file.name}: it has more than {_MAX_BYTES >> 20} MiB")
    for name, decoder in decoders.items():
        try:
            text = decoder(content)
            return Report({"backend": name, "text": text}, text.rstrip())
        except ValueError as error:
            reasons.append(f"\n  {name}: {error}")
        except Exception as error:
            raise blame(error, name, None, "decode") from error
    raise ArgumentError(f"cannot decode {file.name}{''.join(reasons) or ': no installed backend decodes files'}")
