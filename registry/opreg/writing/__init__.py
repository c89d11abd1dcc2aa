"""From definitions to text: our YAML, its JSON Schema, other formats, and the HTML catalogue."""
