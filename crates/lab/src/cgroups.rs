//! Removes the cgroups of a lab's containers. Cgroups belong to no namespace, so they outlive the lab.

use std::{
    fs,
    path::{Path, PathBuf},
};

const CGROUP_ROOT: &str = "/sys/fs/cgroup";
/// Where, below the scratch directory, the cluster's containerd keeps a directory for each container and pod.
const CRI_STATE: &str = "cluster/containerd/io.containerd.grpc.v1.cri";

/// The cgroup below which Docker puts the containers of the lab that has this scratch directory.
pub(crate) fn docker_parent(scratch: &Path) -> &Path {
    Path::new(scratch.file_name().expect("the scratch directory has a name"))
}

pub(crate) fn remove_leftovers(scratch: &Path) {
    let mut leftovers = pod_cgroups(scratch);
    leftovers.push(docker_parent(scratch).to_owned());

    // Version 1 has a hierarchy for each controller, and version 2 has a single one.
    let mut hierarchies = subdirectories(Path::new(CGROUP_ROOT));
    hierarchies.push(CGROUP_ROOT.into());

    for hierarchy in &hierarchies {
        for leftover in &leftovers {
            remove_tree(&hierarchy.join(leftover));
        }
    }
}

fn pod_cgroups(scratch: &Path) -> Vec<PathBuf> {
    let mut cgroups = Vec::new();
    for kind in ["containers", "sandboxes"] {
        for state in subdirectories(&scratch.join(CRI_STATE).join(kind)) {
            let id = state.file_name().expect("a directory entry has a name");
            cgroups.push(Path::new("k8s.io").join(id));
        }
    }
    cgroups
}

fn remove_tree(cgroup: &Path) {
    for child in subdirectories(cgroup) {
        remove_tree(&child);
    }
    // Most labs start no container, so the cgroup usually does not exist.
    let _ = fs::remove_dir(cgroup);
}

/// Empty if `dir` does not exist.
fn subdirectories(dir: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(dir) else {
        return Vec::new();
    };
    let paths = entries.flatten().map(|entry| entry.path());
    paths.filter(|path| path.is_dir()).collect()
}
