//! Who may read a file, so that what replaces it or is made from it is no more open.

use std::fs::{File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use rustix::fs::{Mode, XattrFlags, fremovexattr, fsetxattr, getxattr};
use rustix::process::umask;

const ACL: &str = "system.posix_acl_access";
const OWNER_WRITES: u32 = 0o600;

pub(super) struct Access {
    mode: u32,
    owner: u32,
    group: u32,
    acl: Option<Vec<u8>>,
}

impl Access {
    fn of(path: &Path) -> Option<Self> {
        let (found, mut acl) = (path.metadata().ok()?, vec![0; 1 << 16]);
        let acl = getxattr(path, ACL, &mut acl[..]).ok().map(|length| acl[..length].to_vec());
        Some(Self { mode: found.mode() & 0o777, owner: found.uid(), group: found.gid(), acl })
    }

    /// The access for a file that takes the name `path`, and shows what `source` holds. None if the defaults will do.
    pub fn inherited(path: &Path, source: &Path) -> Option<Self> {
        let replaced = Self::of(path);
        let Some(private) = Self::of(source).filter(|source| source.mode & 0o004 == 0) else { return replaced };
        let mode = (private.mode | OWNER_WRITES) & replaced.map_or(0o666, |replaced| replaced.mode);
        Some(Self { mode, ..private })
    }

    pub fn writable(self) -> Self {
        Self { mode: self.mode | OWNER_WRITES, ..self }
    }

    /// Gives the file this access, and ignores failures: some file systems have no owners or modes to set, which is no
    /// reason to lose a result.
    pub fn grant(&self, file: &File) {
        let mut mode = self.mode;
        // Only root can give a file away, and only a member can give it to a group.
        if fchown(file, Some(self.owner), Some(self.group)).or_else(|_| fchown(file, None, Some(self.group))).is_err() {
            mode &= !0o070 | (mode & 0o007) << 3;
        }
        _ = match &self.acl {
            Some(acl) => fsetxattr(file, ACL, acl, XattrFlags::empty()),
            None => fremovexattr(file, ACL),
        };
        _ = file.set_permissions(Permissions::from_mode(mode));
    }
}

/// Sets the umask, so that those who may not read the `result` cannot read what this process and its children create.
pub fn keep_as_private_as(result: &Path) {
    let Ok(found) = result.metadata() else { return };
    let closed = [0o070, 0o007].into_iter().filter(|class| found.mode() & class & 0o044 == 0).sum();
    let before = umask(Mode::RWXG | Mode::RWXO);
    umask(before | Mode::from_raw_mode(closed));
}
