# shellcheck shell=sh
# Prints the files on stdin that still have conflict markers. If there are none, commits everything.
xargs -0 -r grep -lsZE '^(<<<<<<<|>>>>>>>) ' -- >/tmp/marked || true
[ ! -s /tmp/marked ] || exec cat /tmp/marked
git add --all
if git rev-parse --quiet --verify MERGE_HEAD >/dev/null; then
    git commit --quiet --no-verify --no-edit
else
    git diff --cached --quiet || git commit --quiet --no-verify --message 'Fix the integration'
fi
