"""The bridge to MindSpore."""
