"""Which provider a model's name means, and the address and key that its client gets."""

import os
import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from pydantic import SecretStr

from memorist.domain.checks import encodable
from memorist.domain.settings import Settings

OPENAI = "openai"
# The prefixes of LangChain's `init_chat_model` and `init_embeddings`. Any other is part of a
# name, as in "smollm2:1.7b".
PROVIDERS = frozenset(
    re.findall(
        r"\w+",
        """anthropic anthropic_bedrock azure_ai azure_openai baseten bedrock bedrock_converse
        bedrock_mantle_anthropic bedrock_mantle_openai cohere deepseek fireworks
        google_anthropic_vertex google_genai google_vertexai groq huggingface ibm langsmith litellm
        meta mistralai nvidia ollama openai openrouter perplexity together upstage xai""",
    )
)
# Shorter keys are placeholders, such as "none" or "ollama".
_SHORTEST_SECRET = 8
_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@")
_QUERY = re.compile(r"(://[^\s?]*)\?[^\s'\"]*")


@dataclass(frozen=True)
class Endpoint:
    """A model at a provider. With no `url` or `key`, the provider's own variables give them."""

    provider: str
    model: str
    url: str = field(default="", repr=False)
    key: str = field(default="", repr=False)

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(self.url).query, keep_blank_values=True))

    def client_options(self, timeout: float) -> dict[str, Any]:
        """The address, key and timeout, as this provider's LangChain classes take them."""
        # Clients append their route to the address, so its query has to travel apart.
        address, query = self.url.partition("?")[0], self.query
        if self.provider in ("anthropic", "ollama"):
            # That is their OpenAI-compatible address, and these clients want the root.
            address = address.rstrip("/").removesuffix("/v1")
        options: dict[str, Any] = {"base_url": address, "api_key": self.key}
        if self.provider == "ollama":
            headers = {"Authorization": f"Bearer {self.key}"} if self.key else {}
            client = {"timeout": timeout, "params": query, "headers": headers}
            options = {"base_url": address, "client_kwargs": client}
        elif self.provider == "google_genai":
            options["client_args"] = {"timeout": timeout, "params": query}
        elif self.provider == "azure_openai":
            options["azure_endpoint"] = options.pop("base_url")
            options["api_version"] = query.get("api-version")
        elif self.provider == OPENAI:
            options |= {"default_query": query, "api_key": self.key or (address and "none")}
        return {name: value for name, value in options.items() if value}

    def without_secrets(self, text: str) -> str:
        """Take this endpoint's key and password out of a server's or a library's words."""
        password = urlsplit(self.url).password or ""
        keys = [value for name, value in self.query.items() if name != "api-version"]
        keys = [key for key in (self.key, *keys) if len(key) >= _SHORTEST_SECRET]
        text = public_urls(text)
        for secret in filter(None, (*keys, password, unquote(password))):
            text = text.replace(secret, "[key]")
        return text


def split_provider(name: str) -> tuple[str | None, str]:
    """Split "provider:name". The provider is None if the name has none."""
    provider, colon, model = name.strip().partition(":")
    return (provider, model) if colon and provider in PROVIDERS else (None, name)


def main_provider(settings: Settings) -> str:
    """The provider that `base_url` and `api_key` belong to, and that a bare name is sent to."""
    others = [settings.vision_model, *settings.agent_models.values()]
    names = [settings.model] if settings.model else [n for n in others if isinstance(n, str)]
    providers = {split_provider(name)[0] for name in names}
    return (providers.pop() if len(providers) == 1 else None) or OPENAI


def endpoint_of(name: str, settings: Settings) -> Endpoint:
    """Where a named model is. One provider's key and address never go to another."""
    provider, model = split_provider(name)
    main = main_provider(settings)
    provider, url, key = provider or main, "", ""
    if provider == main:
        url = settings.base_url or ""
        key = settings.api_key.get_secret_value() if settings.api_key else ""
    if provider == OPENAI:
        url = url or os.environ.get("OPENAI_BASE_URL", "")
        key = key or os.environ.get("OPENAI_API_KEY", "")
    return Endpoint(provider, model, url.strip(), key.strip())


def embedder_endpoint(name: str, settings: Settings) -> Endpoint:
    """Where a hosted embedder is: at `embedder_url`, or else where its provider's models are."""
    shared = endpoint_of(name, settings)
    key = settings.embedder_api_key.get_secret_value().strip() if settings.embedder_api_key else ""
    if settings.embedder_url:
        return Endpoint(shared.provider, shared.model, settings.embedder_url, key)
    return Endpoint(shared.provider, shared.model, shared.url, key or shared.key)


def endpoint_of_client(client: object, name: str) -> Endpoint:
    """A LangChain object's endpoint, as far as it is needed to keep its key out of errors."""
    fields = getattr(client, "__dict__", {})
    keys = (value for field_name, value in fields.items() if field_name.endswith("api_key"))
    secret = next((key for key in keys if isinstance(key, SecretStr)), SecretStr(""))
    return Endpoint("", name, key=secret.get_secret_value())


def public_urls(text: str) -> str:
    """Take the credentials and the query out of every URL in a text."""
    return _QUERY.sub(r"\1", _CREDENTIALS.sub("", text))


def one_line(text: str, most: int = 300) -> str:
    """A server's words, fit to be kept in the ledger and put in a sentence."""
    return " ".join(encodable(text).replace("\0", " ").split())[:most].rstrip(".")
