use std::net::Ipv4Addr;

use orion_lab::{Lab, Site, eventually, lab_test};

#[lab_test(also_as_root)]
fn only_chosen_ports_cross_between_the_loopbacks(lab: &mut Lab) {
    let (chosen, other) = (
        Site::on_host(Ipv4Addr::LOCALHOST, 5432),
        Site::on_host(Ipv4Addr::LOCALHOST, 6379),
    );
    lab.orion(&[
        "run",
        "T-1",
        "--host-port",
        "5432",
        "--",
        "sh",
        "-c",
        "curl -s localhost:5432 && ! curl -s localhost:6379",
    ])
    .prints("hello from the host");
    assert_eq!((chosen.requests().len(), other.connections()), (1, 0));

    let serve = "python3 -m http.server 3001 & exec python3 -m http.server -b 127.0.0.1 3000";
    let _running = lab.spawn(&["run", "T-1", "--publish", "3000", "--", "sh", "-c", serve]);
    eventually("the port is published", || {
        lab.sh("curl -s localhost:3000/README.md").stdout == "shop\n"
    });
    lab.sh(&format!(
        "curl -s localhost:3001 || curl -s {}:3000",
        orion_lab::OWN_ADDRESS
    ))
    .fails();
    lab.orion(&["run", "T-2", "--publish", "3000", "--", "true"])
        .exits(125)
        .says("cannot publish port 3000");
}

mod toolchains {
    use super::*;

    #[lab_test(also_as_root)]
    fn sockets_shared_memory_ptys_and_debuggers_work(lab: &mut Lab) {
        let python = "import multiprocessing as m, os, pty, socket
from multiprocessing import shared_memory
for name in ('/tmp/s', 's', chr(0) + 's'):
    server = socket.socket(socket.AF_UNIX); server.bind(name); server.listen(); socket.socket(socket.AF_UNIX).connect(name)
shared_memory.SharedMemory(create=True, size=99).unlink()
print(m.Pool(2).map(abs, [-1]), os.ttyname(pty.openpty()[1]))";
        lab.orion(&["run", "T-1", "--", "python3", "-c", python])
            .prints("[1] /dev/pts/0");
        let script = "echo 'int main() { int answer = 42; return answer - 42; }' >p.c; cc -g p.c -o p
            gdb -q -batch -ex 'break main' -ex run -ex 'print 6 * 7' ./p";
        lab.run("T-1", script).ok().says("Breakpoint 1, main").says("= 42");
    }

    #[lab_test(also_as_root)]
    fn a_test_can_start_postgresql(lab: &mut Lab) {
        let script = "PATH=$(echo /usr/lib/postgresql/*/bin | cut -d' ' -f1):$PATH
            initdb -N -A trust /tmp/db >&2; pg_ctl -w -D /tmp/db -o '-k /tmp' -l /tmp/log start >&2
            psql -Ath /tmp -c 'select 6 * 7' postgres; psql -Ath localhost -c 'select 1' postgres";
        lab.run("T-1", script).prints("42\n1");
    }

    #[lab_test(also_as_root)]
    fn headless_chromium_loads_a_page_from_a_server_inside(lab: &mut Lab) {
        let script = "echo '<script>document.write(6 * 7)</script>' >index.html; python3 -m http.server 8000 >/dev/null 2>&1 &
            curl -s --retry 50 --retry-delay 1 --retry-connrefused localhost:8000 >/dev/null
            chromium --headless --no-sandbox --disable-gpu --disable-background-networking --dump-dom http://localhost:8000/";
        lab.run("T-1", script).ok().says("<body>42");
    }
}
