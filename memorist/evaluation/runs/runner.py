"""Running a data set through Memorist and the baselines."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack

from memorist.domain.errors import InvalidInputError
from memorist.domain.results import Receipt, Usage
from memorist.domain.settings import Settings
from memorist.evaluation.datasets.common import Conversation, Dataset
from memorist.evaluation.judging import side_by_side
from memorist.evaluation.runs import scratch
from memorist.evaluation.runs.baselines import Baselines
from memorist.evaluation.runs.contexts import score_context
from memorist.evaluation.runs.outcomes import (
    DEPTHS,
    PLAIN,
    WITH_NOTES,
    NoteCounts,
    QuestionResult,
    Reply,
    Run,
)
from memorist.evaluation.runs.replay import ReplayedExtractor
from memorist.evaluation.runs.vectors import SharedVectors
from memorist.memory import Memory
from memorist.prompt_tests.progress import Advance, Progress, counting
from memorist.stores.embedder import Embedder

# Conversations whose stores are open at once, so that their questions can be asked together.
_MOST_OPEN = 10


class Runner:
    """Each conversation is run with no model, and again with notes if anything writes them."""

    def __init__(
        self,
        dataset: Dataset,
        settings: Settings,
        *,
        replay: bool = False,
        on_servers: bool = False,
        workers: int = 1,
    ) -> None:
        if on_servers:
            scratch.check_servers(settings)
        self._settings, self._replay, self._on_servers = settings, replay, on_servers
        self._vectors = SharedVectors(settings.embedder, settings)
        self._workers, self._watch = workers, scratch.UsageWatch()
        agents = scratch.model_names(settings)
        self._distils = replay or "extractor" in agents
        self._answers = "responder" in agents and not any(
            asked.is_request for one in dataset.conversations for asked in one.questions
        )
        self._conversations = [
            conversation
            for conversation in dataset.conversations
            if any(self._answers or asked.counts_for_recall for asked in conversation.questions)
        ]
        if not self._conversations:
            raise InvalidInputError(
                f"No question in this part of {dataset.name} has its evidence among the turns. "
                "Raise --sessions or --questions, or check that the file labels its evidence."
            )
        if replay:
            dataset.require_facts()

    def run(self, progress: Progress | None = None) -> Run:
        sessions = sum(len(one.sessions) for one in self._conversations)
        questions = [question for one in self._conversations for question in one.questions]
        each_pass = sessions + sum(question.counts_for_recall for question in questions)
        advance = counting(
            progress, each_pass * (1 + self._distils) + len(questions) * self._answers
        )
        run = Run(notes=NoteCounts() if self._distils else None)
        together = min(self._workers, _MOST_OPEN) if self._answers else 1
        for start in range(0, len(self._conversations), together):
            self._run_together(self._conversations[start : start + together], run, advance)
            # Conversations share few texts, and all their vectors would fill the memory.
            self._vectors = SharedVectors(self._settings.embedder, self._settings)
        return run

    def _run_together(
        self, conversations: Sequence[Conversation], run: Run, advance: Advance
    ) -> None:
        def answer(job: tuple[Memory, Conversation, QuestionResult]) -> Usage:
            memory, conversation, outcome = job
            asked = outcome.question
            # A fixed "today" keeps the prompt, and so its cached reply, the same on any day.
            today = asked.asked_at or conversation.ended_at
            given = memory.answer(asked.text, user_id=scratch.USER, as_of=today, learn=False)
            outcome.reply = Reply.of(given, asked, tokens_estimated=self._watch.estimated)
            advance()
            return given.usage

        jobs = []
        with ExitStack() as stores:
            for one in conversations:
                outcomes = [
                    QuestionResult(conversation=one.id, held_out=one.held_out, question=asked)
                    for asked in one.questions
                ]
                if self._distils:
                    self._without_notes(one, outcomes, advance)
                memory = stores.enter_context(self._open(one))
                self._in_full(memory, one, outcomes, run, advance)
                self._by_baselines(one, outcomes)
                run.outcomes += outcomes
                jobs += [(memory, one, outcome) for outcome in outcomes]
            if self._answers:
                run.usage = sum(side_by_side(answer, jobs, self._workers), run.usage)

    def _without_notes(
        self, conversation: Conversation, outcomes: list[QuestionResult], advance: Advance
    ) -> None:
        with scratch.scratch_memory(
            scratch.without_models(self._settings), self._vectors, on_servers=self._on_servers
        ) as memory:
            _store(memory, conversation, advance)
            _search(memory, conversation, outcomes, PLAIN, advance)

    def _open(self, conversation: Conversation) -> AbstractContextManager[Memory]:
        settings = self._settings
        if self._replay:
            turns = {turn.id: turn.text for turn in conversation.turns}
            extractor = ReplayedExtractor(facts=conversation.facts, turns=turns)
            settings = scratch.with_agent_model(settings, "extractor", extractor)
        return scratch.scratch_memory(
            settings, self._vectors, on_servers=self._on_servers, callbacks=[self._watch]
        )

    def _in_full(
        self,
        memory: Memory,
        conversation: Conversation,
        outcomes: list[QuestionResult],
        run: Run,
        advance: Advance,
    ) -> None:
        receipt = _store(memory, conversation, advance)
        run.usage += receipt.usage
        if run.notes is not None:
            _count_notes(run.notes, memory, conversation, receipt)
        _search(memory, conversation, outcomes, WITH_NOTES if self._distils else PLAIN, advance)

    def _by_baselines(self, conversation: Conversation, outcomes: list[QuestionResult]) -> None:
        texts = {
            turn.id: f"{turn.speaker}: {turn.text}" if turn.speaker else turn.text
            for turn in conversation.turns
        }
        baselines = Baselines(texts, Embedder(self._vectors), self._settings.languages)
        for outcome in outcomes:
            if outcome.question.counts_for_recall:
                outcome.rankings |= baselines.rank(outcome.question.text, max(DEPTHS))


def _store(memory: Memory, conversation: Conversation, advance: Advance) -> Receipt:
    receipt = Receipt()
    for session in conversation.sessions:
        receipt += scratch.remember_session(memory, session)
        advance()
    return receipt


def _search(
    memory: Memory,
    conversation: Conversation,
    outcomes: list[QuestionResult],
    system: str,
    advance: Advance,
) -> None:
    texts = {turn.id: turn.text for turn in conversation.turns}
    for outcome in outcomes:
        if outcome.question.counts_for_recall:
            outcome.rankings[system] = scratch.recall_sources(memory, outcome.question, max(DEPTHS))
            outcome.contexts[system] = score_context(memory, outcome.question, texts)
            advance()


def _count_notes(
    counts: NoteCounts, memory: Memory, conversation: Conversation, receipt: Receipt
) -> None:
    said = {turn.id: turn.text for turn in conversation.turns}
    notes = memory.notes(user_id=scratch.USER)
    counts.notes += len(notes)
    counts.grounded += sum(
        any(quote.text and quote.text in said.get(quote.source_id, "") for quote in note.quotes)
        for note in notes
    )
    counts.refused_as_ungrounded += sum(e.reason.startswith("ungrounded") for e in receipt.skipped)
    counts.turns_not_distilled += sum(
        work.stage == "extract" for work in memory.pending(user_id=scratch.USER)
    )
