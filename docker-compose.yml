# Postrider with Temporal and PostgreSQL on one machine. Fill in .env from .env.example, then:
#
#   docker compose up --build --detach
#
# Temporal and its UI have no sign-in here, so every port is published on loopback only.
name: postrider

x-temporal-tool: &temporal-tool
  image: temporalio/admin-tools:1.31.0
  volumes:
    - ./deploy:/deploy:ro

services:
  postgres:
    image: postgres:16
    restart: unless-stopped
    # Each of Temporal's four services has pools of its own.
    command: [postgres, -c, max_connections=200]
    environment:
      POSTGRES_USER: postrider
      POSTGRES_PASSWORD: &password ${POSTGRES_PASSWORD:?set it in .env; see .env.example}
      POSTGRES_DB: postrider
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, which the short-lived server of the first start does not listen on.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, postrider]
      interval: 3s
      retries: 40

  temporal-schema:
    <<: *temporal-tool
    command: [sh, /deploy/temporal-schema.sh]
    environment:
      SQL_PASSWORD: *password
    depends_on:
      postgres: { condition: service_healthy }

  temporal:
    image: temporalio/server:1.31.0
    restart: unless-stopped
    environment:
      DB: postgres12
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: postrider
      POSTGRES_PWD: *password
      BIND_ON_IP: 0.0.0.0
      # Fixed for good at the first start. The default of 4 leaves no room to grow.
      NUM_HISTORY_SHARDS: 64
      DYNAMIC_CONFIG_FILE_PATH: /deploy/temporal-dynamic-config.yml
      LOG_LEVEL: warn
    volumes:
      - ./deploy:/deploy:ro
    ports:
      - 127.0.0.1:7233:7233
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "7233"]
      interval: 3s
      retries: 40
    depends_on:
      temporal-schema: { condition: service_completed_successfully }

  temporal-namespace:
    <<: *temporal-tool
    command: [sh, /deploy/temporal-namespace.sh]
    environment: &temporal-client
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_NAMESPACE: default
    depends_on:
      temporal: { condition: service_healthy }

  temporal-ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      # Some browsers drop a secure cookie over plain HTTP, and then no signal can be sent.
      TEMPORAL_CSRF_COOKIE_INSECURE: "true"
    ports:
      - 127.0.0.1:8233:8080
    depends_on:
      temporal: { condition: service_healthy }

  postrider:
    build: .
    restart: unless-stopped
    # Requests in flight get 30 s to finish, and their results 5 s more to reach Temporal.
    stop_grace_period: 45s
    env_file:
      - { path: .env, required: false }
    environment:
      <<: *temporal-client
      POSTRIDER_DATABASE_URL: postgres://postrider:${POSTGRES_PASSWORD}@postgres/postrider
      POSTRIDER_API_KEY: ${POSTRIDER_API_KEY:?set it in .env; see .env.example}
      POSTRIDER_ENCRYPTION_KEY: ${POSTRIDER_ENCRYPTION_KEY:?set it in .env; see .env.example}
      POSTRIDER_SIGNING_SECRET: ${POSTRIDER_SIGNING_SECRET:?set it in .env; see .env.example}
      POSTRIDER_TEMPORAL_UI_URL: ${POSTRIDER_TEMPORAL_UI_URL:-http://127.0.0.1:8233}
    ports:
      - 127.0.0.1:8080:8080
    depends_on:
      postgres: { condition: service_healthy }
      temporal-namespace: { condition: service_completed_successfully }

volumes:
  postgres:
