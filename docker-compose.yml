# A standing cluster, and one experiment on it for each `docker compose up`.
# See docs/guide/compose.md, and .env.example for the variables.
name: veilmesh

x-confined: &confined
  # The choice of torch is in the tag, so that `up` builds an image when it changes.
  # The tag `local` may be left from the first release, whose image cannot run this file.
  image: ${COMPOSE_PROJECT_NAME:-veilmesh}:local-torch-${VEILMESH_TORCH:-false}
  pull_policy: never  # `up` builds it once; a rebuild on every `up` could recreate the roles
  read_only: true
  tmpfs: ["/tmp:mode=1777"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-role: &role
  <<: *confined
  init: true  # so that a role that is still starting also stops on SIGTERM
  restart: unless-stopped
  depends_on:
    init: {condition: service_completed_successfully}

x-peer: &peer
  <<: *role
  # A peer reads its certificate, policy and list of data sets when it starts.
  # Compose recreates a container whose labels have changed.
  labels:
    veilmesh.folder: ${VEILMESH_FOLDER:-}
    veilmesh.data: ${VEILMESH_DATA:-} ${VEILMESH_FRIENDS:-}
    veilmesh.dataset: ${VEILMESH_DATASET:-}
    veilmesh.protocol: ${VEILMESH_PROTOCOL:-}
    veilmesh.undirected: ${VEILMESH_UNDIRECTED:-}
    veilmesh.reading: ${VEILMESH_COLUMNS:-} ${VEILMESH_LAYOUT:-} ${VEILMESH_DATE_ORDER:-} ${VEILMESH_SKIP_BAD_ROWS:-}
    veilmesh.budget: ${VEILMESH_BUDGET:-}
    veilmesh.servers: ${VEILMESH_KEYSERVERS:-} ${VEILMESH_NOISE:-}

x-health: &health
  interval: 60s
  timeout: 15s
  start_period: 30s

x-one-shot: &one-shot
  <<: *confined
  restart: "no"
  # Root only to take two identities: the host user's for their files, the image's for the work.
  user: "0:0"
  cap_add: [SETUID, SETGID]
  environment:
    VEILMESH_DATA: ${VEILMESH_DATA:-}
    VEILMESH_LABELS: ${VEILMESH_LABELS:-}
    VEILMESH_ITEMS: ${VEILMESH_ITEMS:-}
    VEILMESH_TEST: ${VEILMESH_TEST:-}
    VEILMESH_PARTNER: ${VEILMESH_PARTNER:-}
    VEILMESH_FRIENDS: ${VEILMESH_FRIENDS:-}
    VEILMESH_COLUMNS: ${VEILMESH_COLUMNS:-}
    VEILMESH_LAYOUT: ${VEILMESH_LAYOUT:-}
    VEILMESH_DATE_ORDER: ${VEILMESH_DATE_ORDER:-}
    VEILMESH_SKIP_BAD_ROWS: ${VEILMESH_SKIP_BAD_ROWS:-}
    VEILMESH_DATASET: ${VEILMESH_DATASET:-}
    VEILMESH_PROTOCOL: ${VEILMESH_PROTOCOL:-}
    VEILMESH_EPSILON: ${VEILMESH_EPSILON:-}
    VEILMESH_UNDIRECTED: ${VEILMESH_UNDIRECTED:-}
    VEILMESH_BUDGET: ${VEILMESH_BUDGET:-}
    VEILMESH_KEYSERVERS: ${VEILMESH_KEYSERVERS:-}
    VEILMESH_NOISE: ${VEILMESH_NOISE:-}
    COMPOSE_PROFILES: ${COMPOSE_PROFILES:-}

x-inputs: &inputs
  type: bind
  source: ${VEILMESH_FOLDER:-.}
  target: /host/inputs
  read_only: true
  bind: {create_host_path: false}

services:
  init:
    <<: *one-shot
    build:
      context: .
      args:
        BASE_IMAGE: ${VEILMESH_BASE_IMAGE:-python:3.11-slim}
        TORCH: ${VEILMESH_TORCH:-false}
        TORCH_INDEX: ${VEILMESH_TORCH_INDEX:-}
    network_mode: none
    command:
      - python
      - -m
      - veilmesh.sim.compose
      - init
      - --cluster=/cluster
      - --host=/host
      - --keyserver=keyserver:7401
      - --keyserver=keyserver-2:7401
      - --keyserver=keyserver-3:7401
      - --keyserver=keyserver-4:7401
      - --keyserver=keyserver-5:7401
      - --collector=collector:7402
      - --peer=peer-1=peer-1:7411
      - --peer=peer-2=peer-2:7411
      - --peer=peer-3=peer-3:7411
    volumes:
      - authority:/cluster/authority
      - operator:/cluster/operator
      - keyserver:/cluster/keyserver
      - keyserver-2:/cluster/keyserver-2
      - keyserver-3:/cluster/keyserver-3
      - keyserver-4:/cluster/keyserver-4
      - keyserver-5:/cluster/keyserver-5
      - collector:/cluster/collector
      - peer-1:/cluster/peer-1
      - peer-2:/cluster/peer-2
      - peer-3:/cluster/peer-3
      - *inputs

  keyserver:
    <<: *role
    hostname: keyserver
    command: [veilmesh, keyserver, /cluster/keyserver]
    volumes: ["keyserver:/cluster/keyserver"]
    healthcheck:
      <<: *health
      test: [CMD, veilmesh, health, /cluster/keyserver]

  keyserver-2:
    <<: *role
    profiles: [keyservers-2, keyservers-3, keyservers-4, keyservers-5]
    hostname: keyserver-2
    command: [veilmesh, keyserver, /cluster/keyserver-2]
    volumes: ["keyserver-2:/cluster/keyserver-2"]
    healthcheck:
      <<: *health
      test: [CMD, veilmesh, health, /cluster/keyserver-2]

  keyserver-3:
    <<: *role
    profiles: [keyservers-3, keyservers-4, keyservers-5]
    hostname: keyserver-3
    command: [veilmesh, keyserver, /cluster/keyserver-3]
    volumes: ["keyserver-3:/cluster/keyserver-3"]
    healthcheck:
      <<: *health
      test: [CMD, veilmesh, health, /cluster/keyserver-3]

  keyserver-4:
    <<: *role
    profiles: [keyservers-4, keyservers-5]
    hostname: keyserver-4
    command: [veilmesh, keyserver, /cluster/keyserver-4]
    volumes: ["keyserver-4:/cluster/keyserver-4"]
    healthcheck:
      <<: *health
      test: [CMD, veilmesh, health, /cluster/keyserver-4]

  keyserver-5:
    <<: *role
    profiles: [keyservers-5]
    hostname: keyserver-5
    command: [veilmesh, keyserver, /cluster/keyserver-5]
    volumes: ["keyserver-5:/cluster/keyserver-5"]
    healthcheck:
      <<: *health
      test: [CMD, veilmesh, health, /cluster/keyserver-5]

  collector:
    <<: *role
    hostname: collector
    command: [veilmesh, collector, /cluster/collector]
    volumes: ["collector:/cluster/collector"]
    healthcheck:
      <<: *health
      test: [CMD, veilmesh, health, /cluster/collector]

  peer-1:
    <<: *peer
    hostname: peer-1
    command: [veilmesh, peer, /cluster/peer-1]
    volumes: ["peer-1:/cluster/peer-1"]
    healthcheck:
      <<: *health
      test: [CMD, veilmesh, health, /cluster/peer-1]

  peer-2:
    <<: *peer
    hostname: peer-2
    command: [veilmesh, peer, /cluster/peer-2]
    volumes: ["peer-2:/cluster/peer-2"]
    healthcheck:
      <<: *health
      test: [CMD, veilmesh, health, /cluster/peer-2]

  peer-3:
    <<: *peer
    hostname: peer-3
    command: [veilmesh, peer, /cluster/peer-3]
    volumes: ["peer-3:/cluster/peer-3"]
    healthcheck:
      <<: *health
      test: [CMD, veilmesh, health, /cluster/peer-3]

  experimenter:
    <<: *one-shot
    # It waits for the roles itself, so it also works on engines that schedule no health checks.
    depends_on:
      init: {condition: service_completed_successfully}
      keyserver: {condition: service_started}
      collector: {condition: service_started}
      peer-1: {condition: service_started}
      peer-2: {condition: service_started}
      peer-3: {condition: service_started}
    command: [python, -m, veilmesh.sim.compose, experiment, --cluster=/cluster, --host=/host]
    volumes:
      - operator:/cluster/operator
      - peer-1:/cluster/peer-1:ro
      - peer-2:/cluster/peer-2:ro
      - peer-3:/cluster/peer-3:ro
      - *inputs
      - type: bind
        source: ./runs
        target: /host/runs
        bind: {create_host_path: false}  # one made by the engine would belong to root

networks:
  default:
    internal: true

volumes:
  authority:
  operator:
  keyserver:
  keyserver-2:
  keyserver-3:
  keyserver-4:
  keyserver-5:
  collector:
  peer-1:
  peer-2:
  peer-3:
