"""`memorist bench`: speed, memory and disk, each measured in a process of its own."""
