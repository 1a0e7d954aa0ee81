# shellcheck shell=sh disable=SC2154
# Prints a tar archive of the refs, the commits that the other side lacks, and a commit of the files as they are.
# Arguments: the base branch and its tip, if there is one.
store=$(git rev-parse --absolute-git-dir) parcel=$scratch-parcel
rm -rf "$scratch"-*
mkdir "$parcel"
find "$store" -name '*.lock' -type f -delete
[ ! -f "$store/index" ] || cp -p "$store/index" "$scratch-index"
GIT_INDEX_FILE=$scratch-index git add --all --ignore-errors 2>/dev/null || true
# A file that came here and has been ignored since is not deleted.
if [ -f "$store/orion-received" ]; then
    tree=$(GIT_INDEX_FILE=$scratch-index git write-tree)
    git diff-tree -r -z --name-only --diff-filter=D "$(tail -n 1 "$store/orion-received")" "$tree" |
        GIT_INDEX_FILE=$scratch-index git update-index -z --add --remove --stdin 2>/dev/null || true
fi
git commit-tree --no-gpg-sign -p HEAD -m 'Uncommitted work' "$(GIT_INDEX_FILE=$scratch-index git write-tree)" >"$parcel/files"
git update-ref refs/orion/packed "$(cat "$parcel/files")"

git symbolic-ref --quiet HEAD >"$parcel/head" || git rev-parse HEAD >"$parcel/head"
[ $# = 0 ] || git update-ref "refs/remotes/origin/$1" "$2"
git for-each-ref --format='%(if)%(symref)%(then)%(else)update %(refname) %(objectname)%(end)' refs/heads refs/tags refs/remotes |
    sed '/^$/d' >"$parcel/refs"
if [ -f "$store/orion-received" ]; then
    git stash list --format=%H | sed '1!G; h; $!d' >"$parcel/stashes"
    # A commit cannot hold a repository that is nested in the worktree.
    { git ls-files --others --exclude-standard; git ls-files --stage | sed -n 's/^160000 [0-9a-f]* [0-9].//p'; } |
        while read -r path; do [ ! -d "$path/.git" ] || echo "./${path%/}"; done >"$parcel/nested"
    [ ! -s "$parcel/nested" ] || tar -cf "$parcel/nested.tar" -T "$parcel/nested"
else
    : >"$parcel/stashes"
    git rev-parse --show-object-format >"$parcel/format"
    for key in user.name user.email core.sparseCheckout core.sparseCheckoutCone sparse.expectFilesOutsideOfPatterns \
        $(git config --name-only --get-regexp '^branch\.' || true); do
        ! value=$(git config "$key") || git config --file "$parcel/config" "$key" "$value"
    done
    for file in shallow info/sparse-checkout info/exclude; do [ ! -f "$store/$file" ] || cp "$store/$file" "$parcel"; done
fi
{
    cut -d ' ' -f 3 "$parcel/refs"
    cat "$parcel/files" "$parcel/stashes"
    [ ! -f "$store/orion-received" ] || sed 's/^/^/' "$store/orion-received"
} | git pack-objects --quiet --revs --missing=allow-promisor --stdout >"$parcel/pack"
tar -cf - -C "$parcel" .
rm -rf "$parcel"
