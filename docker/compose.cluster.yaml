# A fleet on a Redis Cluster of three primaries and their replicas. See docs/scaling.md.
# It adds to compose.yaml, whose `redis` then serves as the broker:
#   docker compose --file compose.yaml --file compose.cluster.yaml up --detach

x-node: &node
  image: redis:7-alpine
  command: >-
    redis-server --port 6379 --bind 0.0.0.0 --requirepass "${REDIS_PASSWORD}" --masterauth "${REDIS_PASSWORD}"
    --cluster-enabled yes --cluster-node-timeout 5000 --cluster-require-full-coverage no
    --dir /data --appendonly yes --save ""
    --maxmemory ${REDIS_MAXMEMORY:-2gb} --maxmemory-policy noeviction
  environment:
    REDISCLI_AUTH: ${REDIS_PASSWORD}
  restart: unless-stopped
  healthcheck:
    test: [CMD, redis-cli, -e, -p, "6379", ping]
    interval: 5s
    start_period: 5m

x-on-cluster: &on-cluster
  environment:
    CELERIAC_REDIS_URL: redis+cluster://:${REDIS_PASSWORD}@172.29.0.11:6379,172.29.0.12:6379,172.29.0.13:6379
    CELERIAC_BROKER_URL: redis://:${REDIS_PASSWORD}@redis:6379/0
  depends_on:
    form-cluster:
      condition: service_completed_successfully

services:
  # The nodes know each other by address, so each keeps its own.
  node1: {<<: *node, volumes: ["node1:/data"], networks: {default: {ipv4_address: 172.29.0.11}}}
  node2: {<<: *node, volumes: ["node2:/data"], networks: {default: {ipv4_address: 172.29.0.12}}}
  node3: {<<: *node, volumes: ["node3:/data"], networks: {default: {ipv4_address: 172.29.0.13}}}
  node4: {<<: *node, volumes: ["node4:/data"], networks: {default: {ipv4_address: 172.29.0.14}}}
  node5: {<<: *node, volumes: ["node5:/data"], networks: {default: {ipv4_address: 172.29.0.15}}}
  node6: {<<: *node, volumes: ["node6:/data"], networks: {default: {ipv4_address: 172.29.0.16}}}

  form-cluster:
    image: redis:7-alpine
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    command:
      - sh
      - -c
      - >-
        redis-cli -h 172.29.0.11 -p 6379 cluster info | grep -q cluster_slots_assigned:16384 ||
        redis-cli --cluster create 172.29.0.11:6379 172.29.0.12:6379 172.29.0.13:6379
        172.29.0.14:6379 172.29.0.15:6379 172.29.0.16:6379 --cluster-replicas 1 --cluster-yes
    depends_on:
      node1: &healthy {condition: service_healthy}
      node2: *healthy
      node3: *healthy
      node4: *healthy
      node5: *healthy
      node6: *healthy

  worker: *on-cluster
  beat: *on-cluster
  flower: *on-cluster

networks:
  default:
    ipam:
      config: [{subnet: 172.29.0.0/16, ip_range: 172.29.128.0/17}]

volumes:
  node1:
  node2:
  node3:
  node4:
  node5:
  node6:
