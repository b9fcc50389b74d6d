# It has been linted, and never run. See docs/guides/operating.md.
name: robotlab

services:
  robotlab:
    build: ..
    restart: unless-stopped
    # It passes signals on, and reaps the programs that a deploy leaves behind.
    init: true
    # Longer than server.grace.
    stop_grace_period: 90s
    depends_on:
      postgres:
        condition: service_healthy
    # Your services' secrets, which robotlab.toml names as ${SLACK_BOT_TOKEN} and so on.
    env_file: .env
    environment:
      PGPASSWORD: ${POSTGRES_PASSWORD:?Set it in deploy/.env}
    # Only for a proxy on this machine, which adds TLS.
    ports:
      - 127.0.0.1:8080:8080
    volumes:
      - ./config:/etc/robotlab:ro
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]

  postgres:
    image: postgres:17
    restart: unless-stopped
    user: postgres
    stop_grace_period: 60s
    environment:
      POSTGRES_USER: robotlab
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in deploy/.env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that makes the database at first has only a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, robotlab]
      interval: 5s
      start_period: 60s

volumes:
  database:
