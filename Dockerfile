# One image runs `memorist serve`, `memorist worker` and `chroma run`. See docs/deployment.md.
FROM python:3.11-slim AS build

ARG EMBEDDER=all-MiniLM-L6-v2
ENV HF_HOME=/opt/models
WORKDIR /source
COPY . .
# The default embedder runs on ONNX Runtime, which spares the image PyTorch's gigabytes.
RUN pip install --no-cache-dir uv==0.13.15 \
    && extras=postgres,server \
    && if [ "$EMBEDDER" != all-MiniLM-L6-v2 ]; then extras=$extras,sentence-transformers; fi \
    && python -m venv --without-pip /opt/memorist \
    && uv pip install --no-cache --compile-bytecode --python /opt/memorist/bin/python \
        ".[$extras]"
# This checks the install and fetches the embedder, so that no container needs a model hub.
RUN /opt/memorist/bin/memorist doctor --path /source/trial --embedder "$EMBEDDER" \
    && chmod -R a+rX /opt/models

FROM python:3.11-slim

ARG EMBEDDER=all-MiniLM-L6-v2
RUN useradd --create-home --uid 10001 memorist && install -d -o memorist -m 700 /data
COPY --from=build /opt/memorist /opt/memorist
COPY --from=build /opt/models /opt/models
ENV PATH=/opt/memorist/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    HF_HOME=/opt/models \
    HF_HUB_OFFLINE=1 \
    MEMORIST_EMBEDDER=$EMBEDDER \
    MEMORIST_PATH=/data/memory
USER 10001
# Chroma reads ./.env on import, so any `--user` must be able to look here.
WORKDIR /tmp
EXPOSE 8765
ENTRYPOINT ["memorist"]
CMD ["serve", "--host", "0.0.0.0"]
