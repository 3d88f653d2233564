"""One reader for each file format. `dispatch` lists them, and picks the one for a file."""
