#!/usr/bin/env bash
# Recompiles contracts/FactLedger.sol into the artifact that the binary carries.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/tools.sh
source scripts/tools.sh
need solcjs jq

# The subclass is that of views/table.sol, so its creation code is every generated table's too.
subclass='contract Table is FactLedger { constructor(bytes memory definition) FactLedger(definition) {} }'
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
jq --rawfile ledger contracts/FactLedger.sol --arg subclass "$subclass" \
    '{language: "Solidity", sources: {"t.sol": {content: ($ledger + $subclass)}}, settings: .}' \
    contracts/solc-settings.json >"$work/request"
solcjs --standard-json <"$work/request" >"$work/reply"
tail -n 1 "$work/reply" | jq --indent 1 '
    if .errors then error(.errors | map(.formattedMessage) | add) else .contracts["t.sol"].Table end
    | {abi, bytecode: ("0x" + .evm.bytecode.object), deployedBytecode: ("0x" + .evm.deployedBytecode.object)}
' >"$work/artifact"
cp "$work/artifact" contracts/FactLedger.json
