# shellcheck shell=sh
# Applies the sparse-checkout patterns on stdin. Git keeps a file that has changes.
patterns=$(git rev-parse --git-path info/sparse-checkout)
mkdir -p "${patterns%/*}"
cat >"$patterns"
git config core.sparseCheckout true
git update-index -q --refresh || true
git sparse-checkout reapply
