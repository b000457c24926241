//! A rank's own access to the steady result that the root has begun.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::extents::Extents;
use super::grid::Block;
use super::kind::Kind;
use super::target::failure;
use crate::fault::Result;

/// The file systems of one node: ext4, XFS, Btrfs, ZFS, F2FS, tmpfs and overlays, by their numbers in `statfs`.
const LOCAL: [u32; 7] = [0xef53, 0x5846_5342, 0x9123_683e, 0x2fc1_2fc1, 0xf2f5_2010, 0x0102_1994, 0x794c_7630];
/// Those on which many nodes may write to one page: Lustre, GPFS and CephFS. On NFS they would overwrite each other.
const PARALLEL: [u32; 3] = [0x0bd0_0bd0, 0x4750_4653, 0x00c3_6400];

/// What a rank needs in order to write its pieces.
#[derive(Clone, Serialize, Deserialize)]
pub struct Invitation {
    pub(super) result: PathBuf,
    pub(super) partial: PathBuf,
    /// The first bytes of the partial file, which no other file has.
    pub(super) mark: Vec<u8>,
    pub(super) extents: Extents,
}

pub struct Share {
    invitation: Invitation,
    file: File,
    is_parallel: bool,
    outcome: io::Result<()>,
}

impl Share {
    /// `None` if this rank cannot reach the root's file, or cannot safely write to it beside others.
    pub fn open(invitation: Invitation) -> Option<Self> {
        let file = File::options().read(true).write(true).open(&invitation.partial).ok()?;
        let (kind, mut start) = (rustix::fs::fstatfs(&file).ok()?.f_type as u32, vec![0; invitation.mark.len()]);
        file.read_exact_at(&mut start, 0).ok()?;
        let is_parallel = PARALLEL.contains(&kind);
        let is_safe = start == invitation.mark && (is_parallel || LOCAL.contains(&kind));
        is_safe.then_some(Self { invitation, file, is_parallel, outcome: Ok(()) })
    }

    pub fn write(&mut self, block: &Block) {
        if self.outcome.is_ok() {
            self.outcome = self.invitation.extents.write(&self.file, block);
        }
    }

    pub fn finish(self) -> Result<()> {
        // The root's sync covers only what its own node has written.
        let synced = self.outcome.and_then(|()| if self.is_parallel { self.file.sync_data() } else { Ok(()) });
        synced.map_err(|error| failure(Kind::Result, &self.invitation.result, &error))
    }
}
