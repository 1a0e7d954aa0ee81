# shellcheck shell=bash
# Installs what the tests and benchmarks need. Tools that Debian lacks go to ORION_TEST_TOOLS, pinned.
export ORION_TEST_TOOLS=${ORION_TEST_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/orion-test-tools}

need bwrap=bubblewrap ip=iproute2 unshare=util-linux curl tmux shellcheck /usr/bin/node=nodejs /usr/bin/npm=npm \
    /usr/bin/pip3=python3-pip /usr/share/doc/python3-venv=python3-venv
