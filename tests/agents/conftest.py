import os

import pytest

from tests.agents.protocols import ProviderServer

_PROVIDER_VARIABLES = ("ANTHROPIC_", "AZURE_", "GEMINI_", "GOOGLE_", "OLLAMA_")


@pytest.fixture
def provider(monkeypatch):
    """A loopback server for every provider's protocol, and none of the machine's own keys."""
    for name in [name for name in os.environ if name.startswith(_PROVIDER_VARIABLES)]:
        monkeypatch.delenv(name)
    with ProviderServer() as server:
        yield server
