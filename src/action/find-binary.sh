#!/bin/sh
# Prints the path of the mini-ork binary for this job: the `binary` input, the release that
# release.txt pins, or else one that is built from this source.
#
# The release workflow writes release.txt into the commit that it tags, one line for each machine:
# ARCHITECTURE SHA256 URL. So pinning the Action pins the binary.
set -eu

fail() {
    echo "::error title=mini-ork::$1" >&2
    exit 64
}

download() {
    curl --fail --silent --show-error --location --retry 3 --max-time 300 --output "$2.part" -- "$1" &&
        mv "$2.part" "$2"
}

if [ "$(uname -s)" != Linux ]; then
    fail "mini-ork runs on Linux only. Set \`runs-on: ubuntu-24.04\`."
fi

if [ -n "${MINI_ORK_INPUT_BINARY:-}" ]; then
    named=$(command -v -- "$MINI_ORK_INPUT_BINARY" || realpath -- "$MINI_ORK_INPUT_BINARY" 2>/dev/null || true)
    if [ ! -f "$named" ] || [ ! -x "$named" ]; then
        fail "The \`binary\` input names no executable file. Mend it, or leave it out to have one fetched."
    fi
    echo "$named"
    exit
fi

# Away from the workspace, whose Cargo and toolchain settings are a pull request's to write.
cd "$(dirname "$0")/../.."
pins=src/action/release.txt
if [ -f "$pins" ] && pin=$(grep "^$(uname -m) " "$pins"); then
    checksum=$(echo "$pin" | cut -d ' ' -f 2)
    binary=$RUNNER_TEMP/mini-ork-$checksum
    if [ -f "$binary" ] || download "${pin##* }" "$binary"; then
        if [ "$(sha256sum <"$binary")" != "$checksum  -" ]; then
            rm "$binary"
            fail "The release binary does not have the checksum that this Action pins, so it was not run."
        fi
        chmod +x "$binary"
        echo "$binary"
        exit
    fi
    echo "::warning title=mini-ork::The release binary cannot be downloaded." >&2
fi

if ! command -v cargo >/dev/null; then
    fail "There is no release binary for this ref and machine, and no Rust to build one. Use a release's tag, install Rust in an earlier step, or set the \`binary\` input."
fi
echo "Building mini-ork from its source, which takes some minutes. A release's tag is faster." >&2
cargo build --release --locked --bin mini-ork --target-dir "$RUNNER_TEMP/mini-ork-build" >&2 ||
    fail "mini-ork did not build. It needs the Rust version in its Cargo.toml, a C compiler and OpenSSL's headers."
echo "$RUNNER_TEMP/mini-ork-build/release/mini-ork"
