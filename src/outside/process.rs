//! A child process that writes to logs, and outlives neither its handle nor the job.
#![allow(unsafe_code, reason = "forks, and calls into libc")]

use std::ffi::OsStr;
use std::fs::{File, OpenOptions};
use std::io::{self, PipeWriter, Read, Seek, SeekFrom};
use std::os::fd::AsRawFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf, absolute};
use std::process::{Child, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use super::Error;
use crate::mesh::point::rounded;
use crate::model::Command;
use crate::signals;

/// How long an answer may take once the job must stop. A launcher leaves it a second in all.
const LAST_ANSWER: Duration = Duration::from_millis(250);
const SHOWN_LINES: usize = 12;
const SHOWN_BYTES: u64 = 3000;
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

/// Where a solver's standard output and standard error go.
pub struct Logs([File; 2]);

fn log_path(stem: &Path, extension: &str) -> PathBuf {
    stem.with_added_extension(extension)
}

impl Logs {
    pub fn create(stem: &Path) -> Result<Self, Error> {
        let create = |extension: &str| {
            let path = log_path(stem, extension);
            let opened = (stem.parent().map_or(Ok(()), std::fs::create_dir_all))
                // The old log is removed, not emptied, so that a hard link to it keeps its content.
                .map(|()| _ = std::fs::remove_file(&path))
                .and_then(|()| OpenOptions::new().append(true).create_new(true).open(&path));
            opened.map_err(|error| format!("cannot write its log {}: {error}", path.display()))
        };
        Ok(Self([create("out")?, create("err")?]))
    }
}

pub fn end_of_log(stem: &Path) -> Vec<String> {
    let (path, mut bytes) = (log_path(stem, "err"), Vec::new());
    _ = File::open(&path).and_then(|mut file| {
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(SHOWN_BYTES)))?;
        file.take(SHOWN_BYTES).read_to_end(&mut bytes)
    });
    let text = String::from_utf8_lossy(&bytes);
    let printable = |line: &str| format!("  | {}", line.replace(char::is_control, " "));
    let mut lines: Vec<String> = text.trim_end().lines().rev().take(SHOWN_LINES).map(printable).collect();
    lines.extend((!lines.is_empty()).then(|| format!("its standard error, in {}, ends:", path.display())));
    lines.reverse();
    lines
}

/// When an answer is due.
#[derive(Clone, Copy)]
pub struct Deadline {
    start: Instant,
    seconds: Option<f64>,
    heeds_signals: bool,
}

impl Deadline {
    pub fn after(seconds: Option<f64>) -> Self {
        Self { start: Instant::now(), seconds, heeds_signals: false }
    }

    /// The deadline for an answer, which a job that must stop cannot wait long for.
    pub fn for_answer(timeout: Option<f64>) -> Self {
        Self { heeds_signals: true, ..Self::after(timeout) }
    }

    pub fn check(self) -> Result<(), Error> {
        if self.heeds_signals && signals::is_urgent() && self.start.elapsed() > LAST_ANSWER {
            return Err("the job was told to stop before it answered".into());
        }
        let Some(seconds) = self.seconds.filter(|&seconds| self.start.elapsed().as_secs_f64() > seconds) else {
            return Ok(());
        };
        Err(format!("it did not answer within its `timeout` of {} s", rounded(seconds)).into())
    }
}

pub struct Process {
    child: Child,
    group: Group,
}

impl Process {
    /// Runs `words` in the folder `within`. A program with a slash in its name is relative to the command's folder.
    pub fn start(
        command: &Command,
        words: &[impl AsRef<OsStr>],
        within: &Path,
        variables: &[(&str, &Path)],
        logs: &Logs,
    ) -> Result<Self, Error> {
        let start = || {
            let (name, group) = (Path::new(words[0].as_ref()), Group::new()?);
            let is_path = name.as_os_str().as_encoded_bytes().contains(&b'/');
            let mut child =
                std::process::Command::new(if is_path { absolute(command.folder.join(name))? } else { name.into() });
            child.args(&words[1..]).current_dir(Path::new(".").join(within)).process_group(group.leader);
            child.stdin(Stdio::null()).stdout(logs.0[0].try_clone()?).stderr(logs.0[1].try_clone()?);
            for (key, _) in std::env::vars_os() {
                let begins = |prefix: &str| key.as_encoded_bytes().starts_with(prefix.as_bytes());
                if LAUNCHERS.into_iter().any(begins) && !begins(PERMISSION) {
                    child.env_remove(key);
                }
            }
            child.envs(variables.iter().copied());
            // SAFETY: both are plain system calls.
            unsafe {
                child.pre_exec(|| {
                    libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                    // A batch system may warn every process of the job, which then needs its solvers to save.
                    libc::signal(libc::SIGUSR1, libc::SIG_IGN);
                    Ok(())
                })
            };
            io::Result::Ok(Self { child: child.spawn()?, group })
        };
        let fix = "name a program on the PATH, or give its path from the model's folder, as in \"./solver\"";
        start().map_err(|error| format!("it cannot be started: {error}; {fix}").into())
    }

    pub fn ending(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().ok().flatten()
    }

    pub fn wait(&mut self, deadline: Deadline) -> Result<ExitStatus, Error> {
        loop {
            if let Some(status) = self.ending() {
                return Ok(status);
            }
            deadline.check()?;
            let pause = deadline.start.elapsed() / 20;
            std::thread::sleep(pause.clamp(Duration::from_micros(100), Duration::from_millis(20)));
        }
    }
}

impl Drop for Process {
    /// Terminates before it kills, since a launcher needs some time to end its own children.
    fn drop(&mut self) {
        self.group.signal(libc::SIGTERM);
        _ = self.wait(Deadline::after(Some(if signals::is_urgent() { 0.1 } else { 1.0 })));
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

pub fn describe(status: ExitStatus) -> String {
    match status.signal() {
        Some(libc::SIGXFSZ) => "it wrote a file that is too large; raise `ulimit -f`".to_owned(),
        Some(signal) => format!("it was killed by signal {signal}"),
        None => format!("it exited with status {}", status.code().unwrap_or_default()),
    }
}
