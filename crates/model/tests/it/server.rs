//! An HTTP server that gives prepared responses, broken ones included, and keeps what it was sent.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};

#[derive(Clone)]
pub struct Response {
    status: u16,
    headers: String,
    body: String,
    ending: Ending,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Proper,
    /// The connection closes inside the body.
    Broken,
    /// The connection stays open, and silent.
    Silent,
    /// The body repeats for ever.
    Never,
}

impl Response {
    pub fn new(status: u16, content_type: &str, body: impl ToString) -> Self {
        let headers = format!("content-type: {content_type}\r\n");
        Self { status, headers, body: body.to_string(), ending: Ending::Proper }
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self::new(status, "application/json", body)
    }

    pub fn stream(events: &[Value]) -> Self {
        let framed = events.iter().map(|event| match (event.as_str(), event["type"].as_str()) {
            (Some(raw), _) => format!("{raw}\n\n"),
            (None, Some(name)) => format!("event: {name}\ndata: {event}\n\n"),
            (None, None) => format!("data: {event}\n\n"),
        });
        Self::new(200, "text/event-stream; charset=utf-8", framed.collect::<String>())
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers += &format!("{name}: {value}\r\n");
        self
    }

    pub fn ending(self, ending: Ending) -> Self {
        Self { ending, ..self }
    }
}

#[derive(Clone)]
pub struct Received {
    pub connection: usize,
    pub headers: HashMap<String, String>,
    pub body: Value,
}

#[derive(Clone)]
pub struct Server {
    pub url: String,
    responses: Arc<[Response]>,
    received: Arc<Mutex<Vec<Received>>>,
}

impl Server {
    /// Gives `responses` in order, and then the last one again and again.
    pub async fn start(responses: impl Into<Arc<[Response]>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server = Self { url, responses: responses.into(), received: Arc::default() };
        let serving = server.clone();
        tokio::spawn(async move {
            for connection in 0.. {
                let (socket, _) = listener.accept().await.unwrap();
                tokio::spawn(serving.clone().serve(connection, socket));
            }
        });
        server
    }

    pub fn received(&self) -> Vec<Received> {
        self.received.lock().unwrap().clone()
    }

    pub fn last_body(&self) -> Value {
        self.received().pop().unwrap().body
    }

    async fn serve(self, connection: usize, socket: TcpStream) -> std::io::Result<()> {
        socket.set_nodelay(true)?;
        let mut socket = BufReader::new(socket);
        loop {
            let mut head = String::new();
            while !head.ends_with("\r\n\r\n") {
                if socket.read_line(&mut head).await? == 0 {
                    return Ok(());
                }
            }
            let headers: HashMap<_, _> = (head.lines().filter_map(|line| line.split_once(": ")))
                .map(|(name, value)| (name.to_owned(), value.to_owned()))
                .collect();
            let mut body = vec![0; headers["content-length"].parse().unwrap()];
            socket.read_exact(&mut body).await?;
            let body = serde_json::from_slice(&body).unwrap();

            let Response { status, headers, body, ending } = {
                let mut received = self.received.lock().unwrap();
                received.push(Received { connection, headers, body });
                &self.responses[received.len().min(self.responses.len()) - 1]
            };
            let head =
                format!("HTTP/1.1 {status} -\r\n{headers}transfer-encoding: chunked\r\n\r\n");
            let chunk = match body.len() {
                0 => String::new(),
                length => format!("{length:x}\r\n{body}\r\n"),
            };
            let end = if *ending == Ending::Proper { "0\r\n\r\n" } else { "" };
            socket.write_all(format!("{head}{chunk}{end}").as_bytes()).await?;
            match ending {
                Ending::Proper | Ending::Silent => {}
                Ending::Broken => return Ok(()),
                Ending::Never => loop {
                    socket.write_all(chunk.as_bytes()).await?;
                },
            }
        }
    }
}
