//! An API server on loopback that serves fixed objects, for what the real one cannot be made to do.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::objects::{name_of, with};
use super::user::User;

/// Small, so that every list has several pages.
const PAGE_SIZE: usize = 2;

#[derive(Clone)]
pub(super) struct Request {
    pub(super) method: String,
    pub(super) path: String,
    pub(super) query: String,
    pub(super) body: Value,
    /// How many requests before it had the same method and path.
    pub(super) repeats: usize,
}

pub(super) type Reply = Option<(u16, Value)>;

pub(super) fn refusal(code: u16, message: &str) -> Reply {
    Some((code, json!({"kind": "Status", "code": code, "message": message})))
}

pub(super) struct Mock {
    pub(super) user: User,
    address: SocketAddr,
    state: Arc<State>,
}

struct State {
    objects: Mutex<Vec<Value>>,
    requests: Mutex<Vec<Request>>,
    script: Box<dyn Fn(&Request) -> Reply + Send + Sync>,
    watches: Mutex<Vec<(String, TcpStream)>>,
    stopped: AtomicBool,
}

impl Mock {
    /// What `script` does not answer is answered from `objects`. Writes succeed and change nothing.
    pub(super) fn new(
        objects: Vec<Value>,
        script: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let state = Arc::new(State {
            objects: Mutex::default(),
            requests: Mutex::default(),
            script: Box::new(script),
            watches: Mutex::default(),
            stopped: AtomicBool::new(false),
        });
        let shared = state.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !shared.stopped.load(Ordering::SeqCst))
            {
                let state = shared.clone();
                std::thread::spawn(move || state.serve(stream));
            }
        });
        let user = User::new(&json!({"server": format!("http://{address}")}), &json!({}));
        let mock = Self { user, address, state };
        objects.into_iter().for_each(|object| drop(mock.add(object)));
        mock
    }

    /// Adds an object without telling any watch. Its uid is its name.
    pub(super) fn add(&self, object: Value) -> Value {
        let identity = json!({"metadata": {"uid": name_of(&object), "resourceVersion": "1"}});
        let object = with(object, identity);
        self.state.objects.lock().unwrap().push(object.clone());
        object
    }

    /// Sends an event to the watch on pods, and says whether there was one.
    pub(super) fn tell_pod_watch(&self, kind: &str, object: &Value) -> bool {
        let mut watches = self.state.watches.lock().unwrap();
        let watch = watches.iter_mut().rfind(|(path, _)| path == "/api/v1/pods");
        watch.is_some_and(|(_, stream)| {
            writeln!(stream, "{}", json!({"type": kind, "object": object})).is_ok()
        })
    }

    pub(super) fn requests(&self, path_end: &str) -> Vec<Request> {
        self.state
            .requests
            .lock()
            .unwrap()
            .iter()
            .filter(|request| request.path.ends_with(path_end))
            .cloned()
            .collect()
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.state.stopped.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(self.address);
    }
}

impl State {
    fn serve(&self, mut stream: TcpStream) -> io::Result<()> {
        let mut request = read_request(&stream)?;
        {
            let mut requests = self.requests.lock().unwrap();
            request.repeats =
                requests.iter().filter(|r| (&r.method, &r.path) == (&request.method, &request.path)).count();
            requests.push(request.clone());
        }
        let reply = (self.script)(&request);
        if reply.is_none() && request.query.contains("watch=true") {
            write!(stream, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n")?;
            self.watches.lock().unwrap().push((request.path, stream));
            return Ok(());
        }
        let (code, body) = reply.or_else(|| self.answer(&request)).or(refusal(404, "not found")).unwrap();
        let body = body.to_string();
        write!(
            stream,
            "HTTP/1.1 {code} Mock\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        )
    }

    fn answer(&self, request: &Request) -> Reply {
        let path: Vec<&str> = request.path.split('/').skip(1).collect();
        let objects = self.objects.lock().unwrap();
        let is = |object: &Value, plural: &str| {
            let kind = object["kind"].as_str().unwrap().to_lowercase();
            plural.strip_prefix(&kind).is_some_and(|end| end == "s" || end == "es")
        };
        match path[..] {
            _ if request.method != "GET" => Some((201, request.body.clone())),
            ["apis"] => {
                let group = |name| json!({"name": name, "versions": [{"version": "v1"}]});
                Some((200, json!({"groups": (["policy", "storage.k8s.io", "resource.k8s.io"].map(group))})))
            }
            ["apis", "metrics.k8s.io", ..] => None,
            ["api", "v1", plural] | ["apis", _, _, plural] => {
                let all: Vec<&Value> = objects.iter().filter(|object| is(object, plural)).collect();
                let start =
                    request.query.split_once("continue=").map_or(0, |(_, token)| token.parse().unwrap());
                let end = all.len().min(start + PAGE_SIZE);
                let metadata =
                    json!({"resourceVersion": "1", "continue": (end < all.len()).then(|| end.to_string())});
                Some((
                    200,
                    json!({"apiVersion": "v1", "kind": "List", "metadata": metadata, "items": all[start..end]}),
                ))
            }
            [.., plural, name] => Some((
                200,
                objects.iter().find(|object| is(object, plural) && name_of(object) == name)?.clone(),
            )),
            _ => None,
        }
    }
}

fn read_request(stream: &TcpStream) -> io::Result<Request> {
    let mut input = BufReader::new(stream);
    let head: Vec<String> =
        input.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let mut words = head.first().ok_or(io::ErrorKind::UnexpectedEof)?.split(' ');
    let (method, target) = (words.next().unwrap().to_owned(), words.next().unwrap());
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    input.read_exact(&mut body)?;
    let body = serde_json::from_slice(&body).unwrap_or_default();
    Ok(Request { method, path: path.into(), query: query.into(), body, repeats: 0 })
}
