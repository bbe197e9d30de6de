//! Copying a shared page, before a sequence writes to it.

use super::desc::OCTET;
use super::store::{self, Store};
use super::tables::add_header;
use crate::error::ensure_within;
use crate::gpu::{Dispatch, Window};
use crate::shader::{Shader, wgsl_struct};
use crate::{Capabilities, Context, Paging, Result, Tier};

const THREADS: u32 = 256;

wgsl_struct! {
    struct Params {
        octet_lines: u32,
        page_octets: u32,
        pages: u32,
        /// The octets that are bound, and the lines from the start of the binding to the first.
        first_octet: u32,
        octets: u32,
        skip_lines: u32,
    }
}

/// Room for one page of every head of a store. All layers share it.
#[derive(Debug)]
pub(super) struct Spare {
    paging: Paging,
    window: Window,
    grid: [u32; 3],
}

/// The dispatches that copy a page within one store of one layer.
#[derive(Clone, Debug)]
pub(super) struct PageCopy {
    saves: Vec<Dispatch>,
    restores: Vec<Dispatch>,
    grid: [u32; 3],
}

/// The kernel that copies a page to the spare, or with `restore` from it.
pub(super) fn shader(capabilities: &Capabilities, restore: bool) -> Shader {
    let mut shader = Shader::new("kernels/cache_copy_page.wgsl", capabilities, Tier::Portable);
    add_header(&mut shader)
        .constant("THREADS", capabilities.threads(THREADS))
        .constant("RESTORE", restore)
        .params::<Params>(&["page", "tag"]);
    shader
}

impl Spare {
    pub fn new(context: &Context, store: &Store, paging: Paging) -> Result<Self> {
        let capabilities = context.capabilities();
        let needed = store.row_bytes() * u64::from(store.rows() / paging.pages);
        ensure_within("a page of all heads, in bytes,", needed, capabilities.binding_bytes())?;
        let grid =
            capabilities.grid((needed / 16).div_ceil(capabilities.threads(THREADS).into()))?;
        let buffer = context.buffer(needed, wgpu::BufferUsages::STORAGE)?;
        Ok(Self { paging, window: Window::new(&buffer, 0, needed), grid })
    }

    pub fn bind(
        &self,
        context: &Context,
        store: &Store,
        pieces: &[store::Piece],
        header: &Window,
    ) -> Result<PageCopy> {
        let dispatches = |restore| {
            let kernel = context.compile(&shader(context.capabilities(), restore))?;
            let bind = |store::Piece { octets, window }: &store::Piece| {
                let params = Params {
                    octet_lines: store.row_bytes() as u32 * OCTET / 16,
                    page_octets: self.paging.page_len / OCTET,
                    pages: self.paging.pages,
                    first_octet: octets.start,
                    octets: octets.len() as u32,
                    skip_lines: window.skip / 16,
                };
                context
                    .bind(&kernel)
                    .params(&params)
                    .storage("tables", header)
                    .storage("cache", window)
                    .storage("spare", &self.window)
                    .finish()
            };
            pieces.iter().map(bind).collect::<Result<_>>()
        };
        Ok(PageCopy { saves: dispatches(false)?, restores: dispatches(true)?, grid: self.grid })
    }
}

impl PageCopy {
    pub fn record(&self, pass: &mut wgpu::ComputePass<'_>, from: u32, to: u32, tag: u32) {
        self.saves.iter().for_each(|save| save.record(pass, [from, tag], self.grid));
        self.restores.iter().for_each(|restore| restore.record(pass, [to, tag], self.grid));
    }
}
