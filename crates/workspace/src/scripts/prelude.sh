# shellcheck shell=sh
# Stands before each script. A run's hooks and replacement refs would be harmless here, but could spoil the answer.
set -eu
# The start of the names of temporary files. Every script must work with macOS's tools too.
export scratch="${TMPDIR:-/tmp}/orion-$$"
export GIT_OPTIONAL_LOCKS=0 GIT_NO_LAZY_FETCH=1 GIT_NO_REPLACE_OBJECTS=1 LC_ALL=C
export GIT_CONFIG_COUNT=3
export GIT_CONFIG_KEY_0=core.hooksPath GIT_CONFIG_VALUE_0=/dev/null
export GIT_CONFIG_KEY_1=core.fsmonitor GIT_CONFIG_VALUE_1=false
export GIT_CONFIG_KEY_2=commit.gpgSign GIT_CONFIG_VALUE_2=false
