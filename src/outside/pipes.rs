//! The two named pipes to a solver in a child process.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{CWD, Mode, mkfifoat};

use super::process::Deadline;
use crate::child::{Child, describe};

/// The pipes to a solver. Reads and writes fail once the process has ended or the deadline has passed.
pub struct Pipes {
    /// The pipe for requests, which is closed to tell the solver to finish.
    pub requests: Option<File>,
    pub replies: File,
    pub process: Child,
    pub deadline: Deadline,
    pub has_replied: bool,
}

impl Pipes {
    /// Whether the pipe became ready within 20 ms.
    fn poll(file: &File, events: PollFlags) -> bool {
        let timeout = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };
        poll(&mut [PollFd::new(file, events)], Some(&timeout)).is_ok_and(|ready| ready > 0)
    }

    fn check(&mut self) -> io::Result<()> {
        match self.process.ending() {
            Some(status) if self.has_replied => Err(io::Error::other(describe(status))),
            Some(status) => Err(io::Error::other(format!("{} before its first reply", describe(status)))),
            None => self.deadline.check().map_err(io::Error::other),
        }
    }

    pub fn send(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            let mut requests = self.requests.as_ref().expect("the pipe is open until the end");
            match requests.write(bytes) {
                Ok(count) => bytes = &bytes[count..],
                Err(_) if Self::poll(requests, PollFlags::OUT) => {}
                Err(_) => self.check()?,
            }
        }
        Ok(())
    }
}

impl Read for Pipes {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            // What a process wrote before it ended still counts.
            let verdict = self.check();
            Self::poll(&self.replies, PollFlags::IN);
            match self.replies.read(buffer) {
                Ok(0) if self.has_replied => {
                    let deadline = Deadline::after(Some(2.0));
                    let ending = self.process.wait(|_| deadline.check());
                    return Err(io::Error::other(ending.map_or("it closed its pipe".into(), describe)));
                }
                Ok(0) | Err(_) => verdict?,
                Ok(count) => {
                    self.has_replied = true;
                    return self.deadline.check().map(|()| count).map_err(io::Error::other);
                }
            }
        }
    }
}

pub fn open_pipe(path: &Path, writes: bool) -> io::Result<File> {
    mkfifoat(CWD, path, Mode::RUSR | Mode::WUSR)?;
    // A writer that may also read need not wait for the other end.
    OpenOptions::new().read(true).write(writes).custom_flags(libc::O_NONBLOCK).open(path)
}
