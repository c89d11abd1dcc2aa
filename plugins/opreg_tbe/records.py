"""The records that an operator's file declares, as definitions that name its functions."""

from pathlib import Path
from typing import Any

import opreg
from opreg_tbe.jobs import run_job


def read_code(file: Path) -> list[dict[str, Any]]:
    """Runs the file, in a worker."""
    import yaml

    file = file.resolve()
    records = run_job("records", [str(file)])
    if not records:
        return []
    registry = opreg.Registry(packs=False)
    registry.load(records)
    documents = list(yaml.safe_load_all(registry.convert("yaml")[0]))
    for document in documents:
        for written, impl in zip(document["impls"], registry[document["op"]].impls, strict=True):
            written.update(func=f"{file.name}:{impl.facts.get('kernel') or file.stem}", relative_to=str(file.parent))
    return documents
