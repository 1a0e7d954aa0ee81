//! The one suite, against each boundary.

use orion_lab::{CLUSTER, CLUSTER_IMAGE, Lab, eventually, lab_test};
use serde_json::json;

use crate::suite::{Boundary, keeps_every_promise};

fn check(lab: &mut Lab, flags: &[&str], closes_the_network: bool) {
    let sites = ["allowed.test", "refused.test"].map(|name| (lab.site(name), format!("{name}:80")));
    let [allowed, refused] = sites.each_ref().map(|(site, name)| (site, name.clone()));
    let config = json!({"kubernetes": {"registry": "images.test:5000/team"}});
    keeps_every_promise(
        lab,
        Boundary {
            flags,
            config,
            allowed,
            refused,
            closes_the_network,
        },
    );
    assert!(!lab.dns.was_asked("refused"));
}

#[lab_test(also_as_root)]
fn under_bubblewrap(lab: &mut Lab) {
    check(lab, &[], true);
}

#[lab_test]
fn under_the_stand_in_for_seatbelt(lab: &mut Lab) {
    lab.seatbelt();
    check(lab, &[], false);
}

mod engines {
    use super::*;

    #[lab_test]
    fn on_docker(lab: &mut Lab) {
        let engine = lab.docker();
        check(lab, &["--host", "local", "--image", "lab-ready"], true);
        engine
            .sh("docker ps -aq; docker volume ls -q; docker network ls -qf type=custom")
            .prints("");
    }

    #[lab_test]
    fn on_a_vps(lab: &mut Lab) {
        let engine = lab.vps();
        check(lab, &["--host", "ssh://vps", "--image", "lab-ready"], true);
        engine
            .sh("docker ps -aq; docker volume ls -q; docker network ls -qf type=custom")
            .prints("");
    }
}

mod cluster {
    use super::*;

    #[lab_test]
    fn on_kubernetes(lab: &mut Lab) {
        let cluster = lab.cluster();
        let before = cluster.inventory();
        check(lab, &["--host", CLUSTER, "--image", CLUSTER_IMAGE], true);
        eventually("no object is left", || cluster.inventory() == before);
    }
}
