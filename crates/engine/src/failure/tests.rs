use super::*;

const VPS: &str = "ssh://me@vps.test:2222";
const CLUSTER: &str = "kube://prod/agents";

fn classify(target: &str, exit_code: i32, output: &str) -> Error {
    let failed = FailedCommand {
        target: &target.parse().unwrap(),
        action: "do it",
        exit_code: Some(exit_code),
        output,
    };
    failed.classify()
}

/// Asserts that the error is of this variant, and shows the error if it is not.
macro_rules! assert_variant {
    ($error:expr, $variant:pat) => {
        let error = $error;
        assert!(matches!(error, $variant), "{error:?}");
    };
}

#[test]
fn dockers_usual_failures_are_recognised() {
    assert_variant!(
        classify("local", 1, "Cannot connect to the Docker daemon at unix:///docker.sock"),
        Error::Docker(DockerError::NotRunning { .. })
    );
    assert_variant!(
        classify(
            "local",
            1,
            "Got permission denied while trying to connect to the daemon"
        ),
        Error::Docker(DockerError::PermissionDenied { .. })
    );
    assert_variant!(
        classify("local", 1, "all predefined address pools have been fully subnetted"),
        Error::Docker(DockerError::NoAddressRange { .. })
    );
    assert_variant!(
        classify("local", 1, "Error: No such image: demo"),
        Error::Docker(DockerError::NoSuchImage(_))
    );
    assert_variant!(
        classify("local", 1, "write /var/lib/docker: No space left on device"),
        Error::DiskFull { .. }
    );
}

#[test]
fn docker_is_missing_only_if_the_remote_shell_did_not_find_it() {
    let output = "sh: 1: docker: not found";

    assert_variant!(
        classify(VPS, 127, output),
        Error::Docker(DockerError::NotInstalled { .. })
    );
    assert_variant!(classify(VPS, 1, output), Error::CommandFailed(_));
    assert_variant!(classify("local", 127, output), Error::CommandFailed(_));
}

#[test]
fn an_unknown_failure_shows_its_last_eight_lines() {
    let error = classify("local", 1, "1\n2\n3\n4\n5\n\n6\n7\n8\n9");

    assert_eq!(
        error.to_string(),
        "cannot do it on the local engine. Correct what it reports, then try again:\n  \
         2\n  3\n  4\n  5\n  6\n  7\n  8\n  9"
    );
}

#[test]
fn sshs_usual_failures_are_recognised() {
    assert_variant!(
        classify(
            VPS,
            255,
            "REMOTE HOST IDENTIFICATION HAS CHANGED!\nHost key verification failed."
        ),
        Error::Ssh(SshError::HostKeyChanged { .. })
    );
    assert_variant!(
        classify(VPS, 255, "Host key verification failed."),
        Error::Ssh(SshError::HostKeyUnknown { .. })
    );
    assert_variant!(
        classify(VPS, 255, "Permission denied (publickey)."),
        Error::Ssh(SshError::LoginRefused { .. })
    );
}

#[test]
fn an_unreachable_machine_gives_the_login_to_try() {
    let error = classify(VPS, 255, "Connection refused");

    assert_eq!(
        error.to_string(),
        "cannot reach me@vps.test (Connection refused). Check the name and that it runs with: ssh -p 2222 me@vps.test"
    );
}

#[test]
fn a_remote_commands_failure_is_not_taken_for_sshs() {
    assert_variant!(classify(VPS, 1, "Permission denied"), Error::CommandFailed(_));
}

#[test]
fn kubectls_usual_failures_are_recognised() {
    assert_variant!(
        classify(
            CLUSTER,
            1,
            r#"namespaces "agents" is forbidden: User "me" cannot get it"#
        ),
        Error::Kube(KubeError::Forbidden { .. })
    );
    assert_variant!(
        classify(CLUSTER, 1, r#"namespaces "agents" not found"#),
        Error::Kube(KubeError::NoNamespace { .. })
    );
    assert_variant!(
        classify(CLUSTER, 1, r#"error: context "prod" does not exist"#),
        Error::Kube(KubeError::NoContext { .. })
    );
    assert_variant!(
        classify(CLUSTER, 1, "The connection to the server api.test was refused"),
        Error::Kube(KubeError::Unreachable { .. })
    );
    assert_variant!(classify(CLUSTER, 1, "something else"), Error::CommandFailed(_));
}

#[test]
fn doing_without_net_admin_is_advised_only_where_it_would_help() {
    assert_variant!(
        classify(CLUSTER, 1, r#"violates PodSecurity "baseline:latest": NET_ADMIN"#),
        Error::Kube(KubeError::NetAdminForbidden { .. })
    );
    assert_variant!(
        classify(CLUSTER, 1, r#"violates PodSecurity "restricted:latest": NET_ADMIN"#),
        Error::Kube(KubeError::PodSecurity { .. })
    );
}

#[test]
fn an_exceeded_quota_is_a_lack_of_room() {
    let error = classify(CLUSTER, 1, "pod is forbidden: exceeded quota: small\nmore");

    let Error::Full(reason) = error else {
        panic!("{error:?}")
    };
    assert_eq!(
        reason.to_string(),
        "kube://prod/agents has no room now (exceeded quota: small). Wait for other work to end, or raise the quota"
    );
}
