# shellcheck shell=sh
# Prints a bundle of what the store has beyond the clone: lines of "COMMIT NAME", an empty line, then a pack.
# Arguments: the ticket's branch, then commits that the clone has.
branch=$1
shift
git rev-parse --git-dir >/dev/null
tip=$(git rev-parse --quiet --verify "$branch^{commit}") || tip=
{
    [ -z "$tip" ] || echo "$tip $branch"
    {
        git symbolic-ref --quiet HEAD >/dev/null || echo HEAD
        git for-each-ref --format='%(refname)' --no-merged="${tip:-$1}" --no-merged="$1" --no-merged="$2" refs/heads refs/tags
        git stash list --format=%gd
    } | head -n 200 | while read -r name; do
        commit=$(git rev-parse --quiet --verify "$name^{commit}") || continue
        [ -z "$(git rev-list -n 1 "$commit" --not ${tip:+"$tip"} "$1" "$2")" ] || echo "$commit $name"
    done
} >/tmp/heads
cat /tmp/heads
echo
{
    cut -d ' ' -f 1 /tmp/heads
    printf '^%s\n' "$@"
} | git pack-objects --quiet --revs --local --stdout
