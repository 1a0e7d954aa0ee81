//! A server in the lab with a real sshd and a real Docker Engine.

use std::{fs, path::Path};

use indoc::formatdoc;

use crate::{
    command::as_root,
    engine::{DOCKER_GROUP, Engine},
    lab::Lab,
    network::{self, ON_VPS_NETWORK, VPS_ADDRESS},
    operator::ORDINARY_ID,
};

/// The uid of `deploy`, the account that the operator logs in to.
const DEPLOY_UID: u32 = 4300;

impl Lab {
    /// A machine with only Docker and sshd, which the operator's ssh knows as `vps`.
    pub fn vps(&mut self) -> Engine {
        let dir = self.dir.join("vps");
        network::add_vps_network();
        self.add_accounts(&dir);
        start_sshd(&dir);
        self.set_up_ssh_client(&dir);
        Engine::new(dir, ON_VPS_NETWORK)
    }

    /// Both ssh and sshd refuse a user who is not in `/etc/passwd`.
    fn add_accounts(&self, dir: &Path) {
        let dir = dir.display();
        let operator_home = self.home.display();
        as_root(&formatdoc! {"
            mkdir -p {dir}/home
            chown {DEPLOY_UID} {dir}/home
            cat >{dir}/passwd <<END
            root:x:0:0::/root:/bin/sh
            sshd:x:101:65534::/run/sshd:/bin/false
            operator:x:{ORDINARY_ID}:{ORDINARY_ID}::{operator_home}:/bin/sh
            deploy:*:{DEPLOY_UID}:{DOCKER_GROUP}::{dir}/home:/bin/sh
            END
            mount --bind {dir}/passwd /etc/passwd
        "});
    }

    fn set_up_ssh_client(&self, dir: &Path) {
        self.sh("mkdir -p ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519")
            .ok();
        fs::write(dir.join("authorized"), self.read("~/.ssh/id_ed25519.pub")).expect("write");

        let config = formatdoc! {"
            Host vps
              HostName {VPS_ADDRESS}
              User deploy
        "};
        self.write("~/.ssh/config", config);
        let host_key = self.read(dir.join("host_key.pub"));
        self.write("~/.ssh/known_hosts", format!("{VPS_ADDRESS} {host_key}"));
    }
}

fn start_sshd(dir: &Path) {
    let dir = dir.display();
    as_root(&formatdoc! {"
        cd {dir}
        mkdir -p /run/sshd
        ssh-keygen -q -t ed25519 -N '' -f host_key
        cat >sshd_config <<END
        HostKey {dir}/host_key
        AuthorizedKeysFile {dir}/authorized
        StrictModes no
        PidFile none
        PasswordAuthentication no
        KbdInteractiveAuthentication no
        SetEnv DOCKER_HOST=unix://{dir}/socket
        END
        {ON_VPS_NETWORK} /usr/sbin/sshd -f {dir}/sshd_config -E {dir}/sshd.log
    "});
}
