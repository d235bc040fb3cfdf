//! Large zero-initialised buffers on huge pages, which avoid most TLB misses on random access.

use std::io;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;

cfg_select! {
    target_family = "wasm" => {
        type Pages = aligned_vec::AVec<u8, aligned_vec::ConstAlign<64>>;

        fn allocate_pages(byte_count: usize) -> io::Result<Pages> {
            let mut pages = Pages::new(64);
            pages.try_reserve_exact(byte_count).map_err(|_| io::ErrorKind::OutOfMemory)?;
            pages.resize(byte_count, 0);
            Ok(pages)
        }
    }
    _ => {
        type Pages = memmap2::MmapMut;

        fn allocate_pages(byte_count: usize) -> io::Result<Pages> {
            /// Linux aligns a mapping to huge pages only if its length is a multiple of their size.
            const HUGE_PAGE_BYTES: usize = 2 << 20;
            let mapped_bytes = byte_count.checked_next_multiple_of(HUGE_PAGE_BYTES);
            let pages = Pages::map_anon(mapped_bytes.unwrap_or(byte_count))?;
            // A kernel without transparent huge pages returns an error and uses normal pages.
            #[cfg(target_os = "linux")]
            let _ = pages.advise(memmap2::Advice::HugePage);
            Ok(pages)
        }
    }
}

/// A fixed-length slice, aligned to at least a cache line.
#[derive(Debug)]
pub struct HugePageBuffer<T> {
    pages: Pages,
    byte_count: usize,
    element: PhantomData<T>,
}

impl<T: Pod> HugePageBuffer<T> {
    /// Maps `length` zero elements. Each page is committed on its first write.
    pub fn new(length: usize) -> io::Result<Self> {
        let byte_count = length.saturating_mul(size_of::<T>());
        Ok(Self { pages: allocate_pages(byte_count)?, byte_count, element: PhantomData })
    }
}

impl<T: Pod> Deref for HugePageBuffer<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.pages[..self.byte_count])
    }
}

impl<T: Pod> DerefMut for HugePageBuffer<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.pages[..self.byte_count])
    }
}
