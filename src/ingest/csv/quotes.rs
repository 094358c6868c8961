//! Notices text after a field's closing quote. csv-core lets it pass, so a stray quote could swallow
//! every row up to the next one.

/// What has been seen of the open field.
pub struct Quotes {
    mark: u8,
    /// Quotes that were read and not written.
    removed: usize,
    last_read: u8,
}

impl Quotes {
    pub fn new(mark: u8) -> Self {
        Self { mark, removed: 0, last_read: 0 }
    }

    /// `read` leaves out the separator or line end.
    #[inline]
    pub fn see(&mut self, read: &[u8], written: &[u8]) {
        if read.len() != written.len() {
            self.removed += self.count(read) - self.count(written);
        }
        self.last_read = read.last().copied().unwrap_or(self.last_read);
    }

    #[inline]
    pub fn were_used(&self) -> bool {
        self.removed > 0
    }

    /// Whether the field was one quoted text, with each quote inside it doubled.
    pub fn enclose(&self, field: &[u8]) -> bool {
        self.last_read == self.mark && self.removed == 2 + self.count(field)
    }

    fn count(&self, bytes: &[u8]) -> usize {
        bytes.iter().filter(|&&byte| byte == self.mark).count()
    }
}
