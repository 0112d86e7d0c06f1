# Put SECRET_KEY, POSTGRES_PASSWORD and your other settings in a file .env beside this one.
services:
  interlock:
    build: .
    env_file: .env
    environment:
      SECRET_KEY: ${SECRET_KEY:?Make one with openssl rand -hex 32}
      DATABASE_URL: postgres://interlock:${POSTGRES_PASSWORD:?Make one with openssl rand -hex 16}@postgres/interlock
      REDIS_URL: redis://redis
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["downloads:/home/interlock/.cache"]
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_started}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
    init: true
    stop_grace_period: 20s
    restart: unless-stopped
  postgres:
    image: pgvector/pgvector:pg18
    environment:
      POSTGRES_USER: interlock
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, interlock]
      interval: 2s
      retries: 30
    restart: unless-stopped
  redis:
    image: redis:8
    command: [redis-server, --save, ""]
    restart: unless-stopped
volumes:
  downloads:
  postgres:
