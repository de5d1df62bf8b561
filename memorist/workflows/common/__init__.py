"""What every graph is built from."""
