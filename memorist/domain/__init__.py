"""The values that every other layer speaks in. Imports nothing else of Memorist."""
