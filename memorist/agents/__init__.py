"""The LLM agents: for each, an output schema, how its input is shown, and its own check."""
