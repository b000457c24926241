//! A child process that outlives neither its handle nor the job.
#![allow(unsafe_code, reason = "forks, and calls into libc")]

use std::io::{self, PipeWriter};
use std::os::fd::AsRawFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use crate::signals;

/// The prefixes of a launcher's environment variables. With them, a child that starts MPI would take itself for one of
/// the job's ranks, and hang the job.
const LAUNCHERS: [&str; 7] = ["OMPI_", "PMIX_", "PMI_", "SLURM_STEP", "SLURM_PROCID", "SLURM_PMI", "SLURM_MPI_TYPE"];
const PERMISSION: &str = "OMPI_ALLOW_RUN_AS_ROOT";

/// A process group, whose leader does nothing but wait for the end of a pipe, and then kills the group. The pipe ends
/// however this process does.
struct Group {
    leader: libc::pid_t,
    _lifeline: PipeWriter,
}

impl Group {
    fn new() -> io::Result<Self> {
        let (end, lifeline) = io::pipe()?;
        // SAFETY: the copy of this process makes only system calls on its own stack, and never returns.
        unsafe {
            let most_files = libc::sysconf(libc::_SC_OPEN_MAX).clamp(1024, 1 << 20) as i32;
            match libc::fork() {
                -1 => Err(io::Error::last_os_error()),
                0 => {
                    let mut signals = std::mem::zeroed();
                    libc::sigfillset(&mut signals);
                    libc::sigprocmask(libc::SIG_SETMASK, &signals, std::ptr::null_mut());
                    libc::setpgid(0, 0);
                    libc::dup2(end.as_raw_fd(), 0);
                    // Kernels before 5.9 lack `close_range`.
                    if libc::syscall(libc::SYS_close_range, 1, u32::MAX, 0) != 0 {
                        (1..most_files).for_each(|file| _ = libc::close(file));
                    }
                    libc::read(0, [0_u8].as_mut_ptr().cast(), 1);
                    libc::kill(-libc::getpid(), libc::SIGKILL);
                    libc::_exit(1)
                }
                leader => {
                    libc::setpgid(leader, leader);
                    Ok(Self { leader, _lifeline: lifeline })
                }
            }
        }
    }

    fn signal(&self, signal: i32) {
        // SAFETY: the leader has not been waited for, so the number is still this group's.
        unsafe { libc::kill(-self.leader, signal) };
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(libc::SIGKILL);
        // SAFETY: the leader is a child that nobody else waits for.
        unsafe { libc::waitpid(self.leader, std::ptr::null_mut(), 0) };
    }
}

pub struct Child {
    process: std::process::Child,
    group: Group,
}

impl Child {
    /// Starts a command, with no input and without the launcher's variables.
    pub fn start(mut command: Command) -> io::Result<Self> {
        let group = Group::new()?;
        command.stdin(Stdio::null()).process_group(group.leader);
        for (key, _) in std::env::vars_os() {
            let begins = |prefix: &str| key.as_encoded_bytes().starts_with(prefix.as_bytes());
            if LAUNCHERS.into_iter().any(begins) && !begins(PERMISSION) {
                command.env_remove(key);
            }
        }
        // SAFETY: both are plain system calls.
        unsafe {
            command.pre_exec(|| {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                // A batch system may warn every process of the job, which then needs its solvers to save.
                libc::signal(libc::SIGUSR1, libc::SIG_IGN);
                Ok(())
            })
        };
        Ok(Self { process: command.spawn()?, group })
    }

    pub fn ending(&mut self) -> Option<ExitStatus> {
        self.process.try_wait().ok().flatten()
    }

    /// Waits for the end, or until `goes_on` fails. That gets the time waited so far.
    pub fn wait<E>(&mut self, goes_on: impl Fn(Duration) -> Result<(), E>) -> Result<ExitStatus, E> {
        let start = Instant::now();
        loop {
            if let Some(status) = self.ending() {
                return Ok(status);
            }
            goes_on(start.elapsed())?;
            std::thread::sleep((start.elapsed() / 20).clamp(Duration::from_micros(100), Duration::from_millis(20)));
        }
    }
}

impl Drop for Child {
    /// Terminates before it kills, since a launcher needs some time to end its own children.
    fn drop(&mut self) {
        self.group.signal(libc::SIGTERM);
        let grace = Duration::from_millis(if signals::is_urgent() { 100 } else { 1000 });
        _ = self.wait(|waited| if waited < grace { Ok(()) } else { Err(()) });
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

pub fn describe(status: ExitStatus) -> String {
    match status.signal() {
        Some(libc::SIGXFSZ) => "it wrote a file that is too large; raise `ulimit -f`".to_owned(),
        Some(signal) => format!("it was killed by signal {signal}"),
        None => format!("it exited with status {}", status.code().unwrap_or_default()),
    }
}
