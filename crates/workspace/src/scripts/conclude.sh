# shellcheck shell=sh disable=SC2154
# Prints the files on stdin that still have conflict markers, and the unmerged files that nobody has touched.
# If there are none, commits everything.
xargs -0 -r grep --null -lsE '^(<<<<<<<|>>>>>>>) ' -- >"$scratch-marked" || true
# A conflict in a binary or deleted file has no markers: one side is simply left in place.
# shellcheck disable=SC2016
git diff --name-only -z --diff-filter=U | xargs -0 -r -n 1 sh -c '
    now=$(git hash-object -- "$0" 2>/dev/null) || exit 0
    for side in 2 3; do [ "$now" != "$(git rev-parse --quiet --verify ":$side:$0")" ] || { printf "%s\0" "$0"; break; }; done' >>"$scratch-marked"
[ ! -s "$scratch-marked" ] || exec cat "$scratch-marked"
git add --all
if git rev-parse --quiet --verify MERGE_HEAD >/dev/null; then
    git commit --quiet --no-verify --no-edit
else
    git diff --cached --quiet || git commit --quiet --no-verify --message 'Fix the integration'
fi
