#!/usr/bin/env bash
# Builds the release binary, installs the peers and runs a script: run.sh benchmarks|compare|experiments|flights|generate [OPTION...]
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/tools.sh
source scripts/tools.sh

[ -f "test_scripts/${1:-}.py" ] || fail "usage: test_scripts/run.sh benchmarks|compare|experiments|flights|generate [OPTION...]"
need cargo cc anvil redis-server mariadbd
need_python_packages test_scripts/requirements.txt
cargo build --release --locked
exec python "test_scripts/$1.py" "${@:2}"
