"""Questions about loaded definitions: search, describe, check and compare. None runs code that they name."""
