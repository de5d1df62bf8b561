"""Settings, read from arguments and `MEMORIST_*` variables."""

import hashlib
import json
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, get_args
from urllib.parse import urlsplit

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
    field_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict, SettingsError

from memorist.domain.errors import InvalidInputError, LimitError, explain
from memorist.domain.profile_schema import SchemaField, json_schema_of, read_fields
from memorist.domain.times import read_zone

DEFAULT_EMBEDDER = "all-MiniLM-L6-v2"

AgentName = Literal[
    "extractor",
    "router",
    "linker",
    "evolver",
    "planner",
    "synthesizer",
    "responder",
    "recommender",
    "describer",
    "verifier",
    "diagnoser",
    "meta_analyzer",
    "questioner",
    "labeller",
]
Ablation = Literal["atomic_fields", "links", "evolution", "link_retrieval"]
AGENT_NAMES: tuple[AgentName, ...] = get_args(AgentName)


class Settings(BaseSettings):
    """How a `Memory` is set up.

    Each field is also a variable: `window_size` is `MEMORIST_WINDOW_SIZE`.
    """

    model_config = SettingsConfigDict(
        env_prefix="MEMORIST_", env_ignore_empty=True, extra="forbid", frozen=True
    )

    path: Path | None = None
    """The store's folder. By default, `memorist/memory` in the user's data folder."""
    database_url: SecretStr | None = None
    """A database to keep the ledger in, in place of the folder's file."""
    chroma_url: str | None = Field(None, pattern=r"^https?://", repr=False)
    """A Chroma server to keep the index on, in place of the folder's files."""
    embedder: str = Field(DEFAULT_EMBEDDER, min_length=1)
    """A sentence-transformers name or folder, or "provider:name". A store refuses any other."""
    embedder_url: str | None = Field(None, pattern=r"^https?://", repr=False)
    """A hosted embedder's address, if it is not that of its provider's chat models."""
    embedder_api_key: SecretStr | None = None
    """A hosted embedder's key, if it is not that of its provider's chat models."""
    timezone: str = "UTC"
    """The zone of times that have none."""
    languages: Annotated[tuple[str, ...], NoDecode] = Field(("en",), min_length=1)
    """Two-letter codes of the languages to stem words and read dates in."""
    policy: dict[str, Any] = {}
    """Overrides of the retrieval policy's fields."""
    secrets: Literal["mask", "keep"] = "mask"
    """Whether keys, tokens and card numbers are masked before anything is stored."""
    profile_tokens: NonNegativeInt = 400
    """The profile's budget. Safety, instructions, the name and pins are kept even beyond it."""
    instructions: str = ""
    """What the app wants noted, and how. It is added to the prompts of the agents of notes."""
    categories: dict[str, str] = {}
    """The app's own labels for notes, each with what belongs under it."""
    profile_schema: dict[str, Any] | None = None
    """The JSON Schema of `Profile.data`."""

    model: str | None = Field(None, min_length=1)
    """The chat model: "provider:name", or a name on the endpoint. With none, no notes are made."""
    vision_model: str | None = Field(None, min_length=1)
    """A model that describes pictures. With none, no picture is sent."""
    base_url: str | None = Field(None, pattern=r"^https?://", repr=False)
    """The address of `model`'s provider, or any OpenAI-compatible one. By default, its own."""
    api_key: SecretStr | None = None
    """The endpoint's key. By default, the provider's variable, such as `OPENAI_API_KEY`."""
    agent_models: dict[AgentName, Any] = {}
    """Another model for single agents, such as `{"responder": "gpt-4.1"}`."""
    prompts_dir: Path | None = None
    """A folder of prompts that override the built-in ones."""
    timeout: PositiveFloat = Field(120, allow_inf_nan=False)
    """Seconds to wait for one request to the model."""
    transport_attempts: PositiveInt = 3
    """Tries for a request that meets a timeout, a 429 or a 5xx."""
    max_output_tokens: PositiveInt = 4096
    """The most tokens in one reply of a model. One that thinks gets four times as many."""
    context_window: int | None = Field(None, ge=1024)
    """The tokens that the model can hold. Prompts are kept within it, and Ollama is given it."""
    structured_output: Literal["auto", "json_schema", "json_object", "prompt"] = "auto"
    """How JSON is asked for. "auto" takes the first of the others that the server accepts."""

    window_size: PositiveInt = 40
    """The most messages in one call of the extractor."""
    window_overlap: NonNegativeInt = 2
    """How many earlier turns the extractor is shown as context."""
    window_chars: int = Field(12_000, ge=200)
    """The most characters of messages in one call of the extractor."""
    gate: Literal["corrected", "published"] = "corrected"
    """The novelty gate. "published" is SAGE's, which drops corrections: for comparison only."""
    coverage_check: bool = True
    """Whether to read again the messages whose names and numbers no note kept."""
    max_attempts: PositiveInt = 5
    """Failures after which work is parked."""
    background: bool = True
    """Whether a thread distils what `wait=False` left."""
    idle_seconds: float = Field(30, gt=0, le=1e9)
    """The silence in a session that background work waits for."""

    poll_seconds: float = Field(2, gt=0, le=3600)
    """How often a worker looks in the ledger for work."""
    worker_concurrency: int = Field(4, gt=0, le=256)
    """How many jobs one worker runs at once."""
    stalled_seconds: float = Field(30, ge=1, le=86_400)
    """The silence after which a worker's jobs go to another."""
    consolidate_schedule: str | None = None
    """When workers consolidate: a cron expression, in UTC."""
    tune_schedule: str | None = None
    """When workers tune: a cron expression, in UTC."""
    tune_max_calls: NonNegativeInt = 200
    """The model calls that a scheduled tuning of one user may make."""

    top_rating: float = Field(5, gt=0, allow_inf_nan=False)
    """The top of the rating scale."""
    distilled_interactions: NonNegativeInt = 20
    """How many of a user's latest interactions a model makes notes of."""
    ablations: frozenset[Ablation] = frozenset()
    """Parts of AtomRec to leave out, for comparison only."""

    index_batch: PositiveInt = 32
    """How many passages are sent to Chroma at a time."""
    exact_search_limit: NonNegativeInt = 4096
    """Up to this many passages, vectors are compared exactly; above it, Chroma nominates."""
    max_open_collections: PositiveInt = 64
    """How many Chroma collections are held open."""
    max_cached_users: PositiveInt = 128
    """How many users' search caches stay in memory."""
    max_cached_vectors: PositiveInt = 262_144
    """Room in memory for the vectors of all users together."""

    max_message_bytes: PositiveInt = 1_000_000
    """The limit on one message, or on its metadata."""
    max_query_bytes: PositiveInt = 32_000
    """The limit on a query."""
    max_batch: PositiveInt = 10_000
    """The limit on the messages or facts in one call."""
    max_id_chars: PositiveInt = 256
    """The limit on the length of any id."""
    max_k: PositiveInt = 1_000
    """The limit on `k`."""
    max_request_bytes: PositiveInt = 16_000_000
    """The limit on an HTTP request's body."""
    max_image_pixels: PositiveInt = 200_000_000
    """The limit on one picture."""
    max_archive_member_bytes: PositiveInt = 2_000_000_000
    """The limit on one file in a zip, unpacked."""
    max_archive_ratio: PositiveInt = 100
    """The limit on the compression of a zip that unpacks to more than that in all."""
    max_nesting: PositiveInt = 64
    """The limit on the depth of metadata."""

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except (ValidationError, SettingsError) as error:
            cause = explain(error) if isinstance(error, ValidationError) else str(error)
            raise InvalidInputError(
                f"Bad setting ({cause}). Correct the argument or its MEMORIST_* variable; "
                "docs/settings.md lists them."
            ) from None

    @field_validator("languages", mode="before")
    @classmethod
    def _split_languages(cls, value: object) -> object:
        if isinstance(value, str):
            return tuple(code.strip(" \"'[]").lower() for code in value.split(","))
        return value

    @field_validator("path", "prompts_dir", mode="before")
    @classmethod
    def _usable_path(cls, value: object) -> object:
        if isinstance(value, str | Path) and (not str(value).strip() or "\0" in str(value)):
            raise ValueError("must name a folder")
        try:
            Path(str(value)).expanduser()
        except RuntimeError:
            raise ValueError("starts with a home folder that does not exist") from None
        return value

    @field_validator("base_url", "embedder_url")
    @classmethod
    def _readable_url(cls, value: str | None) -> str | None:
        try:
            _ = urlsplit(value or "").port
        except ValueError:
            # The library's own words would quote part of a password.
            raise ValueError("is not a URL; percent-encode any / ? # in its password") from None
        return value

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, value: str) -> str:
        read_zone(value)
        return value

    @field_validator("categories")
    @classmethod
    def _usable_names(cls, value: dict[str, str]) -> dict[str, str]:
        if any(not name or name != name.strip() or "," in name for name in value):
            raise ValueError("a name must not be empty, hold a comma, or start or end with a space")
        return value

    @field_validator("profile_schema", mode="before")
    @classmethod
    def _fillable(cls, value: object) -> object:
        if isinstance(schema := json_schema_of(value), dict):
            read_fields(schema)
        return schema

    @cached_property
    def profile_fields(self) -> list[SchemaField]:
        """The fields of `profile_schema`; none if there is no schema."""
        return read_fields(self.profile_schema) if self.profile_schema else []

    @cached_property
    def labels_hash(self) -> str:
        """Identifies the categories and the fields; empty if there are neither."""
        fields = [field.model_dump() for field in self.profile_fields]
        if not (fields or self.categories):
            return ""
        spelt = json.dumps([self.categories, fields], sort_keys=True)
        return hashlib.sha256(spelt.encode()).hexdigest()[:12]

    def enforce(self, limit: str, size: int, what: str) -> None:
        """Refuse `what` if its size is past the setting called `limit`."""
        allowed = getattr(self, limit)
        if size > allowed:
            raise LimitError(
                f"{what} is {size:,}, past the limit of {allowed:,}. Send less, or raise the "
                f"setting {limit} (MEMORIST_{limit.upper()})."
            )


def load_settings(given: Settings | Mapping[str, Any] | None, **arguments: object) -> Settings:
    """Arguments win over `given`, which wins over the environment."""
    if isinstance(given, Settings):
        given = {name: getattr(given, name) for name in given.model_fields_set}
    if not isinstance(given, Mapping | None):
        raise InvalidInputError("settings must be a dict or a memorist.Settings.")
    named = {name: value for name, value in arguments.items() if value is not None}
    values: dict[str, Any] = {str(name): value for name, value in (given or {}).items()} | named
    return Settings(**values)
