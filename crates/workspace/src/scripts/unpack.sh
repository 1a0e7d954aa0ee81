# shellcheck shell=sh disable=SC2154
# Makes a worktree and its git directory from what pack.sh printed. Arguments: their paths.
store=$2 parcel=$scratch-parcel
command -v git >/dev/null || { echo 'the image has no git. Name one that has, with --image' >&2 && exit 1; }
mkdir -p "$1" "${store%/*}" "$parcel"
cd "$1" || exit
tar -xf - -C "$parcel"
git init --quiet --template= --object-format="$(cat "$parcel/format")" --separate-git-dir="$store" 2>/dev/null
mkdir "$store/info" "$store/hooks"
cat "$parcel/config" >>"$store/config"
git config gc.autoDetach false
for key in user.name user.email; do git config --file /run/orion/home/.gitconfig $key "$(git config $key)"; done
for file in shallow info/sparse-checkout info/exclude; do [ ! -f "$parcel/${file#*/}" ] || cp "$parcel/${file#*/}" "$store/$file"; done
git index-pack --stdin <"$parcel/pack"
git update-ref --stdin <"$parcel/refs"
cut -d ' ' -f 3 "$parcel/refs" | cat - "$parcel/files" >"$store/orion-received"
# As on the operator's machine, origin has the base branch alone.
git init --quiet --bare --template= --object-format="$(cat "$parcel/format")" "$store-origin" 2>/dev/null
echo "$store/objects" >"$store-origin/objects/info/alternates"
[ ! -f "$store/shallow" ] || cp "$store/shallow" "$store-origin"
sed -n 's|^update refs/remotes/origin/|update refs/heads/|p' "$parcel/refs" | git --git-dir="$store-origin" update-ref --stdin
git remote add origin "$store-origin"
head=$(cat "$parcel/head")
case $head in refs/*) git symbolic-ref HEAD "$head" ;; *) git update-ref --no-deref HEAD "$head" ;; esac
git read-tree --reset -u "$(cat "$parcel/files")"
git read-tree --reset -i HEAD
git update-index -q --refresh || true
rm -rf "$parcel"
