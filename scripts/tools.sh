# shellcheck shell=bash
# Sourced from the top of the checkout. `need PROGRAM...` puts each program on PATH, installing
# it if it can and otherwise saying what to install.

TOOLS="${SMARTVIEWS_TOOLS:-$PWD/.local/tools}"
export PATH="$PATH:/usr/sbin:$TOOLS/bin"

fail() {
    echo "error: $*" >&2
    exit 1
}

install_debian() {
    local as_root=()
    [ "$(id -u)" = 0 ] || as_root=(sudo -n)
    if ! command -v apt-get >/dev/null || ! "${as_root[@]}" true 2>/dev/null; then
        fail "install $* and run this again; on Debian or Ubuntu: sudo apt-get install $*"
    fi
    echo "Installing $*" >&2
    "${as_root[@]}" apt-get update -qq >&2
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "$@" >&2
}

install_npm() {
    need npm
    echo "Installing anvil and solc into $TOOLS" >&2
    mkdir -p "$TOOLS/bin"
    cp scripts/package.json "$TOOLS"
    npm install --prefix "$TOOLS" --no-package-lock --no-audit --no-fund --ignore-scripts >&2
    # Link the binary itself: killing npm's wrapper would leave the node running.
    ln -sf "$TOOLS"/node_modules/@foundry-rs/anvil-*/bin/anvil "$TOOLS/bin/anvil"
    ln -sf "$TOOLS/node_modules/solc/solc.js" "$TOOLS/bin/solcjs"
}

need() {
    local program
    for program in "$@"; do
        command -v "$program" >/dev/null && continue
        case "$program" in
            cargo) fail "install Rust 1.95 or later from https://rustup.rs and run this again" ;;
            anvil | solcjs) install_npm ;;
            cc) install_debian build-essential ;;
            mariadbd) install_debian mariadb-server ;;
            mariadb_config) install_debian libmariadb-dev ;;
            psql) install_debian postgresql-client ;;
            *) install_debian "$program" ;;
        esac
    done
}

# Puts a Python environment with the packages in a requirements file first on PATH.
need_python_packages() {
    need python3 cc pkg-config mariadb_config
    [ -x "$TOOLS/python/bin/pip" ] || python3 -m venv "$TOOLS/python"
    "$TOOLS/python/bin/pip" install --quiet --disable-pip-version-check --requirement "$1" >&2
    PATH="$TOOLS/python/bin:$PATH"
}
