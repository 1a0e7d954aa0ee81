# shellcheck shell=sh disable=SC2154
# Prints a bundle of what the store has beyond the clone: lines of "COMMIT NAME", an empty line, then a pack.
# Arguments: the ticket's branch; its base, upstream and last shared commits; the git directories of its submodules.
branch=$1 base=$2 upstream=$3 synced=$4
shift 4
store=$(git rev-parse --absolute-git-dir)
tip=$(git rev-parse --quiet --verify "$branch^{commit}") || tip=
head=$(git symbolic-ref --quiet HEAD) || head=HEAD
printf '^%s\n' "$base" "$upstream" "$synced" >"$scratch-known"
{
    [ -z "$tip" ] || echo "$tip $branch"
    [ "$head" = "$branch" ] || echo "$base checked-out $head"
    {
        [ "$head" != HEAD ] || echo HEAD HEAD
        git for-each-ref --format='%(refname) %(refname)' --no-merged="${tip:-$base}" --no-merged="$base" --no-merged="$upstream" refs/heads refs/tags
        git stash list --format='%gd %gd'
        # A detached HEAD that the run moved away from, unless a branch has its commits.
        git log --walk-reflogs --format=%gs HEAD 2>/dev/null | sed -n 's/^checkout: moving from \([0-9a-f]\{40,\}\) to .*/\1/p' | sort -u |
            while read -r left; do [ -z "$(git rev-list -n 1 "$left" --not --all)" ] || echo "$left HEAD"; done
    } | head -n 1000 | while read -r revision name; do
        commit=$(git rev-parse --quiet --verify "$revision^{commit}") || continue
        [ -z "$(git rev-list -n 1 "$commit" --not ${tip:+"$tip"} "$base" "$upstream")" ] || echo "$commit $name"
    done
    for module in "$@"; do
        commit=$(git --git-dir="$store/$module" rev-list -n 1 HEAD --not --remotes='origin/at-*') || continue
        [ -n "$commit" ] || continue
        echo "$commit $module"
        git --git-dir="$store/$module" for-each-ref --format='^%(objectname)' 'refs/remotes/origin/at-*' >>"$scratch-known"
        export GIT_ALTERNATE_OBJECT_DIRECTORIES="${GIT_ALTERNATE_OBJECT_DIRECTORIES:+$GIT_ALTERNATE_OBJECT_DIRECTORIES:}\"$store/$module/objects\""
    done
} >"$scratch-heads"
cat "$scratch-heads"
echo
# Without submodule commits, whatever is borrowed is the clone's and can be left out.
[ -n "${GIT_ALTERNATE_OBJECT_DIRECTORIES-}" ] || only_own=--local
cut -d ' ' -f 1 "$scratch-heads" | cat - "$scratch-known" | git pack-objects --quiet --revs --stdout ${only_own:+"$only_own"}
