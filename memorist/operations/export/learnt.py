"""Which of an export's policies, feedback and reranker a namespace takes."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from memorist.domain.results import PolicyVersion, ReceiptEntry
from memorist.operations.export.read import Section
from memorist.stores.ledger import learning, policies
from memorist.stores.ledger.learning import Feedback
from memorist.stores.ledger.ledger import Ledger

KEPT = "the store holds a different version, which stands"


@dataclass
class Withheld:
    """What a restore leaves out of a namespace, which nothing learnt may bring in."""

    any_text: bool
    """Whether `redact` changed any text, or the store has forgotten any since the export."""
    touches: Callable[[Feedback], bool]


@dataclass
class Learnt:
    """What to write of a namespace's learning."""

    policies: list[PolicyVersion] = field(default_factory=list)
    log: list[Feedback] | None = None
    """The whole log of feedback, if it changes."""
    reranker: learning.Saved | None = None
    relearn: bool = False
    """Whether a reranker must be learnt from the log, in place of the export's."""
    skipped: list[ReceiptEntry] = field(default_factory=list)

    @property
    def is_empty(self) -> bool:
        return not (self.policies or self.log or self.reranker)


def plan_learning(
    ledger: Ledger, section: Section, feedback: Collection[Feedback], withheld: Withheld
) -> Learnt:
    """Decide what to take. `feedback` is the export's, as `redact` leaves it."""
    learnt, given = Learnt(), list(section.policy_versions.values())
    later = policies.continuing(ledger.connection, ledger.scope.key, given)
    if later is None:
        learnt.skipped.append(ReceiptEntry(id="policy", reason=KEPT))
    else:
        learnt.policies = list(map(policies.without_words, later)) if withheld.any_text else later

    own = learning.read_log(ledger)
    log, left_out = _merge_logs(own, feedback, withheld.touches)
    learnt.log = None if log == own else log
    if count := left_out + len(section.feedback) - len(feedback):
        reason = f"feedback that may touch forgotten or redacted text ({count:,})"
        learnt.skipped.append(ReceiptEntry(id="feedback", reason=reason))

    for reranker in section.rerankers.values():
        if (held := learning.load(ledger)) or learning.needs_rebuild(ledger):
            if not held or reranker != type(reranker).of(held):
                learnt.skipped.append(ReceiptEntry(id="reranker", reason=KEPT))
        # Its weights are sums over the vectors of every query and candidate that it was taught.
        elif not withheld.any_text and log == list(section.feedback.values()):
            learnt.reranker = reranker.saved
        else:
            learnt.relearn = learnt.log is not None
            reason = "it was taught with text or feedback that does not hold in this store"
            learnt.skipped.append(ReceiptEntry(id="reranker", reason=reason))
    return learnt


def write_learning(ledger: Ledger, learnt: Learnt) -> None:
    policies.append(ledger.connection, ledger.scope.key, learnt.policies)
    if learnt.log:
        learning.replace_log(ledger, learnt.log)
    if learnt.reranker:
        learning.save(ledger, learnt.reranker)
    if learnt.relearn:
        learning.mark_for_rebuild(ledger)


def _merge_logs(
    own: Sequence[Feedback], given: Collection[Feedback], touches: Callable[[Feedback], bool]
) -> tuple[list[Feedback], int]:
    """Return the export's log and then the store's further entries; and how many were left out."""
    places = defaultdict(list)
    for place, entry in enumerate(own):
        places[_said(entry)].append(place)
    unmatched, merged, left_out = dict(enumerate(own)), [], 0
    for entry in given:
        if matches := places[_said(entry)]:
            merged.append(unmatched.pop(matches.pop(0)))
        elif touches(entry):
            left_out += 1
        else:
            merged.append(entry)
    if len(merged) + len(unmatched) == len(own):
        return list(own), left_out
    return [*merged, *unmatched.values()][-learning.MOST_LOGGED :], left_out


def _said(entry: Feedback) -> str:
    return entry.model_dump_json(exclude={"undone"})
