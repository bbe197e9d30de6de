//! Where the splits of a call leave their results.

use crate::gpu::Window;
use crate::{Context, Result};

/// What a scratch memory holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Room {
    /// Rows of partial results, for a merge dispatch.
    pub rows: u64,
    pub mailbox_bytes: u64,
}

impl Room {
    /// A binding cannot be empty.
    pub const LEAST: Self = Self { rows: 1, mailbox_bytes: 4 };

    /// The least that holds either.
    pub fn or(self, other: Self) -> Self {
        Self {
            rows: self.rows.max(other.rows),
            mailbox_bytes: self.mailbox_bytes.max(other.mailbox_bytes),
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Scratch {
    pub room: Room,
    pub out: Window,
    pub lse: Window,
    /// All zeros, as it was made, before and after every dispatch.
    pub mailbox: Window,
}

impl Scratch {
    pub fn new(context: &Context, room: Room, dv: u32) -> Result<Self> {
        let window = |bytes| {
            let buffer = context.buffer(bytes, wgpu::BufferUsages::STORAGE);
            buffer.map(|buffer| Window::new(&buffer, 0, bytes))
        };
        Ok(Self {
            room,
            out: window(4 * room.rows * u64::from(dv))?,
            lse: window(4 * room.rows)?,
            mailbox: window(room.mailbox_bytes)?,
        })
    }
}
