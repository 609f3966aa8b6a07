//! A chat-completions server on loopback that answers as each test tells it to.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use serde_json::{Value, json};

pub struct Server {
    pub url: String,
    requests: Arc<Mutex<Vec<Value>>>,
}

#[derive(Clone)]
pub enum Response {
    Http {
        status: u16,
        headers: String,
        body: Value,
    },
    /// Never answers.
    Hang,
}

impl Response {
    pub fn error(status: u16, code: &str, message: &str) -> Self {
        Self::Http {
            status,
            headers: String::new(),
            body: json!({ "error": { "code": code, "type": code, "message": message } }),
        }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        if let Self::Http { headers, .. } = &mut self {
            headers.push_str(&format!("{name}: {value}\r\n"));
        }
        self
    }

    pub fn edit(mut self, change: impl FnOnce(&mut Value)) -> Self {
        if let Self::Http { body, .. } = &mut self {
            change(body);
        }
        self
    }
}

/// Every reply uses 100 tokens.
fn reply(message: Value, finish_reason: &str) -> Response {
    let usage = json!({ "prompt_tokens": 90, "completion_tokens": 10 });
    let body = json!({ "choices": [{ "index": 0, "message": message, "finish_reason": finish_reason }], "usage": usage });
    Response::Http { status: 200, headers: String::new(), body }
}

pub fn says(text: &str) -> Response {
    reply(json!({ "role": "assistant", "content": text }), "stop")
}

/// Each call is a tool's name and its arguments as the model writes them.
pub fn calls(calls: &[(&str, &str)]) -> Response {
    let call = |(name, arguments): &(&str, &str)| json!({ "id": format!("call_{}", fastrand::u64(..)), "type": "function", "function": { "name": name, "arguments": arguments } });
    reply(
        json!({ "role": "assistant", "content": null, "tool_calls": calls.iter().map(call).collect::<Vec<_>>() }),
        "tool_calls",
    )
}

pub fn bash(command: &str) -> Response {
    calls(&[("bash", &json!({ "command": command }).to_string())])
}

pub fn write(path: &str, content: &str) -> Response {
    calls(&[("write_file", &json!({ "path": path, "content": content }).to_string())])
}

/// How many times the model has spoken in this conversation.
pub fn turns(request: &Value) -> usize {
    request["messages"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|message| message["role"] == "assistant")
        .count()
}

impl Server {
    /// `answer` gets the number of earlier requests, and the request.
    pub fn start(answer: impl Fn(usize, &Value) -> Response + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            url: format!("http://{}/v1", listener.local_addr().unwrap()),
            requests: Arc::default(),
        };
        let (requests, answer) = (server.requests.clone(), Arc::new(answer));
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (requests, answer) = (requests.clone(), answer.clone());
                thread::spawn(move || {
                    serve(stream, |request| {
                        let mut requests = requests.lock().unwrap();
                        requests.push(request.clone());
                        let earlier = requests.len() - 1;
                        drop(requests);
                        answer(earlier, &request)
                    })
                });
            }
        });
        server
    }

    /// Gives these replies in each conversation, then says that it is done.
    pub fn replying(replies: impl Into<Vec<Response>>) -> Self {
        let replies = replies.into();
        Self::start(move |_, request| {
            replies.get(turns(request)).cloned().unwrap_or_else(|| says("Done."))
        })
    }

    pub fn requests(&self) -> Vec<Value> {
        self.requests.lock().unwrap().clone()
    }
}

fn serve(mut stream: TcpStream, answer: impl Fn(Value) -> Response) -> io::Result<()> {
    let mut reader = BufReader::new(stream.try_clone()?);
    loop {
        let head: Vec<String> = (&mut reader)
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty())
            .collect();
        let length = head
            .iter()
            .find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.ok_or(io::ErrorKind::UnexpectedEof)?];
        reader.read_exact(&mut body)?;
        match answer(serde_json::from_slice(&body)?) {
            Response::Hang => return io::copy(&mut reader, &mut io::sink()).map(drop),
            Response::Http { status, headers, body } => {
                let body = body.to_string();
                let head = format!(
                    "HTTP/1.1 {status} X\r\n{headers}content-type: application/json\r\ncontent-length: {}",
                    body.len()
                );
                stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes())?;
            }
        }
    }
}
