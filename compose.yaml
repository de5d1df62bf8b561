# Memorist on PostgreSQL and a Chroma server. docs/deployment.md says what to put in .env.
name: memorist

x-image: &image
  build:
    context: .
    args:
      EMBEDDER: ${MEMORIST_EMBEDDER:-all-MiniLM-L6-v2}
  init: true
  restart: unless-stopped

x-settings: &settings
  MEMORIST_DATABASE_URL: postgresql://memorist@postgres/memorist
  PGPASSWORD: &password ${POSTGRES_PASSWORD:?Put it in .env, as docs/deployment.md shows}
  MEMORIST_CHROMA_URL: http://chroma:8000

x-memorist: &memorist
  <<: *image
  # Any other MEMORIST_* setting, such as the model and its key.
  env_file:
    - path: .env
      required: false
  networks: [default, stores]
  depends_on:
    postgres:
      condition: service_healthy
    chroma:
      condition: service_healthy
  # A server gives its calls 30 seconds to finish.
  stop_grace_period: 45s

services:
  server:
    <<: *memorist
    command: [serve, --host, 0.0.0.0, --allow-host, server, --allow-host, "${SERVER_NAME:-localhost}"]
    environment:
      <<: *settings
      MEMORIST_SERVER_KEYS: ${MEMORIST_SERVER_KEYS:?Put it in .env, as docs/deployment.md shows}
    ports:
      - 127.0.0.1:${SERVER_PORTS:-8765}:8765
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8765/health', trust_env=False).raise_for_status()"]
      interval: 10s
      start_period: 30s

  worker:
    <<: *memorist
    profiles: [worker]
    command: [worker]
    # It finishes the model calls under way. A kill loses nothing but their cost.
    stop_grace_period: 2m
    environment: *settings

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: memorist
      POSTGRES_PASSWORD: *password
    shm_size: 256mb
    networks: [stores]
    volumes:
      - ledger:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that sets up a new volume answers on its socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, memorist]
      interval: 5s
      start_period: 30s

  # From Memorist's image, so that the server is of the client's version.
  chroma:
    <<: *image
    entrypoint: [chroma]
    command: [run, --host, 0.0.0.0, --port, "8000", --path, /data/chroma]
    networks: [stores]
    volumes:
      - index:/data
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8000/api/v2/heartbeat', trust_env=False).raise_for_status()"]
      interval: 10s
      start_period: 30s

networks:
  # Chroma has no authentication, so only Memorist's own containers may reach it.
  stores:
    internal: true

volumes:
  ledger:
  index:
