//! How two jobs prove to each other that they know the secret, which never crosses the connection.
//!
//! | from | bytes |
//! | --- | --- |
//! | the host | `GREETING`, and its challenge |
//! | the caller | its challenge, its proof, and the occasion: a digest of the jobs that it expects |
//! | the host | its proof, once it expects the same |
//!
//! All have fixed sizes, so a stranger's bytes are only ever compared with a proof.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use super::frame::Key;

/// The host's first bytes, with the version of the protocol that follows.
const GREETING: &[u8; 19] = b"sciagents bridge 1\n";
const REPLY: usize = 3 * size_of::<Key>();
const PATIENCE: Duration = Duration::from_secs(5);
/// How many callers may wait unproved. One more pushes the oldest out, so silent callers cannot block the listener.
const MAX_VISITORS: usize = 64;

pub fn random() -> io::Result<Key> {
    let mut bytes = Key::default();
    getrandom::fill(&mut bytes)?;
    Ok(bytes)
}

/// A connection whose other end has proved itself.
pub struct Connection {
    pub(super) stream: TcpStream,
    pub(super) sending: Key,
    pub(super) receiving: Key,
}

/// The secret, the host's challenge, the caller's, and the occasion.
struct Transcript([Key; 4]);

impl Transcript {
    /// A keyed hash of the transcript, for one purpose. Digests are compared in constant time.
    fn digest(&self, purpose: &str) -> blake3::Hash {
        let [secret, rest @ ..] = &self.0;
        blake3::Hasher::new_keyed(secret).update(rest.as_flattened()).update(purpose.as_bytes()).finalize()
    }

    fn connection(&self, stream: TcpStream, is_host: bool) -> Connection {
        let keys = ["frames to the host", "frames to the caller"].map(|purpose| self.digest(purpose).into());
        Connection { stream, sending: keys[usize::from(is_host)], receiving: keys[usize::from(!is_host)] }
    }
}

struct Visitor {
    stream: TcpStream,
    challenge: Key,
    since: Instant,
}

/// The host's end of the handshake. Nothing here blocks.
pub struct Door {
    listener: TcpListener,
    secret: Key,
    visitors: VecDeque<Visitor>,
    proven: Vec<(TcpStream, Transcript)>,
}

impl Door {
    pub fn open(address: impl ToSocketAddrs, secret: Key) -> io::Result<Self> {
        let listener = TcpListener::bind(address)?;
        listener.set_nonblocking(true)?;
        Ok(Self { listener, secret, visitors: VecDeque::new(), proven: Vec::new() })
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }

    /// Challenges newcomers, and turns away those whose proof is wrong or late.
    pub fn attend(&mut self) {
        for visitor in std::mem::take(&mut self.visitors) {
            let mut reply = [[0; 32]; 3];
            let has_replied = match visitor.stream.peek(reply.as_flattened_mut()) {
                Ok(0) => continue,
                Ok(length) => length == REPLY,
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => false,
                Err(_) => continue,
            };
            if !has_replied {
                self.visitors.extend((visitor.since.elapsed() < PATIENCE).then_some(visitor));
            } else if (&visitor.stream).read_exact(reply.as_flattened_mut()).is_ok() {
                let [challenge, proof, occasion] = reply;
                let transcript = Transcript([self.secret, visitor.challenge, challenge, occasion]);
                self.proven.extend((transcript.digest("caller") == proof).then_some((visitor.stream, transcript)));
            }
        }
        for stream in self.listener.incoming().map_while(Result::ok).take(MAX_VISITORS / 2) {
            self.visitors.extend(greet(stream).ok());
        }
        self.visitors.drain(..self.visitors.len().saturating_sub(MAX_VISITORS));
    }

    /// The caller who has come for this occasion, if one has.
    pub fn admit(&mut self, occasion: Key) -> io::Result<Option<Connection>> {
        let Some(index) = self.proven.iter().rposition(|(_, transcript)| transcript.0[3] == occasion) else {
            return Ok(None);
        };
        let (mut stream, transcript) = self.proven.remove(index);
        stream.set_nonblocking(false)?;
        stream.write_all(transcript.digest("host").as_bytes())?;
        Ok(Some(transcript.connection(stream, true)))
    }
}

fn greet(mut stream: TcpStream) -> io::Result<Visitor> {
    let challenge = random()?;
    stream.set_nonblocking(true)?;
    stream.write_all(&[&GREETING[..], &challenge].concat())?;
    Ok(Visitor { stream, challenge, since: Instant::now() })
}

/// The caller's end of the handshake. Blocks until the host admits the caller or hangs up.
pub fn call(address: &str, secret: Key, occasion: Key) -> io::Result<Connection> {
    let mut connected = Err(io::Error::other("its name has no address"));
    for address in address.to_socket_addrs()? {
        connected = connected.or_else(|_| TcpStream::connect_timeout(&address, PATIENCE));
    }
    let (mut stream, stranger) = (connected?, || io::Error::other("what answers there does not know the secret"));
    let (mut greeting, mut challenge, mut proof) = ([0; GREETING.len()], Key::default(), Key::default());
    stream.read_exact(&mut greeting)?;
    if greeting != *GREETING {
        return Err(stranger());
    }
    stream.read_exact(&mut challenge)?;
    let transcript = Transcript([secret, challenge, random()?, occasion]);
    stream.write_all([transcript.0[2], transcript.digest("caller").into(), occasion].as_flattened())?;
    stream.read_exact(&mut proof)?;
    if transcript.digest("host") == proof { Ok(transcript.connection(stream, false)) } else { Err(stranger()) }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    /// What each end gets, if the host has the secret 1 and expects the occasion 2.
    fn meet(secret: u8) -> (Option<Connection>, io::Result<Connection>) {
        let mut door = Door::open("127.0.0.1:0", [1; 32]).unwrap();
        let address = door.address().unwrap().to_string();
        let caller = thread::spawn(move || call(&address, [secret; 32], [2; 32]));
        let mut admitted = None;
        while !caller.is_finished() {
            door.attend();
            assert!(door.admit([3; 32]).unwrap().is_none());
            admitted = admitted.or(door.admit([2; 32]).unwrap());
        }
        (admitted, caller.join().unwrap())
    }

    #[test]
    fn only_a_caller_with_the_secret_is_admitted() {
        let (Some(host), Ok(caller)) = meet(1) else { panic!("they know the secret") };
        assert!(host.sending == caller.receiving && host.receiving == caller.sending && host.sending != host.receiving);
        assert!(matches!(meet(9), (None, Err(_))));
    }

    #[test]
    fn a_host_cannot_pass_the_callers_proof_off_as_its_own() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let caller = thread::spawn(move || call(&address, [1; 32], [2; 32]).map(drop));
        let (mut stream, mut reply) = (listener.accept().unwrap().0, [0; REPLY]);
        stream.write_all(&[&GREETING[..], &[0; 32]].concat()).unwrap();
        stream.read_exact(&mut reply).unwrap();
        stream.write_all(&reply[32..64]).unwrap();
        assert!(caller.join().unwrap().unwrap_err().to_string().contains("does not know the secret"));
    }
}
