# The server, its database, and a TLS proxy. See docs/deployment.md.
name: earmark

services:
  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: earmark
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?set it in .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # By TCP, as the image's first start runs a passing server on its socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=earmark]
      interval: 5s
      retries: 12

  server:
    build: ..
    restart: unless-stopped
    command: [serve, --host, 0.0.0.0, --allow-host, "${EARMARK_HOST:?set it in .env}"]
    environment:
      EARMARK_GALLERY: postgresql://earmark@database/earmark
      PGPASSWORD: ${DATABASE_PASSWORD:?set it in .env}
      FORWARDED_ALLOW_IPS: "*" # only the proxy can reach it, and tells each client's address
    volumes:
      - keys:/var/lib/earmark
      - backups:/var/backups/earmark
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 60s
    depends_on:
      database: {condition: service_healthy}

  proxy:
    image: nginx:stable
    restart: unless-stopped
    ports: ["${HTTPS_PORT:-443}:443"]
    volumes:
      - ./nginx.conf:/etc/nginx/conf.d/default.conf:ro
      - ./tls:/etc/nginx/tls:ro
    depends_on:
      server: {condition: service_healthy, restart: true}

volumes:
  database:
  keys:
  backups:
