"""Memory for LangChain agents and LangGraph graphs."""

from memorist.interfaces.langchain.middleware import MemoryMiddleware
from memorist.interfaces.langchain.nodes import MemoryNodes
from memorist.interfaces.langchain.retriever import MemoryRetriever
from memorist.interfaces.langchain.tools import memory_tools

__all__ = ["MemoryMiddleware", "MemoryNodes", "MemoryRetriever", "memory_tools"]
