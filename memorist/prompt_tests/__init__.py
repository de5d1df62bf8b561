"""Running an agent's test cases on a model, for `memorist prompts test`."""
