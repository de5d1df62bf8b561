"""`recall` as a LangChain retriever."""

import asyncio
from typing import Any, Unpack

from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableConfig

from memorist.domain import checks
from memorist.domain.blocks import defused
from memorist.domain.errors import InvalidInputError
from memorist.domain.results import Hit
from memorist.interfaces.langchain.binding import Binding, Options, Run
from memorist.interfaces.turns import as_query
from memorist.memory import Memory, SearchOptions


class MemoryRetriever(BaseRetriever):
    """A LangChain retriever that searches the memory of the run's user with `recall`.

    Args:
        memory: A `Memory` or a `RemoteMemory`.
        k: The most documents to return.
        filters: What narrows every search, as for `recall`.
        **options: `user_id`, `namespace`, `mode`, `on_error` and others. See `Options`.

    Raises:
        InvalidInputError: An argument or option cannot be used.
    """

    _binding: Binding
    _search: dict[str, Any]

    def __init__(
        self,
        memory: Memory,
        *,
        k: int = 10,
        filters: SearchOptions | None = None,
        **options: Unpack[Options],
    ) -> None:
        super().__init__()
        self._binding = Binding(memory, options)
        self._search = {**(filters or {}), "k": checks.read_count(k, "k")}

    # A retriever's hooks are not given the call's config, so the run is read here.
    def invoke(
        self, input: str, config: RunnableConfig | None = None, **kwargs: Any
    ) -> list[Document]:
        """Search the memory of the run's user.

        Args:
            input: The query.
            config: The run's config, whose `configurable` may name the `user_id`.
            **kwargs: `k` and filters, for this call alone.

        Returns:
            A document for each hit, with the hit's other fields as its metadata; none if memory is
                off or down.

        Raises:
            InvalidInputError: The run has no `user_id`, or a filter cannot be used.
        """
        return super().invoke(input, config, run=self._binding.run(config), **kwargs)

    async def ainvoke(
        self, input: str, config: RunnableConfig | None = None, **kwargs: Any
    ) -> list[Document]:
        """Search for `input` as `invoke` does, with the same `config` and `kwargs`, in a thread."""
        return await super().ainvoke(input, config, run=self._binding.run(config), **kwargs)

    def _get_relevant_documents(
        self, query: str, *, run_manager: object, run: Run | None = None, **search: Any
    ) -> list[Document]:
        if not run:
            return []
        if "user_id" in search or "user_id" in self._search:
            raise InvalidInputError("user_id is not a filter. Put it in the run's config.")
        search.pop("verbose", None)
        arguments = run.narrowed({"namespace": run.namespace, **self._search, **search})
        asked = as_query(query) if isinstance(query, str) else query
        try:
            hits = self._binding.memory.recall(asked, user_id=run.user_id, **arguments)
        except InvalidInputError:
            raise
        except Exception as error:
            self._binding.report(error, "No memories were retrieved")
            return []
        return list(map(_document, hits))

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: object, **search: Any
    ) -> list[Document]:
        find = self._get_relevant_documents
        return await asyncio.to_thread(find, query, run_manager=run_manager, **search)


def _document(hit: Hit) -> Document:
    metadata = hit.model_dump(mode="json", exclude={"text"})
    return Document(defused(hit.text), id=hit.id, metadata=metadata)
