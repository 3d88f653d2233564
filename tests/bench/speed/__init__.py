"""The speed benchmark. docs/internals/speed.md has its results and method."""
