//! As much of HTTP/1.1 as the lab's servers need. It is written out so that a test can stall or break a reply.

use std::{
    io::{self, BufRead, Read, Write},
    sync::mpsc::Receiver,
};

use serde_json::Value;

const MAX_HEADERS: usize = 100;

#[derive(Debug, Clone)]
pub struct Request {
    pub method: String,
    pub path: String,
    /// With names in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Request {
    /// The first header of this name, which must be in lower case.
    pub fn header(&self, name: &str) -> Option<&str> {
        let (_, value) = self.headers.iter().find(|(found, _)| found == name)?;
        Some(value)
    }

    /// The body, or `null` if it is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub(crate) fn asks_to_close(&self) -> bool {
        self.header("connection")
            .is_some_and(|value| value.eq_ignore_ascii_case("close"))
    }

    pub(crate) fn read(stream: &mut impl BufRead) -> io::Result<Self> {
        let mut request = Self::parse_head(&read_head(stream)?)?;
        if request.header("transfer-encoding").is_some() {
            request.body = read_chunked_body(stream)?;
        } else if let Some(length) = request.header("content-length") {
            let length = length.parse().map_err(io::Error::other)?;
            stream.take(length).read_to_end(&mut request.body)?;
        }
        Ok(request)
    }

    fn parse_head(head: &[u8]) -> io::Result<Self> {
        let mut header_slots = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut parsed = httparse::Request::new(&mut header_slots);
        parsed.parse(head).map_err(io::Error::other)?;

        let mut headers = Vec::new();
        for header in parsed.headers.iter() {
            let value = String::from_utf8_lossy(header.value).into_owned();
            headers.push((header.name.to_lowercase(), value));
        }
        Ok(Self {
            method: parsed.method.unwrap_or_default().to_owned(),
            path: parsed.path.unwrap_or_default().to_owned(),
            headers,
            body: Vec::new(),
        })
    }
}

fn read_head(stream: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        if stream.read_until(b'\n', &mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(head)
}

fn read_chunked_body(stream: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut body = Vec::new();
    loop {
        let mut size_line = String::new();
        stream.read_line(&mut size_line)?;
        let size = u64::from_str_radix(size_line.trim(), 16).map_err(io::Error::other)?;

        stream.take(size).read_to_end(&mut body)?;
        stream.skip_until(b'\n')?;
        if size == 0 {
            return Ok(body);
        }
    }
}

pub struct Reply {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    /// The body. More than one part is sent chunked.
    pub parts: Vec<Vec<u8>>,
    /// The parts after the first wait for a message here.
    pub hold: Option<Receiver<()>>,
    /// The connection is closed before the body's end.
    pub cut: bool,
}

impl Reply {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self {
            status,
            headers: Vec::new(),
            parts: vec![body.into()],
            hold: None,
            cut: false,
        }
    }

    pub fn ok(body: impl Into<Vec<u8>>) -> Self {
        Self::new(200, body)
    }

    pub fn json(status: u16, body: &Value) -> Self {
        Self::new(status, body.to_string()).header("content-type", "application/json")
    }

    pub fn header(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.to_owned(), value.to_string()));
        self
    }

    /// A reply that is `cut` returns an error, so that the caller closes the connection.
    pub(crate) fn send(&self, stream: &mut impl Write) -> io::Result<()> {
        match self.parts.as_slice() {
            [body] if !self.cut => {
                let head = self.head(&format!("content-length: {}", body.len()));
                write_at_once(stream, &[head.as_bytes(), body])
            }
            _ => self.send_chunked(stream),
        }
    }

    fn send_chunked(&self, stream: &mut impl Write) -> io::Result<()> {
        stream.write_all(self.head("transfer-encoding: chunked").as_bytes())?;
        for (index, part) in self.parts.iter().enumerate() {
            if index == 1
                && let Some(hold) = &self.hold
            {
                // Dropping the sender releases the reply too.
                let _ = hold.recv();
            }
            write_chunk(stream, part)?;
        }
        if self.cut {
            return Err(io::ErrorKind::ConnectionAborted.into());
        }
        write_chunk(stream, b"")
    }

    /// `framing` is the header that says where the body ends.
    fn head(&self, framing: &str) -> String {
        let headers: String = self
            .headers
            .iter()
            .map(|(name, value)| format!("{name}: {value}\r\n"))
            .collect();
        format!("HTTP/1.1 {} Lab\r\n{headers}{framing}\r\n\r\n", self.status)
    }
}

fn write_chunk(stream: &mut impl Write, data: &[u8]) -> io::Result<()> {
    let size_line = format!("{:x}\r\n", data.len());
    write_at_once(stream, &[size_line.as_bytes(), data, b"\r\n"])
}

fn write_at_once(stream: &mut impl Write, pieces: &[&[u8]]) -> io::Result<()> {
    stream.write_all(&pieces.concat())?;
    stream.flush()
}
