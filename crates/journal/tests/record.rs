//! The journal through its public interface: writing, crashes, floods and damage.
#![cfg(test)]

use std::{fs, io::Write};

use orion_journal::*;

fn workspace() -> (tempfile::TempDir, Files) {
    let dir = tempfile::tempdir().unwrap();
    let files = Files::new(dir.path());
    fs::create_dir(files.logs()).unwrap();
    (dir, files)
}

fn refusal(host: &str) -> Kind {
    let rule = "not-on-allowlist".to_owned();
    Kind::Network(Network {
        host: host.into(),
        port: 443,
        verdict: Verdict::Denied,
        rule,
        via: Via::Dns,
        address: None,
        message: None,
        count: 1,
    })
}

fn end(status: Status) -> End {
    End { status, exit: None, reason: None }
}

fn started(files: &Files, run: &str) -> Journal {
    let journal = Journal::create(files, run, "T-1", None).unwrap();
    journal
        .record(Kind::Start(Start {
            stage: Stage::Implement,
            actor: "sh".into(),
            command: vec!["sh".into()],
            host: None,
        }))
        .unwrap();
    journal.record(refusal("a.test")).unwrap();
    journal.record(refusal("b.test")).unwrap();
    journal
}

fn damage(files: &Files) -> Vec<String> {
    verify(files, |_| true).unwrap().into_iter().filter_map(|finding| finding.damage).collect()
}

#[test]
fn every_kind_of_damage_is_found() {
    type Edit = fn(Vec<&str>) -> String;
    let edits: [(bool, Edit); 9] = [
        (true, |lines| lines.concat().replace("a.test", "c.test")),
        (true, |lines| lines.concat().replace("done", "failed")),
        (true, |lines| [lines[0], lines[2], lines[3]].concat()),
        (true, |lines| [lines[0], lines[2], lines[1], lines[3]].concat()),
        (true, |lines| lines[..2].concat()),
        (true, |lines| [lines[0], "junk\n", lines[1], lines[2], lines[3]].concat()),
        (true, |lines| lines.concat() + "junk"),
        (false, |lines| lines[0].to_owned()),
        (false, |lines| lines[1].to_owned()),
    ];
    for (number, (own, edit)) in edits.into_iter().enumerate() {
        let (_dir, files) = workspace();
        started(&files, "r1").record(Kind::End(end(Status::Done))).unwrap();
        assert_eq!(damage(&files), [""; 0]);
        let path = if own { files.events("r1") } else { files.shared() };
        fs::write(&path, edit(fs::read_to_string(&path).unwrap().split_inclusive('\n').collect())).unwrap();
        assert_eq!(damage(&files).len(), 1, "edit {number}");
    }
}

#[test]
fn a_torn_line_swallows_nothing_and_the_run_still_verifies() {
    let (_dir, files) = workspace();
    drop(started(&files, "r1"));
    for path in [files.shared(), files.events("r1")] {
        fs::OpenOptions::new().append(true).open(path).unwrap().write_all(b"{\"v\":1,\"at").unwrap();
    }
    assert_eq!(damage(&files), [""; 0]);
    started(&files, "r2").record(Kind::End(end(Status::Done))).unwrap();
    for _ in 0..2 {
        let closed = Journal::close_abandoned(&files, "r1", "T-1", end(Status::Interrupted)).unwrap();
        assert_eq!(closed, Some(end(Status::Interrupted)));
    }
    let ends: Vec<_> = runs(&files).unwrap().into_iter().map(|run| run.end.unwrap().1.status).collect();
    assert_eq!(ends, [Status::Interrupted, Status::Done]);
    assert_eq!(damage(&files), [""; 0]);
}

#[test]
fn a_flood_takes_few_lines_and_keeps_its_count() {
    let (_dir, files) = workspace();
    let journal = started(&files, "r1");
    for number in 0..5000 {
        journal.record(refusal("a.test")).unwrap();
        journal.record(refusal(&format!("{number}.test"))).unwrap();
    }
    journal.record(Kind::End(end(Status::Done))).unwrap();
    assert_eq!(Tally::of_run(&files, "r1").unwrap().refused, 10_002);
    assert!(fs::read_to_string(files.events("r1")).unwrap().lines().count() < 60);
}

#[test]
fn after_a_failed_write_nothing_is_accepted() {
    let (_dir, files) = workspace();
    std::os::unix::fs::symlink("/dev/full", files.shared()).unwrap();
    let journal = Journal::create(&files, "r1", "T-1", None).unwrap();
    journal.record(refusal("a.test")).unwrap();
    assert!(journal.record(Kind::Warning { message: "x".into() }).unwrap_err().to_string().contains("No space left"));
    assert!(journal.record(refusal("a.test")).is_err());
}

#[test]
fn an_event_of_a_later_release_is_read_and_skipped() {
    let line = r#"{"v":1,"at":"2030-01-01T00:00:00Z","run":"r","key":"K","seq":0,"prev":null,"kind":"novel","x":1}"#;
    assert_eq!(serde_json::from_str::<Event>(line).unwrap().kind, Kind::Unknown);
}
