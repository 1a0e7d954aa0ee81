//! JSON values, one to a line, as Orion's processes in a cell exchange them.

use std::{
    io::{self, BufRead, Read, Write},
    path::Path,
};

use serde::{Serialize, de::DeserializeOwned};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

const MAX_LINE: u64 = 4 << 20;

fn line(value: &impl Serialize) -> io::Result<Vec<u8>> {
    Ok([serde_json::to_vec(value)?, b"\n".into()].concat())
}

pub fn write(to: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    to.write_all(&line(value)?).and_then(|()| to.flush())
}

pub fn read<T: DeserializeOwned>(from: &mut impl BufRead) -> io::Result<T> {
    let mut line = Vec::new();
    from.take(16 * MAX_LINE).read_until(b'\n', &mut line)?;
    Ok(serde_json::from_slice(&line)?)
}

pub fn read_file<T: DeserializeOwned>(dir: &str, name: &str) -> io::Result<T> {
    Ok(serde_json::from_slice(&fs_err::read(Path::new(dir).join(name))?)?)
}

/// Answers the one question of a connection, which may come from an agent.
pub async fn answer<Q: DeserializeOwned, A: Serialize, F: Future<Output = Result<A, String>>>(
    mut stream: impl AsyncRead + AsyncWrite + Unpin,
    respond: impl FnOnce(Q) -> F,
) -> io::Result<()> {
    let mut question = Vec::new();
    let mut reader = tokio::io::BufReader::new((&mut stream).take(MAX_LINE));
    tokio::time::timeout(
        std::time::Duration::from_secs(30),
        reader.read_until(b'\n', &mut question),
    )
    .await??;
    let parsed = serde_json::from_slice(&std::mem::take(&mut question));
    let answer = match parsed {
        Ok(question) => respond(question).await,
        Err(error) => Err(format!("the request is not understood, or is over 4 MiB: {error}")),
    };
    stream.write_all(&line(&answer)?).await
}

/// The other end of [`answer`].
pub fn ask<A: DeserializeOwned>(
    mut stream: impl Read + Write,
    question: &impl Serialize,
) -> io::Result<Result<A, String>> {
    write(&mut stream, question)?;
    read(&mut io::BufReader::new(stream))
}
