"""One prompt file for each agent: instructions, a divider line, then the input template."""

from memorist.prompts.loading import Prompt, load_prompts, parse_prompt, shipped_text

__all__ = ["Prompt", "load_prompts", "parse_prompt", "shipped_text"]
