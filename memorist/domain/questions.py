"""A question to tune on."""

from pydantic import BaseModel, ConfigDict

from memorist.domain.checks import DEFAULT_NAMESPACE, Owner


class TuningQuestion(BaseModel):
    """It has the ids of the sources that answer it, or the answer, or both."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    question: str
    evidence: list[str] = []
    answer: str | None = None
    user_id: str
    namespace: str = DEFAULT_NAMESPACE

    @property
    def owner(self) -> Owner:
        return Owner(self.user_id, self.namespace)
