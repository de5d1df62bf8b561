"""The default embedder on ONNX Runtime: sentence-transformers' vectors, without importing torch."""

import os
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from tokenizers import Encoding, Tokenizer

from memorist.domain.arrays import Vectors

_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
_MAX_TOKENS = 256
_DIMENSION = 384
# Small batches stay in the CPU's cache.
_BATCH_TOKENS = 512
# One more run of the model costs about as much as this many tokens of padding.
_PADDING_TOKENS = 22
# A usual chat turn stays below this, and is spared the second copy of the weights that bulk needs.
_BULK_TEXTS = 8


class MiniLM:
    def __init__(self) -> None:
        self._tokenizer = Tokenizer.from_file(str(_fetch("tokenizer.json")))
        self._tokenizer.enable_truncation(_MAX_TOKENS)
        self._tokenizer.no_padding()
        self._model = _fetch("onnx/model.onnx")
        self._on_all_cores = _session(self._model)
        self._on_one_core: onnxruntime.InferenceSession | None = None
        self._loading = threading.Lock()

    def encode(self, texts: list[str]) -> Vectors:
        encodings = [self._tokenizer.encode(text) for text in texts]
        plan = list(batches(list(map(len, encodings))))
        groups = [[encodings[index] for index in batch] for batch in plan]
        cores = os.cpu_count() or 1
        is_bulk = len(texts) >= _BULK_TEXTS and 1 < cores <= len(groups)
        pooled = self._side_by_side(groups, cores) if is_bulk else self._in_turn(groups)
        vectors = np.empty((len(texts), _DIMENSION), np.float32)
        for batch, rows in zip(plan, pooled, strict=True):
            vectors[batch] = rows
        return vectors

    def _in_turn(self, groups: list[list[Encoding]]) -> list[Vectors]:
        return [_mean_pooled(self._on_all_cores, group) for group in groups]

    def _side_by_side(self, groups: list[list[Encoding]], cores: int) -> list[Vectors]:
        """Encode batches in parallel, one on each core.

        Cores that share a batch wait for each other at every operator.
        """
        with self._loading:
            self._on_one_core = self._on_one_core or _session(self._model, threads=1)
        with ThreadPoolExecutor(cores, "memorist-embedder") as pool:
            try:
                pooled = pool.map(partial(_mean_pooled, self._on_one_core), groups)
            except RuntimeError:
                # No thread can start once the interpreter is exiting.
                return self._in_turn(groups)
            return list(pooled)


def _session(model: Path, threads: int = 0) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Between runs, idle threads would otherwise spin, taking cores from the app that we serve.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])


def _mean_pooled(session: onnxruntime.InferenceSession, encodings: list[Encoding]) -> Vectors:
    ids = np.zeros((len(encodings), len(encodings[0])), np.int64)
    mask = np.zeros_like(ids)
    for row, encoding in enumerate(encodings):
        ids[row, : len(encoding)] = encoding.ids
        mask[row, : len(encoding)] = 1
    inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
    states = session.run(None, inputs)[0]
    shares = (mask / mask.sum(axis=1, keepdims=True)).astype(np.float32)
    pooled: Vectors = np.einsum("btd,bt->bd", states, shares)
    return pooled


def batches(lengths: Sequence[int]) -> Iterator[list[int]]:
    """Group the indices of texts of similar length, the longest first in each group."""
    batch: list[int] = []
    width = padding = 0
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        padding += width - lengths[index]
        if batch and (padding > _PADDING_TOKENS or (len(batch) + 1) * width > _BATCH_TOKENS):
            yield batch
            batch = []
        if not batch:
            width, padding = lengths[index], 0
        batch.append(index)
    if batch:
        yield batch


def _fetch(filename: str) -> Path:
    """Download a model file and return its path. Once it is cached, no request is made."""
    cached = try_to_load_from_cache(_REPOSITORY, filename)
    return Path(cached if isinstance(cached, str) else hf_hub_download(_REPOSITORY, filename))
