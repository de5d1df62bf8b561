"""Settings, read from arguments and `MEMORIST_*` variables."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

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
]
Ablation = Literal["atomic_fields", "links", "evolution", "link_retrieval"]
AGENT_NAMES: tuple[AgentName, ...] = get_args(AgentName)


class Settings(BaseSettings):
    """Each field is also a variable: `window_size` is `MEMORIST_WINDOW_SIZE`."""

    model_config = SettingsConfigDict(
        env_prefix="MEMORIST_", env_ignore_empty=True, extra="forbid", frozen=True
    )

    path: Path | None = None
    database_url: SecretStr | None = None
    chroma_url: str | None = Field(None, pattern=r"^https?://")
    embedder: str = Field(DEFAULT_EMBEDDER, min_length=1)
    timezone: str = "UTC"
    languages: Annotated[tuple[str, ...], NoDecode] = Field(("en",), min_length=1)
    policy: dict[str, Any] = {}

    model: str | None = Field(None, min_length=1)
    vision_model: str | None = Field(None, min_length=1)
    base_url: str | None = Field(None, pattern=r"^https?://")
    api_key: SecretStr | None = None
    agent_models: dict[AgentName, Any] = {}
    prompts_dir: Path | None = None
    timeout: PositiveFloat = Field(120, allow_inf_nan=False)
    transport_attempts: PositiveInt = 3
    max_output_tokens: PositiveInt = 4096

    window_size: PositiveInt = 40
    window_overlap: NonNegativeInt = 2
    window_chars: int = Field(12_000, ge=200)
    gate: Literal["corrected", "published"] = "corrected"
    coverage_check: bool = True
    max_attempts: PositiveInt = 5
    background: bool = True
    idle_seconds: float = Field(30, gt=0, le=1e9)

    poll_seconds: float = Field(2, gt=0, le=3600)
    worker_concurrency: int = Field(4, gt=0, le=256)
    stalled_seconds: float = Field(30, ge=1, le=86_400)
    consolidate_schedule: str | None = None
    tune_schedule: str | None = None
    tune_max_calls: NonNegativeInt = 200

    top_rating: float = Field(5, gt=0, allow_inf_nan=False)
    distilled_interactions: NonNegativeInt = 20
    ablations: frozenset[Ablation] = frozenset()

    index_batch: PositiveInt = 32
    exact_search_limit: NonNegativeInt = 4096
    max_open_collections: PositiveInt = 64
    max_cached_users: PositiveInt = 128
    max_cached_vectors: PositiveInt = 262_144

    max_message_bytes: PositiveInt = 1_000_000
    max_query_bytes: PositiveInt = 32_000
    max_batch: PositiveInt = 10_000
    max_id_chars: PositiveInt = 256
    max_k: PositiveInt = 1_000
    max_request_bytes: PositiveInt = 16_000_000
    max_image_pixels: PositiveInt = 200_000_000
    max_archive_member_bytes: PositiveInt = 2_000_000_000
    max_archive_ratio: PositiveInt = 100
    max_nesting: PositiveInt = 64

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

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, value: str) -> str:
        read_zone(value)
        return value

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
