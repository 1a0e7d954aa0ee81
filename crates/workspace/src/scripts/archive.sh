# shellcheck shell=sh disable=SC2154
# Prints a tar.gz of the worktree and the private store, without ignored build directories.
# Arguments: the names of the build directories as one alternation, the store.
git ls-files --others --ignored --exclude-standard --directory | grep -E "(^|/)($1)/\$" | sed "s|^|${PWD##*/}/|; s|/\$||" >"$scratch-built" || true
project=$(cd ../.. && pwd) store=$2
set --
! tar --version | grep -q GNU || set -- --anchored --no-wildcards
tar -czf - "$@" -X "$scratch-built" -C .. "${PWD##*/}" -C "$project" "${store#"$project"/}"
