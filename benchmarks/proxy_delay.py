"""Measure the delay that the proxy adds to a chat turn, with 50 clients at once.

    python -m benchmarks.proxy_delay [embedded] [postgres]

Each client is a user with 20 stored messages. The model is a stand-in on loopback that answers at
once. The same requests go straight to it, and that median is taken off.
"""

import random
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import islice
from tempfile import TemporaryDirectory
from unittest.mock import patch

import httpx
import numpy as np

from memorist.evaluation.bench import texts
from tests.support.cluster import Chroma, Postgres
from tests.support.serving import serve_command
from tests.support.upstream import Upstream

CLIENTS, STORED, TURNS = 50, 20, 3
# The mean pause before each turn, in seconds: people who chat, then clients that never pause.
PAUSES = 10, 0


def chat(http: httpx.Client, url: str, pause: float) -> tuple[list[float], Counter[int]]:
    """Return each turn's milliseconds, and how often each status came."""
    asked = list(islice(texts.questions(seed=int(pause)), CLIENTS * TURNS))

    def client(number: int) -> list[tuple[float, int]]:
        chance, taken = random.Random(number), []
        for question in asked[number::CLIENTS]:
            time.sleep(chance.uniform(0, 2 * pause))
            said = [{"role": "user", "content": question}]
            body, began = {"model": "m", "user": str(number), "messages": said}, time.perf_counter()
            status = http.post(f"{url}/chat/completions", json=body).status_code
            taken.append(((time.perf_counter() - began) * 1000, status))
        return taken

    with ThreadPoolExecutor(CLIENTS) as pool:
        turns = [turn for taken in pool.map(client, range(CLIENTS)) for turn in taken]
    return [ms for ms, _ in turns], Counter(status for _, status in turns)


def measure(store: str) -> None:
    with ExitStack() as stack:
        stack.enter_context(patch.object(Upstream, "request_queue_size", 2 * CLIENTS))
        model = stack.enter_context(Upstream())
        settings = {"MEMORIST_BASE_URL": model.url}
        if store == "postgres":
            settings["MEMORIST_DATABASE_URL"] = stack.enter_context(Postgres()).new_database()
            settings["MEMORIST_CHROMA_URL"] = stack.enter_context(Chroma()).url
        stack.enter_context(patch.dict("os.environ", settings))
        _, url = stack.enter_context(serve_command(stack.enter_context(TemporaryDirectory())))
        limits = httpx.Limits(max_keepalive_connections=0)
        http = stack.enter_context(httpx.Client(timeout=120, limits=limits))
        for number, session in enumerate(islice(texts.sessions(turns=STORED), CLIENTS)):
            whose = {"user_id": str(number)}
            said = [turn.text for turn in session.turns]
            http.post(f"{url}/v1/remember", json=whose | {"messages": said}).raise_for_status()
        http.post(f"{url}/v1/context", json=whose | {"query": "Who am I?"}).raise_for_status()
        direct = np.median(chat(http, model.url, 0.5)[0])
        for pause in PAUSES:
            taken, statuses = chat(http, f"{url}/v1", pause)
            p50, p95 = np.percentile(taken, [50, 95]) - direct
            print(f"{store}, pause {pause} s: p50 {p50:.0f} ms, p95 {p95:.0f} ms, {dict(statuses)}")
        metrics = http.get(f"{url}/metrics").text.splitlines()
        print(*(line for line in metrics if line.startswith("memorist") and "faults_total" in line))


if __name__ == "__main__":
    for chosen in sys.argv[1:] or ("embedded", "postgres"):
        measure(chosen)
