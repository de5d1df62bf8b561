"""A plain `openai` client that gains memory by changing its base URL.

memorist serve --port 8765
python examples/openai_proxy.py MODEL
"""

import os
import sys

from openai import OpenAI

client = OpenAI(
    base_url=os.environ.get("MEMORIST_URL", "http://127.0.0.1:8765") + "/v1",
    # The server holds the model's key. This one is for the server, if it asks for any.
    api_key=os.environ.get("MEMORIST_SERVER_KEY", "none"),
)


def chat(model: str, user: str, text: str) -> None:
    """A new thread each time, so only memory can connect one message with the next."""
    print(f"{user}: {text}\nassistant: ", end="")
    for chunk in client.chat.completions.create(
        model=model, user=user, messages=[{"role": "user", "content": text}], stream=True
    ):
        if chunk.choices:
            print(chunk.choices[0].delta.content or "", end="", flush=True)
    print()


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("Name the model: python examples/openai_proxy.py MODEL")
    chat(sys.argv[1], "ana", "I am allergic to peanuts.")
    chat(sys.argv[1], "ana", "Suggest a snack.")
    chat(sys.argv[1], "ben", "Suggest a snack.")
