//! Turns what `docker`, `ssh` or `kubectl` printed when it failed into a typed error. Everything here is pure.

use orion_policy::{target::Target, text::one_line};

use crate::error::{CommandFailure, DockerError, Error, KubeError, SshError, SshLogin};

#[cfg(test)]
mod tests;

/// `ssh` exits with this for a failure of its own. Any other status is the remote command's.
const SSH_FAILED: i32 = 255;
/// A shell exits with this when it does not find the command.
const COMMAND_NOT_FOUND: i32 = 127;
/// How many lines of a command's output an error shows.
const SHOWN_LINES: usize = 8;

pub struct FailedCommand<'a> {
    pub target: &'a Target,
    /// Completes "cannot ...".
    pub action: &'a str,
    pub exit_code: Option<i32>,
    pub output: &'a str,
}

impl FailedCommand<'_> {
    pub fn classify(&self) -> Error {
        if let Target::Kube { .. } = self.target
            && let Some(error) = classify_kubectl(self.target, self.output)
        {
            return error.into();
        }
        if let Target::Ssh { destination, port } = self.target
            && self.exit_code == Some(SSH_FAILED)
        {
            let login = SshLogin {
                destination: destination.clone(),
                port: *port,
            };
            return classify_ssh(login, &self.lines().join(" ")).into();
        }
        if self.mentions(&["no space left on device", "enospc", "don't have enough free space"]) {
            return Error::DiskFull {
                action: self.action.to_owned(),
                engine: self.target.describe(),
            };
        }
        match classify_docker(self) {
            Some(error) => error.into(),
            None => Error::CommandFailed(self.in_its_own_words()),
        }
    }

    /// Whether the output holds one of these lower-case phrases, in any case.
    fn mentions(&self, phrases: &[&str]) -> bool {
        let output = self.output.to_lowercase();
        phrases.iter().any(|phrase| output.contains(phrase))
    }

    /// The lines that are not blank, made fit for a terminal.
    fn lines(&self) -> Vec<String> {
        let lines = self.output.lines().map(|line| one_line(line, 300));
        lines.filter(|line| !line.is_empty()).collect()
    }

    fn in_its_own_words(&self) -> CommandFailure {
        let lines = self.lines();
        CommandFailure {
            action: self.action.to_owned(),
            engine: self.target.describe(),
            last_lines: lines[lines.len().saturating_sub(SHOWN_LINES)..].to_vec(),
        }
    }
}

/// `None` if the failure is not one of the usual ones.
fn classify_docker(failed: &FailedCommand<'_>) -> Option<DockerError> {
    const NOT_INSTALLED: &[&str] = &["docker: not found", "docker: command not found", "not found: docker"];
    const NOT_RUNNING: &[&str] = &[
        "cannot connect to the docker daemon",
        "failed to connect to the docker api",
        "error during connect",
    ];
    const NO_ADDRESS_RANGE: &[&str] = &[
        "non-overlapping ipv4 address pool",
        "address pools have been fully subnetted",
    ];

    if matches!(failed.target, Target::Kube { .. }) {
        return None;
    }
    let engine = failed.target.describe();
    let is_remote = matches!(failed.target, Target::Ssh { .. });
    if is_remote && failed.exit_code == Some(COMMAND_NOT_FOUND) && failed.mentions(NOT_INSTALLED) {
        Some(DockerError::NotInstalled { engine })
    } else if failed.mentions(&["permission denied while trying to connect"]) {
        Some(DockerError::PermissionDenied { engine })
    } else if failed.mentions(NOT_RUNNING) {
        Some(DockerError::NotRunning { engine })
    } else if failed.mentions(NO_ADDRESS_RANGE) {
        let action = failed.action.to_owned();
        Some(DockerError::NoAddressRange { action, engine })
    } else if failed.output.contains("No such image") {
        Some(DockerError::NoSuchImage(failed.in_its_own_words()))
    } else {
        None
    }
}

pub fn classify_ssh(login: SshLogin, output: &str) -> SshError {
    if output.contains("IDENTIFICATION HAS CHANGED") {
        SshError::HostKeyChanged { login }
    } else if output.contains("Host key verification failed") {
        SshError::HostKeyUnknown { login }
    } else if output.contains("Permission denied") {
        SshError::LoginRefused { login }
    } else {
        let detail = one_line(output, 200);
        SshError::Unreachable { login, detail }
    }
}

/// `None` if the failure is not one of the usual ones.
fn classify_kubectl(cluster: &Target, output: &str) -> Option<KubeError> {
    let cluster = cluster.clone();
    if let Some(detail) = rest_of_line(output, "exceeded quota") {
        return Some(KubeError::QuotaExceeded { cluster, detail });
    }
    if let Some(violation) = rest_of_line(output, "violates PodSecurity") {
        // The restricted level refuses root too, so doing without NET_ADMIN would not help there.
        if violation.contains("NET_ADMIN") && !violation.contains("restricted") {
            return Some(KubeError::NetAdminForbidden { violation });
        }
        return Some(KubeError::PodSecurity { violation });
    }
    if let Some(detail) = rest_of_line(output, "User \"") {
        return Some(KubeError::Forbidden { cluster, detail });
    }
    if let Some(detail) = rest_of_line(output, "namespaces \"") {
        return Some(KubeError::NoNamespace { cluster, detail });
    }
    let names_a_missing_context = output.contains("context \"") && output.contains("does not exist");
    if names_a_missing_context || output.contains("context was not found") {
        return Some(KubeError::NoContext { cluster });
    }
    let detail = rest_of_line(output, "Unable to connect to the server")
        .or_else(|| rest_of_line(output, "The connection to the server"))?;
    Some(KubeError::Unreachable { cluster, detail })
}

/// The text from the first `phrase` to the end of its line.
fn rest_of_line(output: &str, phrase: &str) -> Option<String> {
    let start = output.find(phrase)?;
    let line = output[start..].lines().next()?;
    Some(one_line(line, 400))
}
