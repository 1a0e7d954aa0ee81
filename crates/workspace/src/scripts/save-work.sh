# shellcheck shell=sh
# Commits every change that is not ignored. Argument: the message.
find "$(git rev-parse --git-dir)" -name '*.lock' -type f -delete
# What cannot be added, such as a nested repository with no commit, stays in the worktree.
git add --all --ignore-errors || true
git diff --cached --quiet || git commit --quiet --no-verify --message "$1"
