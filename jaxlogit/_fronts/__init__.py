"""The everyday functions and the command."""
