# One web process, two workers and PostgreSQL. See docs/operating.md.
name: mini-ork

x-mini-ork: &mini-ork
  image: mini-ork
  pull_policy: never
  restart: unless-stopped
  env_file: mini-ork.env
  environment:
    MINI_ORK_DB: postgres://ork:${POSTGRES_PASSWORD:?put one of letters and digits in deploy/.env}@postgres/ork
    MINI_ORK_EVIDENCE_URL: file:///var/lib/evidence
    MINI_ORK_PRIVATE_KEY_FILE: /run/secrets/app-key
  secrets: [app-key]
  volumes:
    - ./config:/etc/mini-ork:ro
    - evidence:/var/lib/evidence
    # Each container has a run home of its own, which holds only copies and caches.
    - /var/lib/mini-ork
  read_only: true
  tmpfs: ["/tmp:exec"]
  cap_drop: [ALL]
  depends_on:
    postgres: {condition: service_healthy}

services:
  web:
    <<: *mini-ork
    command: ["serve", "--listen", "0.0.0.0:8080", "--workers", "0", "--config", "/etc/mini-ork"]
    # For a proxy on this host that adds HTTPS.
    ports: ["127.0.0.1:8080:8080"]
    security_opt: ["no-new-privileges:true"]

  worker:
    <<: *mini-ork
    command: ["worker", "--listen", "0.0.0.0:8080", "--drain", "10m", "--retain", "30d", "--config", "/etc/mini-ork"]
    scale: 2
    stop_grace_period: 11m
    security_opt:
      - no-new-privileges:true
      # The sandbox makes namespaces, mounts in them, and needs a /proc with nothing laid over it.
      - seccomp=unconfined
      - apparmor=unconfined
      - systempaths=unconfined

  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: ork
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["database:/var/lib/postgresql"]
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "ork"]
      interval: 5s

secrets:
  app-key: {file: app.pem}

volumes:
  database:
  evidence:
