#!/bin/bash
# Stands in for macOS's sandbox-exec. It ignores the profile, and has bubblewrap show each path that is passed as a
# parameter at its own place. As under Seatbelt, the network and the processes' user are the host's.
# Arguments: -p PROFILE, any number of -D NAME=PATH, and then -- COMMAND.
options=(--unshare-user --unshare-pid --proc /proc --dev /dev --ro-bind /etc /etc)
last_options=()

shift 2
while [ "$1" = -D ]; do
    path=${2#*=}
    case $2 in
    READ_*)
        options+=(--ro-bind "$path" "$path")
        ;;
    WRITE_*)
        options+=(--bind "$path" "$path")
        ;;
    LINK_*)
        if [[ $path != */agent/* && $path != */agents/* ]]; then
            options+=(--symlink "$(readlink "$path")" "$path")
        fi
        ;;
    HIDE_*/commondir)
        # A mount cannot make a file absent, but a store that is its own common directory behaves as if it were.
        exec 9<<<.
        last_options+=(--ro-bind-data 9 "$path")
        ;;
    HIDE_*)
        if [ -d "$path" ]; then
            options+=(--tmpfs "$path")
        else
            options+=(--ro-bind /dev/null "$path")
        fi
        ;;
    esac
    shift 2
done
exec /usr/bin/bwrap "${options[@]}" "${last_options[@]}" --remount-ro / "$@"
