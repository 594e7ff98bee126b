//! Reads JSON of any length on every core.
//!
//! The text is cut into pieces where an object seems to start, and each piece is scanned on the
//! guess that one does. Results are taken in order. A guess is used only if the piece before it
//! ended in the guessed state; otherwise the text is scanned again. So the cuts, and the number of
//! threads, never change the answer.

use std::collections::VecDeque;
use std::io::Read;

use crossbeam::channel::{self, Receiver, Sender};
use memchr::{memchr, memmem};

use super::scan::{Place, Scan, State, scan};
use crate::error::Problem;
use crate::kube::{Batch, Context};
use crate::{Error, ErrorKind, limits};

/// Small enough to stay in a core's cache between reading and scanning.
const PIECE_BYTES: usize = 512 << 10;
const PIECES_PER_WORKER: usize = 3;

pub(crate) fn read_stream(file: &str, input: &mut dyn Read, context: &mut Context) -> Result<Batch, Error> {
    let mut cutter = Cutter { input, rest: Vec::new(), spare: Vec::new(), done: false };
    let mut joiner = Joiner { file, ..Joiner::default() };
    let workers = rayon::current_num_threads();
    // Until an object has shown how they start, there is nothing to guess from.
    while !cutter.done && (workers == 1 || joiner.opening.is_none()) {
        let piece = cutter.next(joiner.opening.as_ref()).map_err(|error| Error::io(file, &error))?;
        joiner.take(piece.text(), None, cutter.done, context)?;
        cutter.spare.push(piece.buffer);
    }
    if cutter.done {
        return Ok(joiner.batch);
    }
    std::thread::scope(|scope| {
        let (jobs, queue) = channel::unbounded();
        for _ in 0..workers {
            let (queue, context) = (queue.clone(), context.fork());
            let worker = std::thread::Builder::new().spawn_scoped(scope, move || work(queue, context));
            worker.map_err(|error| Error::io(file, &error))?;
        }
        let mut waiting: VecDeque<Receiver<(Piece, Guess)>> = VecDeque::new();
        loop {
            while !cutter.done && waiting.len() < workers * PIECES_PER_WORKER {
                let piece = cutter.next(joiner.opening.as_ref()).map_err(|error| Error::io(file, &error))?;
                let (reply, result) = channel::bounded(1);
                // The queue outlives this loop, so sending cannot fail.
                jobs.send((piece, joiner.state.before_next_object(), reply)).ok();
                waiting.push_back(result);
            }
            let Some(result) = waiting.pop_front() else { return Ok(joiner.batch) };
            let (piece, guess) = result.recv().map_err(|_| Error::invalid(file, "a parser stopped"))?;
            joiner.take(piece.text(), Some(guess), cutter.done && waiting.is_empty(), context)?;
            cutter.spare.push(piece.buffer);
        }
    })
}

type Job = (Piece, State, Sender<(Piece, Guess)>);

/// A piece as scanned from an assumed state.
struct Guess {
    from: State,
    result: Result<Scan, Problem>,
}

fn work(queue: Receiver<Job>, mut context: Context) {
    for (piece, from, reply) in queue {
        let result = scan(piece.text(), from.clone(), false, &mut context);
        // Nobody is listening once an earlier piece has failed.
        reply.send((piece, Guess { from, result })).ok();
    }
}

/// The bytes around the start of an object, by which the next ones are recognised.
struct Opening {
    pattern: Vec<u8>,
    /// Where in the pattern the object starts.
    brace: usize,
}

impl Opening {
    /// The indentation if the object starts a line, else its first key.
    fn at(text: &[u8], brace: usize) -> Option<Self> {
        let before = text[..brace].iter().rposition(|byte| !matches!(byte, b' ' | b'\t'))?;
        let nearby = &text[brace..text.len().min(brace + 64)];
        let end = if text[before] == b'\n' { brace } else { brace + memchr(b':', nearby)? };
        let usable = matches!(text[before], b'\n' | b',' | b'}') && end - before < 128;
        usable.then(|| Self { pattern: text[before..=end].to_vec(), brace: brace - before })
    }
}

struct Piece {
    /// Kept at full length, so that it is zeroed only once.
    buffer: Vec<u8>,
    length: usize,
}

impl Piece {
    fn text(&self) -> &[u8] {
        &self.buffer[..self.length]
    }
}

struct Cutter<'a> {
    input: &'a mut dyn Read,
    /// What followed the last cut.
    rest: Vec<u8>,
    spare: Vec<Vec<u8>>,
    done: bool,
}

impl Cutter<'_> {
    fn next(&mut self, opening: Option<&Opening>) -> std::io::Result<Piece> {
        let mut buffer = self.spare.pop().unwrap_or_default();
        let mut length = self.rest.len();
        buffer.resize(buffer.len().max(length), 0);
        buffer[..length].copy_from_slice(&self.rest);
        while !self.done && length < PIECE_BYTES {
            if length == buffer.len() {
                buffer.resize((length * 4).clamp(16 << 10, PIECE_BYTES), 0);
            }
            match self.input.read(&mut buffer[length..]) {
                Ok(0) => self.done = true,
                Ok(read) => length += read,
                Err(error) if error.kind() == std::io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        let start =
            |opening: &Opening| Some(memmem::rfind(&buffer[..length], &opening.pattern)? + opening.brace);
        let cut = opening.filter(|_| !self.done).and_then(start).unwrap_or(length);
        self.rest.clear();
        self.rest.extend_from_slice(&buffer[cut..length]);
        Ok(Piece { buffer, length: cut })
    }
}

/// Puts the pieces together again.
#[derive(Default)]
struct Joiner<'a> {
    file: &'a str,
    state: State,
    place: Place,
    /// Text from `place` on that ends inside an object.
    unread: Vec<u8>,
    /// Scanning `unread` again only when it has doubled keeps a huge object linear.
    retry_at: usize,
    opening: Option<Opening>,
    batch: Batch,
}

impl Joiner<'_> {
    fn take(
        &mut self,
        piece: &[u8],
        guess: Option<Guess>,
        last: bool,
        context: &mut Context,
    ) -> Result<(), Error> {
        let joined;
        let (text, result) = match guess {
            Some(guess) if self.unread.is_empty() && guess.from == self.state && !last => {
                (piece, guess.result)
            }
            _ if self.unread.is_empty() => (piece, scan(piece, self.state.clone(), last, context)),
            _ => {
                self.unread.extend_from_slice(piece);
                if self.unread.len() < self.retry_at && !last {
                    return Ok(());
                }
                joined = std::mem::take(&mut self.unread);
                (&joined[..], scan(&joined, self.state.clone(), last, context))
            }
        };
        let scan = result.map_err(|problem| self.place.error(self.file, text, problem))?;
        if let Some(opening) = scan.last_object.and_then(|brace| Opening::at(text, brace)) {
            self.opening = Some(opening);
        }
        self.state = scan.state;
        self.place = self.place.then(scan.length);
        self.unread = text[scan.consumed..].to_vec();
        self.retry_at = (2 * self.unread.len()).min(limits::OBJECT_BYTES);
        if self.unread.len() >= limits::OBJECT_BYTES {
            let message = format!("one object is limited to {} MiB", limits::OBJECT_BYTES >> 20);
            return Err(Error::new(ErrorKind::Limit, self.file, message).at(self.place.line + 1, 0));
        }
        self.batch.append(scan.batch, self.file)
    }
}
