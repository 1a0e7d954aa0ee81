//! Orion as users install it. `scripts/test-install` makes the packages, and then runs this.
#![cfg(test)]

use std::path::Path;

use orion_lab::{Lab, lab_test};

/// It needs `orion` on PATH, and starts in an empty directory.
const FIRST_TICKET: &str = "git config --global user.name User; git config --global user.email user@example.test
    git init -q app; cd app; git commit -q --allow-empty -m Start
    orion run T-1 --allow site.test -- sh -ec \"curl -fsS http://site.test >page; git add page; git commit -qm Page; ! curl -fs http://other.test\"
    orion take T-1 >&2; git show orion/T-1:page";

fn with_packages(lab: &mut Lab) {
    lab.mount(
        &Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("dist"),
        "/srv/dist".as_ref(),
    );
    lab.set("PATH", "/usr/bin:/bin");
}

#[lab_test]
fn from_the_tarball(lab: &mut Lab) {
    let _site = lab.site("site.test");
    with_packages(lab);
    lab.sh("mkdir ~/.local; tar -C ~/.local --strip-components 1 -xzf /srv/dist/orion-*.tar.gz; ldd ~/.local/bin/orion 2>&1 || true").ok().says("statically linked");
    lab.add_to_path("~/.local/bin");
    lab.sh(&format!("cd ~; {FIRST_TICKET}")).prints("hello from site.test");
    lab.sh("zcat ~/.local/share/man/man1/orion-mission-start.1.gz; source ~/.local/share/bash-completion/completions/orion; complete -p orion").ok().says("goal");
}

#[lab_test]
fn by_cargo_install(lab: &mut Lab) {
    let _site = lab.site("site.test");
    with_packages(lab);
    lab.add_to_path("/srv/dist/cargo/bin");
    lab.sh(&format!("cd ~; {FIRST_TICKET}")).prints("hello from site.test");
}

#[lab_test]
fn from_the_deb_by_the_container_recipe(lab: &mut Lab) {
    let (engine, _mirror, _site) = (lab.docker(), lab.mirror(), lab.site("site.test"));
    with_packages(lab);
    engine.sh("cd /srv; dpkg-deb -x dist/*.deb deb; cp dist/*.deb deb/usr/share/orion/container; docker build --build-arg BASE=lab-base -t orion -f deb/usr/share/orion/container/Containerfile deb/usr/share/orion/container").ok();
    let script = format!(
        r#"mkdir -p .orion; echo "{{\"network\": {{\"private_ranges\": [\"198.51.100.0/24\"], \"registries\": false}}}}" >.orion/config.json; id -un; {FIRST_TICKET}"#
    );
    let run = "/srv/deb/usr/share/orion/container/run";
    engine
        .sh(&format!("{run} orion sh -ec '{script}'"))
        .prints("orion\nhello from site.test");
    engine
        .sh(&format!("{run} -w /home/orion/app orion orion preflight"))
        .ok();
    for option in ["seccomp=", "systempaths="] {
        let without = format!(
            "sed '/{option}/d' {run} >{run}-less; sh {run}-less -w /home/orion/app orion orion run T-1 -- true"
        );
        engine.sh(&without).exits(125).says("docs/installing.md");
    }
}
