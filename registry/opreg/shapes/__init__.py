"""The shape language: sizes that may be unknown or named, its syntax, and its compiler."""
