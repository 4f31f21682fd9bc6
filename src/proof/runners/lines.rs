//! Cutting a stream into lines, in bounded memory.

const MAX_LINE_BYTES: usize = 64 << 10;

/// A longer line loses its end.
#[derive(Default)]
pub struct Lines {
    partial: Vec<u8>,
}

impl Lines {
    pub fn push(&mut self, bytes: &[u8], mut on_line: impl FnMut(&str)) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            let room = MAX_LINE_BYTES - self.partial.len();
            self.partial.extend(&piece[..piece.len().min(room)]);
            if piece.ends_with(b"\n") {
                on_line(String::from_utf8_lossy(&self.partial).trim_end_matches(['\r', '\n']));
                self.partial.clear();
            }
        }
    }
}
