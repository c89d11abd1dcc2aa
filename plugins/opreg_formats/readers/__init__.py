"""Each reads one format into records. A flaw is reported with its line, and all that is sound is kept."""
