"""From YAML files, or the same data given in Python, to definitions. Runs none of the code that they name."""
