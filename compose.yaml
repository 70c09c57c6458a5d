# Two nodes behind Caddy, on PostgreSQL with pgvector and on SeaweedFS. docs/scaling.md says how to start it.
name: afterchat

x-keys: &keys
  AWS_ACCESS_KEY_ID: afterchat
  AWS_SECRET_ACCESS_KEY: ${STORAGE_SECRET:?Put a long random word in .env}

x-node: &node
  build: {context: ., dockerfile: Containerfile}
  command: [serve, --host, 0.0.0.0, --no-runner, --drain, "5"]
  environment:
    <<: *keys
    AFTERCHAT_DATABASE_URL: postgresql://afterchat:${DATABASE_PASSWORD:?Put a long random word in .env}@database/afterchat
    AFTERCHAT_BUCKET: s3://afterchat
    AWS_ENDPOINT_URL: http://storage:8333
    AFTERCHAT_KEY_FILE: /keys/credentials.key
    AFTERCHAT_PUBLIC_URL: ${PUBLIC_URL:-http://localhost:8740}
    # Only the proxy can reach a node.
    AFTERCHAT_PROXIES: "*"
    AFTERCHAT_LOG: json
  volumes: [keys:/keys, models:/models]
  healthcheck:
    test: [CMD, python3, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8740/readyz')"]
    interval: 10s
    start_period: 60s
  depends_on:
    database: {condition: service_healthy}
    storage: {condition: service_started}
  stop_grace_period: 70s
  restart: unless-stopped

services:
  node-a: *node
  node-b: *node

  proxy:
    image: docker.io/library/caddy:2
    ports: [127.0.0.1:8740:8740]
    configs: [{source: caddy, target: /etc/caddy/Caddyfile}]
    restart: unless-stopped

  database:
    image: docker.io/pgvector/pgvector:pg18
    command: [postgres, -c, shared_buffers=1GB, -c, maintenance_work_mem=1GB]
    # An index is built in shared memory.
    shm_size: 2gb
    environment:
      POSTGRES_USER: afterchat
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD}
    volumes: [database:/var/lib/postgresql]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, afterchat]
      interval: 5s
    restart: unless-stopped

  storage:
    image: docker.io/chrislusf/seaweedfs:4.18
    command: [server, -s3, -dir=/data, -master.telemetry=false]
    environment: *keys
    volumes: [storage:/data]
    restart: unless-stopped

configs:
  caddy:
    content: |
      {
        servers {
          trusted_proxies static private_ranges
        }
      }
      :8740 {
        reverse_proxy node-a:8740 node-b:8740 {
          header_up X-Forwarded-For {client_ip}
          health_uri /readyz
          health_interval 2s
          lb_try_duration 10s
        }
      }

volumes: {database: {}, storage: {}, keys: {}, models: {}}
