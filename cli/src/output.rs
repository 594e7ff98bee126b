//! Where results go. A file is replaced whole or not at all, and a closed pipe ends the writing quietly.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::exit::usage;

const BUFFER: usize = 64 << 10;
const MOST_LINKS: usize = 40;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Destination {
    Stdout,
    /// A device, pipe or open descriptor, which cannot be replaced.
    Stream(PathBuf),
    File(PathBuf),
}

impl Destination {
    /// Fails now, rather than after a long search, if the path cannot be a file.
    pub(crate) fn new(path: Option<&Path>) -> Result<Self> {
        let is_stdout = |path: &&Path| ["-", "/dev/stdout", "/dev/fd/1"].iter().any(|name| path == name);
        let Some(path) = path.filter(|path| !is_stdout(path)) else { return Ok(Self::Stdout) };
        let is_descriptor = ["/dev/stderr", "/dev/fd", "/proc"].iter().any(|root| path.starts_with(root));
        match fs::metadata(path) {
            Ok(found) if found.is_dir() => bail!("cannot write {}: it is a folder", path.display()),
            Ok(found) if is_descriptor || !found.is_file() => Ok(Self::Stream(path.into())),
            Ok(found) if found.permissions().readonly() => {
                bail!("cannot write {}: it is read-only", path.display())
            }
            _ if folder_of(path).is_dir() => Ok(Self::File(path.into())),
            _ => bail!("cannot write {}: its folder does not exist", path.display()),
        }
    }

    /// Refuses to replace one of the files that the command reads.
    pub(crate) fn spare<P: AsRef<Path>>(&self, inputs: impl IntoIterator<Item = P>) -> Result<()> {
        let Self::File(path) = self else { return Ok(()) };
        let Ok(target) = path.canonicalize() else { return Ok(()) };
        if inputs.into_iter().any(|input| input.as_ref().canonicalize().is_ok_and(|input| input == target)) {
            return Err(usage(format!("{} is an input, and would be overwritten", path.display())));
        }
        Ok(())
    }

    pub(crate) fn write(&self, content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let (written, name) = match self {
            Self::Stdout if let Some(host) = crate::host::current() => {
                return Ok(host.hear(|heard| content(&mut heard.output))?);
            }
            Self::Stdout => (buffered(io::stdout().lock(), content), Path::new("standard output")),
            Self::Stream(path) => {
                (File::options().append(true).open(path).and_then(|file| buffered(file, content)), &**path)
            }
            Self::File(path) => (replace(path, content), &**path),
        };
        match written {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            other => other.with_context(|| format!("cannot write {}", name.display())),
        }
    }
}

fn buffered(out: impl Write, content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(BUFFER, out);
    content(&mut out)?;
    out.flush()
}

fn replace(path: &Path, content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    // With a handler, a file size limit gives an error and not a kill that leaves the draft behind.
    #[cfg(unix)]
    signal_hook::flag::register(signal_hook::consts::SIGXFSZ, std::sync::Arc::new(false.into()))?;
    let target = behind_links(path);
    let create = |draft: &Path| File::options().write(true).create_new(true).open(draft);
    let draft = tempfile::Builder::new().prefix(".stowage-").make_in(folder_of(&target), create)?;
    let old = fs::metadata(&target).ok();
    if let Some(old) = &old {
        draft.as_file().set_permissions(old.permissions())?;
    }
    buffered(draft.as_file(), content)?;
    if old.is_some() {
        // Some filesystems report a full disk only now, and there is a file to lose.
        draft.as_file().sync_data()?;
    }
    draft.persist(target)?;
    Ok(())
}

/// The file that a symbolic link names, which need not exist yet.
fn behind_links(path: &Path) -> PathBuf {
    let next = |path: &PathBuf| fs::read_link(path).ok().map(|link| folder_of(path).join(link));
    std::iter::successors(Some(path.to_owned()), next).take(MOST_LINKS).last().unwrap_or_default()
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_write_leaves_the_old_file_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("plan.json");
        fs::write(&path, "old").unwrap();
        let failed = Destination::new(Some(&path)).unwrap().write(|out| {
            out.write_all(&[b'x'; 2 * BUFFER])?;
            Err(ErrorKind::StorageFull.into())
        });
        assert!(failed.unwrap_err().to_string().contains("plan.json"));
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[cfg(unix)]
    #[test]
    fn replacing_keeps_links_and_permissions() {
        use std::os::unix::fs::{PermissionsExt, symlink};
        let folder = tempfile::tempdir().unwrap();
        let (file, link) = (folder.path().join("file"), folder.path().join("link"));
        fs::write(&file, "old").unwrap();
        fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
        symlink("file", &link).unwrap();
        Destination::new(Some(&link)).unwrap().write(|out| out.write_all(b"new")).unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read_to_string(&file).unwrap(), "new");
        assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o640);
    }
}
