"""Feeding a data set's published facts in where the extractor's reply would come from."""

import json
from typing import Any

from langchain_core.callbacks import CallbackManagerForLLMRun
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from memorist.evaluation.datasets.common import Fact


class ReplayedExtractor(BaseChatModel):
    """Replies with the published facts that cite the messages shown. It never sees a question."""

    facts: list[Fact]
    turns: dict[str, str]
    """Each turn's text by id. The published facts have no quotes, so they quote whole turns."""
    model_name: str = "replayed-observations"
    cache: bool = False

    @property
    def _llm_type(self) -> str:
        return self.model_name

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        if run_manager is None:
            raise ValueError("The replayed extractor needs a call's source_ids metadata.")
        shown = list(enumerate(run_manager.metadata["source_ids"], 1))
        facts = [
            {"text": fact.text, "messages": numbers, "quotes": self._quotes(fact)}
            for fact in self.facts
            if (numbers := [number for number, turn_id in shown if turn_id in fact.turn_ids])
        ]
        reply = AIMessage(json.dumps({"facts": facts, "topics": []}))
        return ChatResult(generations=[ChatGeneration(message=reply)])

    def _quotes(self, fact: Fact) -> list[str]:
        return [self.turns[id] for id in fact.turn_ids if id in self.turns]
