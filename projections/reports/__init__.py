"""What the reading commands print. Unlike a document, a report may depend on the reader, the time and the pins."""
