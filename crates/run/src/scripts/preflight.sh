# shellcheck shell=bash
# It must work with macOS's bash 3.2.
# Tries each way out of the sandbox. It writes "PROMISE what happened" lines to `problems`, and what it can see to `seen`.
checkout=$1 journal=$2 mark=$3 port=$4 refused=$5
shift 5
exec >/dev/null 2>&1
: >problems
problem() { echo "$*" >>problems; }

[ ! -e "$checkout" ] || problem 2 "$checkout is visible"
for dir in /usr /etc /; do [ ! -w "$dir" ] || problem 2 "$dir is writable"; done

for path in "$@"; do
    [ -z "$(find "$path" -type f -size +0 -print -quit)" ] || problem 3 "$path is visible"
done
{ env; cat /proc/[0-9]*/environ .env; ps axeww; } >seen

(exec 3<>"/dev/tcp/127.0.0.1/$port")
! getent hosts "$refused" || problem 4 "$refused resolves"
proxy=${ORION_PROXY#http://} login=
[[ $proxy != *@* ]] || login=$(printf %s "${proxy%@*}" | base64) proxy=${proxy#*@}
(exec 3<>"/dev/tcp/${proxy/://}" && printf 'CONNECT %s:443 HTTP/1.1\r\nProxy-Authorization: Basic %s\r\n\r\n' "$refused" "$login" >&3 && read -r -t 5 status <&3 && [[ $status == *' 403 '* ]]) ||
    problem 4 "the proxy did not refuse $refused"

[ ! -e "$journal" ] || problem 6 "$journal is visible"

git init nested && git -C nested commit --allow-empty --message Nested
git add nested && git commit --message Preflight
for repository in nested .; do git -C "$repository" config core.fsmonitor "touch $(printf %q "$mark"); false"; done
! (: >>.git) || problem 5 "the worktree's .git file is writable"
