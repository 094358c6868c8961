#!/usr/bin/env bash
# ./run.sh [OPTION...]         build, and serve with no service and some demo data
# ./run.sh stack [OPTION...]   the same on anvil, Redis and MariaDB, which stop with it
# ./run.sh test [ARGUMENT...]  run every test; each starts the services that it needs
#
# Options go to `smartviews serve`, and arguments to `cargo test`.
set -euo pipefail
cd "$(dirname "$0")"
# shellcheck source=scripts/tools.sh
source scripts/tools.sh

BINARY="${CARGO_TARGET_DIR:-target}/release/smartviews"
STACK="${SMARTVIEWS_STACK_DIR:-smartviews-data/stack}"
started=()

build() {
    need cargo cc
    cargo build --release --locked
}

# Newest first, so that the server ends before the services under it.
stop_started() {
    local process
    for process in ${started[@]+"${started[@]}"}; do
        kill "$process" 2>/dev/null || true
        wait "$process" 2>/dev/null || true
    done
}

in_background() {
    "$@" &
    started=("$!" ${started[@]+"${started[@]}"})
}

# Leaves the service's port in $port.
start_service() {
    local service=$1 log="$STACK/$1.log"
    shift
    port=$(perl -MIO::Socket::INET -e 'print IO::Socket::INET->new(Listen => 1, LocalAddr => "127.0.0.1")->sockport')
    in_background scripts/service.sh "$service" "$STACK/$service" "$port" "$@" >"$log" 2>&1
    until (: <"/dev/tcp/127.0.0.1/$port") 2>/dev/null; do
        kill -0 "${started[0]}" 2>/dev/null || fail "$service did not start; see $log"
        sleep 0.1
    done
    echo "$service is at 127.0.0.1:$port" >&2
}

stack() {
    local node_port redis_port
    need anvil redis-server mariadbd perl
    build
    mkdir -p "$STACK"
    trap stop_started EXIT
    trap 'exit 130' INT TERM
    SMARTVIEWS_SQL_PASSWORD=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
    export SMARTVIEWS_SQL_PASSWORD
    # MariaDB goes first: it locks its folder, so a second stack stops before it touches anvil's.
    start_service mariadb
    local sql="{\"port\": $port, \"user\": \"smartviews\", \"database\": \"smartviews\"}"
    start_service redis
    redis_port=$port
    start_service anvil --state "$STACK/anvil/state.json"
    node_port=$port
    echo "{\"blockchainIP\": \"http://127.0.0.1:$node_port\", \"redisPort\": $redis_port, \"sql\": $sql}" >"$STACK/config.json"
    # These would point the demo at other services, or make it sign with a real key.
    unset SMARTVIEWS_NODE_URL SMARTVIEWS_REDIS_URL SMARTVIEWS_PRIVATE_KEY
    in_background "$BINARY" serve --config "$STACK/config.json" --data-dir "$STACK/server" --demo "$@"
    wait "${started[0]}"
}

case "${1:-}" in
    test)
        need cargo cc anvil solcjs redis-server mariadbd psql chromium
        for requirements in tests/it/*/requirements.txt; do
            need_python_packages "$requirements"
        done
        exec cargo test --locked "${@:2}"
        ;;
    stack) stack "${@:2}" ;;
    "" | -*)
        build
        exec "$BINARY" serve --demo "$@"
        ;;
    *) fail "unknown command '$1'; use ./run.sh, ./run.sh stack or ./run.sh test" ;;
esac
