//! An append-only file of checksummed records, under the chain's journal and the archive.
//!
//! ```text
//! file:   magic, record*
//! record: length u32, crc32(body) u32, crc32(the 8 bytes before) u32, body
//! ```

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

pub const HEADER: usize = 12;

pub struct RecordLog {
    file: File,
}

/// Why reading stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Clean,
    /// The last record is incomplete, as a crash during an append leaves it.
    Torn,
    /// A bad record has more data after it.
    Damaged,
    /// The file starts with another magic: another format or version.
    Foreign,
}

impl RecordLog {
    /// Opens or creates the file.
    pub fn open(path: &Path, magic: &[u8]) -> io::Result<Self> {
        let file = open_or_create(path)?;
        if file.metadata()?.len() < magic.len() as u64 {
            file.write_all_at(magic, 0)?;
        }
        Ok(Self { file })
    }

    /// Gives each record's place and body to `visit`, which returns false to reject it.
    /// Returns where the accepted records end. Call it once, before appending.
    pub fn replay(
        &self,
        magic: &[u8],
        mut visit: impl FnMut(Range<u64>, &[u8]) -> bool,
    ) -> io::Result<(u64, Ending)> {
        let size = self.file.metadata()?.len();
        let mut reader = BufReader::with_capacity(1 << 18, &self.file);
        let mut body = vec![0; magic.len()];
        reader.read_exact(&mut body)?;
        if body != magic {
            return Ok((0, Ending::Foreign));
        }
        let mut offset = magic.len() as u64;
        while offset < size {
            let mut header = [0; HEADER];
            if size - offset < HEADER as u64 {
                return Ok((offset, Ending::Torn));
            }
            reader.read_exact(&mut header)?;
            let Some((length, checksum)) = parse_header(&header) else {
                // A file system may extend the file before the data reaches it.
                let zeros = reader.bytes().all(|byte| matches!(byte, Ok(0)));
                return Ok((offset, if zeros { Ending::Torn } else { Ending::Damaged }));
            };
            let end = offset + (HEADER + length) as u64;
            if end > size {
                return Ok((offset, Ending::Torn));
            }
            body.resize(length, 0);
            reader.read_exact(&mut body)?;
            if crc32fast::hash(&body) != checksum {
                return Ok((offset, if end == size { Ending::Torn } else { Ending::Damaged }));
            }
            if !visit(offset..end, &body) {
                return Ok((offset, Ending::Damaged));
            }
            offset = end;
        }
        Ok((offset, Ending::Clean))
    }

    /// Writes a record at `offset` and returns where it ends.
    pub fn write(&self, offset: u64, body: &[u8]) -> io::Result<u64> {
        let mut record = Vec::with_capacity(HEADER + body.len());
        record.extend(u32::try_from(body.len()).map_err(io::Error::other)?.to_le_bytes());
        record.extend(crc32fast::hash(body).to_le_bytes());
        record.extend(crc32fast::hash(&record).to_le_bytes());
        record.extend(body);
        self.file.write_all_at(&record, offset)?;
        Ok(offset + record.len() as u64)
    }

    pub fn read(&self, offset: u64) -> io::Result<Vec<u8>> {
        let damaged = || io::Error::other(format!("the record at byte {offset} is damaged"));
        let mut header = [0; HEADER];
        self.file.read_exact_at(&mut header, offset)?;
        let (length, checksum) = parse_header(&header).ok_or_else(damaged)?;
        let mut body = vec![0; length];
        self.file.read_exact_at(&mut body, offset + HEADER as u64)?;
        if crc32fast::hash(&body) == checksum { Ok(body) } else { Err(damaged()) }
    }

    pub fn truncate(&self, offset: u64) -> io::Result<()> {
        self.file.set_len(offset)
    }

    pub fn sync(&self) -> io::Result<()> {
        self.file.sync_data()
    }
}

pub fn open_or_create(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).open(path)
}

fn parse_header(header: &[u8; HEADER]) -> Option<(usize, u32)> {
    let word = |index: usize| u32::from_le_bytes(header.as_chunks().0[index]);
    (crc32fast::hash(&header[..8]) == word(2)).then(|| (word(0) as usize, word(1)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const MAGIC: &[u8] = b"test 1\n";

    fn replay_after(damage: impl FnOnce(&mut Vec<u8>)) -> (usize, Ending) {
        let file = tempfile::NamedTempFile::new().unwrap();
        let log = RecordLog::open(file.path(), MAGIC).unwrap();
        let end = log.write(MAGIC.len() as u64, b"first").unwrap();
        log.write(end, b"second").unwrap();
        let mut bytes = std::fs::read(file.path()).unwrap();
        damage(&mut bytes);
        std::fs::write(file.path(), bytes).unwrap();
        let mut records = 0;
        let count = |_, _: &[u8]| {
            records += 1;
            true
        };
        let (_, ending) = log.replay(MAGIC, count).unwrap();
        (records, ending)
    }

    #[test]
    fn a_torn_tail_is_told_from_damage_in_the_middle() {
        assert_eq!(replay_after(|_| ()), (2, Ending::Clean));
        for cut in 1..HEADER + 6 {
            assert_eq!(replay_after(|bytes| bytes.truncate(bytes.len() - cut)), (1, Ending::Torn));
        }
        assert_eq!(replay_after(|bytes| bytes.extend([0; 100])), (2, Ending::Torn));
        for position in MAGIC.len()..MAGIC.len() + HEADER + 5 {
            assert_eq!(replay_after(|bytes| bytes[position] ^= 1), (0, Ending::Damaged));
        }
        assert_eq!(replay_after(|bytes| bytes[5] = b'2'), (0, Ending::Foreign));
    }
}
