# shellcheck shell=sh disable=SC2154,SC2016
# Prints each path whose content is in no commit, ended by NUL.
# Arguments: the branch's tip, then an --exclude option for each build directory.
tip=$1
shift
export GIT_WORK_TREE="$PWD" GIT_CONFIG_COUNT=4 GIT_CONFIG_KEY_3=lfs.storage GIT_CONFIG_VALUE_3="$scratch-lfs"
git diff --cached --name-only -z
# A fresh index has no flag that could hide a change. A deleted file holds no work.
export GIT_INDEX_FILE="$scratch-index"
git -c core.sparseCheckout=false read-tree "$tip"
git update-index -q --refresh || true
git -c core.sparseCheckout=false diff-files --name-only -z --diff-filter=d --ignore-submodules=none
git ls-files -z --others --exclude-standard 2>"$scratch-errors"
git ls-files -z --others "$@" 2>>"$scratch-errors"
# Git only warns of a directory that it cannot read, and says nothing of a repository inside a tracked directory.
[ ! -s "$scratch-errors" ] || { cat "$scratch-errors" >&2 && exit 1; }
git ls-files -z --others --ignored --directory "$@" | tr '\0' '\n' | sed 's|^|./|' >"$scratch-built"
find . -mindepth 2 -name .git -type d -prune -print | { grep -vF -f "$scratch-built" || true; } | tr '\n' '\0'
# Git does not look into the directory of a submodule that is not checked out.
git ls-files -z --stage | tr '\0\n' '\n\1' | sed -n 's/^160000 [0-9a-f]* [0-9].//p' | tr '\n\1' '\0\n' |
    xargs -0 -r -n 1 sh -c '[ -e "$0/.git" ] || [ ! -e "$0" ] || find "./$0" -mindepth 1 -print0 -quit'
unset GIT_INDEX_FILE GIT_WORK_TREE
[ ! -f .gitmodules ] || git submodule --quiet foreach --recursive '
    work=$(git status --porcelain --ignored; git stash list; git rev-list -n 1 --branches --reflog --not --remotes)
    [ -z "$work" ] || printf "%s\0" "$displaypath"'
