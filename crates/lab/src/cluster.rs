//! A real Kubernetes node in the lab, with a registry. Its network plugin enforces no NetworkPolicy.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use indoc::formatdoc;
use serde_json::json;

use crate::{
    command::{Ran, as_root},
    engine::Engine,
    lab::Lab,
    network::{self, ON_VPS_NETWORK, VPS_ADDRESS},
    settings::tools,
    wait::comes_true_within,
};

/// Where the operator may do what the manual's Role allows, and no more.
pub const CLUSTER: &str = "kube://lab/agents";
/// The cluster's name for `lab-ready`.
pub const CLUSTER_IMAGE: &str = "images.test:5000/ready:1";

const NODE_SCRIPT: &str = include_str!("scripts/node.sh");
const OPERATOR_ROLE: &str = include_str!("../../../packaging/kubernetes/role.yaml");
const START_TIMEOUT: Duration = Duration::from_secs(150);
const START_INTERVAL: Duration = Duration::from_millis(200);

pub struct Cluster {
    dir: PathBuf,
    /// On the operator's machine, to build and push images.
    pub docker: Engine,
}

impl Cluster {
    /// Runs a script as the cluster's administrator, in the operator's namespace.
    pub fn sh(&self, script: &str) -> Ran {
        let mut command = Command::new("bash");
        command.env("KUBECONFIG", self.dir.join("admin.conf"));
        command.env("HOME", &self.dir);
        command.env("PATH", format!("{}:/usr/bin:/bin", kubernetes_programs().display()));
        Ran::of(command.args(["-ec", script]))
    }

    /// The objects in that namespace, except for events.
    pub fn inventory(&self) -> String {
        let kinds = "all,pvc,secrets,configmaps,networkpolicies,endpointslices,controllerrevisions";
        self.sh(&format!("kubectl get {kinds} --output=name")).text()
    }

    /// How many requests the operator has made of the API server.
    pub fn requests(&self) -> usize {
        let audit_log = fs::read_to_string(self.dir.join("audit.log")).expect("the audit log");
        audit_log.lines().count()
    }
}

impl Lab {
    /// The operator gets `kubectl`, a kubeconfig and Docker. `config.json` is left as it is.
    pub fn cluster(&mut self) -> Cluster {
        network::add_vps_network();
        let node_address = VPS_ADDRESS.parse().expect("an address");
        self.dns.answer("images.test", &[&[node_address]]);
        self.mount(&kubernetes_programs().join("kubectl"), Path::new("/srv/bin/kubectl"));
        self.write("~/.kube/config", kubeconfig("operator-token"));

        // Docker starts while the node does, as both are slow.
        let dir = self.dir.join("cluster");
        start_node(&dir);
        let docker = self.docker();
        wait_for_node(&dir);
        Cluster { dir, docker }
    }
}

fn kubernetes_programs() -> PathBuf {
    tools().join("kubernetes/bin")
}

fn start_node(dir: &Path) {
    fs::create_dir(dir).expect("mkdir");
    fs::write(dir.join("admin.conf"), kubeconfig("admin-token")).expect("write");
    fs::write(dir.join("node.sh"), NODE_SCRIPT).expect("write");
    fs::write(dir.join("role.yaml"), OPERATOR_ROLE).expect("write");
    as_root(&formatdoc! {"
        cd {dir}
        export PATH={programs}:$PATH
        {ON_VPS_NETWORK} unshare --mount bash node.sh {VPS_ADDRESS} {image_archive} >node.log 2>&1 &
        ",
        dir = dir.display(),
        programs = kubernetes_programs().display(),
        image_archive = tools().join("images/ready.tar").display(),
    });
}

fn wait_for_node(dir: &Path) {
    if !comes_true_within(START_TIMEOUT, START_INTERVAL, || dir.join("ready").exists()) {
        let logs = as_root(&format!("tail -n 8 {}/*.log", dir.display()));
        panic!("the cluster did not start:\n{logs}");
    }
}

fn kubeconfig(token: &str) -> String {
    let cluster = json!({"server": format!("https://{VPS_ADDRESS}:6443"), "insecure-skip-tls-verify": true});
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "lab",
        "clusters": [{"name": "lab", "cluster": cluster}],
        "users": [{"name": "lab", "user": {"token": token}}],
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab", "namespace": "agents"}}],
    });
    config.to_string()
}
