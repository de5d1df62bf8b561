"""Memory for LangChain agents and LangGraph graphs."""

from memorist.domain.errors import MissingExtraError

try:
    import langchain.agents.middleware  # noqa: F401
except ImportError as error:
    raise MissingExtraError("memorist.langchain", "langchain") from error

from memorist.interfaces.langchain.middleware import MemoryMiddleware
from memorist.interfaces.langchain.nodes import MemoryNodes
from memorist.interfaces.langchain.retriever import MemoryRetriever
from memorist.interfaces.langchain.tools import memory_tools

__all__ = ["MemoryMiddleware", "MemoryNodes", "MemoryRetriever", "memory_tools"]
