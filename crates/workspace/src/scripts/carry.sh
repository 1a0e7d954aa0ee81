# shellcheck shell=sh
# Moves the store's branch to a commit that was made outside, where the files already are. It writes no file.
# Arguments: the ticket's branch, the commit.
old=$(git rev-parse --quiet --verify "$1^{commit}") || old=
if [ "$(git symbolic-ref --quiet HEAD)" = "$1" ]; then
    # The two-tree form keeps what is staged, where that does not clash.
    { [ -n "$old" ] && git read-tree -m -i "$old" "$2" 2>/dev/null; } || git read-tree --reset -i "$2"
fi
git update-ref -m 'orion: commits from outside the sandbox' "$1" "$2"
