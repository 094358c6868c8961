#!/usr/bin/env bash
# Runs one service in the foreground on loopback: service.sh anvil|redis|mariadb DIR PORT [ARG...]
# run.sh, the tests and the benchmarks all start their services through this.
set -euo pipefail
service=$1 port=$3
mkdir -p "$2"
dir=$(cd "$2" && pwd)
shift 3
cd "$(dirname "$0")/.."
# shellcheck source=scripts/tools.sh
source scripts/tools.sh

case "$service" in
    anvil)
        need anvil
        exec anvil --host 127.0.0.1 --port "$port" --enable-tx-gas-limit --quiet \
            --cache-path "$dir" "$@"
        ;;
    redis)
        need redis-server
        exec redis-server --bind 127.0.0.1 --port "$port" --dir "$dir" --save '' "$@"
        ;;
    mariadb)
        need mariadbd
        # The account exists only for loopback, with the password that the caller chose.
        (umask 077 && cat >"$dir/init.sql") <<SQL
CREATE DATABASE IF NOT EXISTS smartviews;
CREATE OR REPLACE USER smartviews@'127.0.0.1' IDENTIFIED BY '${SMARTVIEWS_SQL_PASSWORD:?}';
GRANT ALL ON *.* TO smartviews@'127.0.0.1';
SQL
        # A relative socket path stays short however deep the folder is.
        common=(--no-defaults --datadir="$dir/data" --tmpdir="$dir" --user="$(id -un)" --skip-name-resolve)
        [ -d "$dir/data/mysql" ] || mariadb-install-db "${common[@]}" --skip-test-db >&2
        exec mariadbd "${common[@]}" --bind-address=127.0.0.1 --port="$port" \
            --socket=mariadb.sock --init-file="$dir/init.sql" "$@"
        ;;
    *) fail "unknown service '$service'; choose anvil, redis or mariadb" ;;
esac
