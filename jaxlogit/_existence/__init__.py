"""Whether an estimate exists: rank and separation."""
