"""Each writes one format, and leaves out what that cannot hold. The core finds out what that was."""
