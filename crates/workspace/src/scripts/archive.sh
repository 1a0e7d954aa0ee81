# shellcheck shell=sh
# Prints a tar.gz of the worktree and the private store, without ignored build directories.
# Arguments: the names of the build directories as one alternation, the store.
git ls-files --others --ignored --exclude-standard --directory | grep -E "(^|/)($1)/\$" | sed "s|^|${PWD##*/}/|; s|/\$||" >/tmp/built || true
tar --create --gzip --anchored --no-wildcards --exclude-from /tmp/built --directory .. "${PWD##*/}" --directory "$2/../../../.." "repo/.git/worktrees/${2##*/}"
