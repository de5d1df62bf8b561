"""Commands for trying Memorist and working on its prompts."""
