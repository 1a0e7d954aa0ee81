#!/bin/bash
# Stands in for macOS's sandbox-exec. It ignores the profile, and has bubblewrap show each path that is passed as a
# parameter at its own place. As under Seatbelt, the network and the processes' user are the host's.
options=(--unshare-user --unshare-pid --proc /proc --dev /dev --ro-bind /etc /etc) later=()
shift 2
while [ "$1" = -D ]; do
    path=${2#*=}
    case $2 in
    READ_*) options+=(--ro-bind "$path" "$path") ;;
    WRITE_*) options+=(--bind "$path" "$path") ;;
    LINK_*) [[ $path == */agent/* || $path == */agents/* ]] || options+=(--symlink "$(readlink "$path")" "$path") ;;
    # A mount cannot make a file absent, but a store that is its own common directory behaves as if it were.
    HIDE_*/commondir) exec 9<<<. && later+=(--ro-bind-data 9 "$path") ;;
    HIDE_*) if [ -d "$path" ]; then options+=(--tmpfs "$path"); else options+=(--ro-bind /dev/null "$path"); fi ;;
    esac
    shift 2
done
exec /usr/bin/bwrap "${options[@]}" "${later[@]}" --remount-ro / "$@"
