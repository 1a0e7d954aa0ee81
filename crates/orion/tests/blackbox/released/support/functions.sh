# shellcheck shell=bash
# Functions for the commands of a transcript, and for the scripts that make a release's homes.

# Waits up to four minutes until the output of a command has some text: `wait_for TEXT COMMAND...`.
wait_for() {
    local text=$1
    local deadline=$((SECONDS + 240))
    shift
    until [[ $("$@" 2>&1) == *"$text"* ]]; do
        if ((SECONDS > deadline)); then
            echo "gave up waiting until \`$*\` says $text" >&2
            return 1
        fi
        sleep 0.5
    done
}

# Has a ticket commit a file: `commit_in KEY FILE`.
commit_in() {
    orion run "$1" -- sh -ec "echo $1 >$2; git add $2; git commit --quiet --message 'Add $2'"
}
