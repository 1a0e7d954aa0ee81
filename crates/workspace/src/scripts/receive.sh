# shellcheck shell=sh disable=SC2154
# Applies what pack.sh printed on an engine, and can be repeated. If that would overwrite changes that were made here
# meanwhile, it leaves the files and the current branch alone, and says so. Argument: the branch that then gets the work.
store=$(git rev-parse --absolute-git-dir) parcel=$scratch-parcel
mkdir "$parcel"
tar -xf - -C "$parcel"
git index-pack --stdin <"$parcel/pack" >/dev/null
files=$(cat "$parcel/files") head=$(cat "$parcel/head")
while read -r stash; do
    git stash list --format=%H | grep -q "$stash" || git stash store --quiet --message 'From the engine' "$stash"
done <"$parcel/stashes"

cp -p "$store/index" "$scratch-index"
GIT_INDEX_FILE=$scratch-index git add --all --ignore-errors 2>/dev/null || true
if GIT_INDEX_FILE=$scratch-index git read-tree -m -u refs/orion/packed "$files" 2>/dev/null; then
    git update-ref -m 'orion: from an engine' --stdin <"$parcel/refs"
    case $head in refs/*) git symbolic-ref HEAD "$head" ;; *) git update-ref --no-deref HEAD "$head" ;; esac
    git read-tree --reset -i HEAD
    git update-index -q --refresh >/dev/null || true
else
    git update-ref "refs/heads/$1" "$files"
    sed "s|^update refs/\([a-z]*\)/|update refs/\1/$1-|" "$parcel/refs" | grep '^update refs/heads/' | git update-ref --stdin
    echo aside
fi
# Nested repositories do not go out, so one that is here already is never replaced.
mkdir "$parcel/repositories"
[ ! -f "$parcel/nested.tar" ] || tar -xf "$parcel/nested.tar" -C "$parcel/repositories"
while read -r path; do
    rmdir "$path" 2>/dev/null || true
    to=$path
    [ ! -e "$path" ] || to=$path.$1
    [ -e "$to" ] || { mkdir -p "${to%/*}" && mv "$parcel/repositories/$path" "$to"; }
done <"$parcel/nested"
rm -rf "$parcel"
