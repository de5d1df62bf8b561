"""LangChain and LangGraph parts. `memorist.langchain` is their public name."""
