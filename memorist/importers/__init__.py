"""One reader for each file format. Each yields records in the source schema."""
