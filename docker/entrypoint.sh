#!/bin/sh
# Runs a command with the compiled code that was cached when the image was built.
set -eu

# numba keys its cache by the processor. A class of them lets an image run on another machine than
# the one that built it. A machine of another class compiles for itself when it starts.
has() { for flag; do grep -qw "$flag" /proc/cpuinfo || return 1; done; }
if [ -z "${NUMBA_CPU_NAME:-}" ]; then
    export NUMBA_CPU_NAME=generic NUMBA_CPU_FEATURES=
    if [ "$(uname -m)" = x86_64 ] && has avx2 fma bmi1 bmi2 f16c abm movbe xsave; then
        NUMBA_CPU_NAME=x86-64-v3
    fi
fi

# numba ignores a cache that it cannot write to, and the image may be read-only. So it gets a copy.
built=$(dirname "$0")/../compiled
if [ -d "$built" ]; then
    { mkdir -p "$NUMBA_CACHE_DIR" && cp -R "$built/." "$NUMBA_CACHE_DIR"; } ||
        echo "cannot write to $NUMBA_CACHE_DIR (NUMBA_CACHE_DIR), so every start compiles" >&2
fi
exec "$@"
